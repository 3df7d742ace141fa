//! The one way in. Whatever is stored has passed an [`Admission`], which redacts it and refuses
//! what is excluded or was purged.
//!
//! It lives here because only then can nothing outside make an [`Admitted`], which is all that the
//! store's write methods accept. What is a secret, and what is excluded, is for the caller to say.

mod calls;
mod gate;
mod own_text;
mod rules;
mod saved_results;
mod scrub;
mod verdict;

pub(crate) use self::calls::ExcludedCalls;
pub use self::gate::{SessionGate, Stretch};
pub(crate) use self::own_text::OwnText;
pub use self::rules::{Admission, NewFinding, NewRevision};
pub(crate) use self::saved_results::SavedResults;
pub use self::verdict::{Admitted, Exclusions, Refusal, Verdict};
