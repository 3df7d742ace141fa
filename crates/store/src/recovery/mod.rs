//! Making a sound store out of a damaged one and whatever copies there are.
//!
//! The work is done on a new file that nobody else has open, so the damaged one stays as it is
//! until its successor is whole. [`Recovery::salvage`] takes the rows that pass their checksums,
//! [`Recovery::merge`] adds what a copy has besides, and [`Recovery::finish`] marks what is still
//! missing and derives the rest.

mod merge;
mod pages;
mod salvage;
mod settle;
mod view;

pub use self::merge::Merged;
pub use self::salvage::Salvaged;
pub use self::view::Recovery;
