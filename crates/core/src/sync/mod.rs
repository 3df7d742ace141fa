//! Sharing a store with other machines and people, through a remote.

mod saved;

pub use self::saved::Limits;
