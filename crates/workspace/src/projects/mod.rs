//! Projects: placing folders, filing things by them, and revising what belongs where.

mod edit;
mod exclude;
mod filer;
mod find;
mod refile;
mod registry;
mod room;

pub use self::exclude::Exclusion;
pub use self::filer::Filer;
pub use self::registry::ProjectSummary;
pub use self::room::Projects;
