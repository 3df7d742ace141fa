//! What the modules of the store declare alike.

/// Declares the number of a row, which is local to one store and never used twice.
macro_rules! row_number {
    ($(#[$meta:meta])* $type:ident) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $type(pub u64);

        impl rusqlite::ToSql for $type {
            fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.0.to_sql(slot)
            }
        }

        impl rusqlite::types::FromSql for $type {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                u64::column_result(value).map(Self)
            }
        }
    };
}
pub(crate) use row_number;

/// Declares a view of the store that serves no session or record, and the method of [`Store`] that gives it.
macro_rules! view {
    ($(#[$meta:meta])* $type:ident, $method:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        pub struct $type<'a>(pub(crate) &'a crate::Store);

        impl crate::Store {
            $(#[$meta])*
            pub fn $method(&self) -> $type<'_> {
                $type(self)
            }
        }
    };
}
pub(crate) use view;

/// Declares a view that reads sessions or records, and so cannot be had without an access.
macro_rules! read_view {
    ($(#[$meta:meta])* $type:ident, $method:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        pub struct $type<'a>(pub(crate) &'a crate::Store, pub(crate) &'a crate::Access);

        impl crate::Store {
            $(#[$meta])*
            pub fn $method<'a>(&'a self, access: &'a crate::Access) -> $type<'a> {
                $type(self, access)
            }
        }
    };
}
pub(crate) use read_view;
