//! What the JSON forms of records have in common.

/// Whether a field can be left out of JSON.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
