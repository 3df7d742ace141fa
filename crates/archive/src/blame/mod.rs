//! From a file, a line, a commit or a pull request to the sessions behind it.
//!
//! Git says which commit last changed a line. The archive says which tool call had that text to
//! write. They are joined by content alone: time can rule a call out, and is never evidence for it.
//!
//! - `edits`, `shell` and `shipped` read what a call wrote, committed or opened.
//! - `clues` finds those calls without reading the rest of the archive.
//! - `text` compares text regardless of layout, and `history` asks git.
//! - `trace` follows lines back to where they first stood, and `claim` picks the call that wrote each.

mod claim;
mod clues;
mod commits;
mod edits;
mod history;
mod lines;
mod origin;
mod program;
mod shell;
mod shipped;
mod text;
mod touched;
mod trace;
mod tree;

pub use self::commits::{ChangeBlame, Revision};
pub use self::history::GitCommit;
pub use self::lines::{LineBlame, LineRange, LineRun};
pub use self::origin::Authorship;
pub use self::shipped::{MadeCommit, OpenedPullRequest, Shipped};
pub use self::touched::{BlameStep, Blamed};
pub use self::tree::SourceFile;
