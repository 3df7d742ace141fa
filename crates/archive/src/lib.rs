//! The archive of sessions: filling it, reading it, and what it cost.
//!
//! Each room borrows a [`Workspace`](keepwell_workspace::Workspace). None indexes or syncs.

mod blame;
mod discover;
mod error;
mod expiry;
mod ingest;
mod prices;
mod resume;
mod rooms;
mod sessions;
mod sql;
mod stats;
#[cfg(test)]
mod tests;

pub use blame::{
    Authorship, BlameStep, Blamed, ChangeBlame, GitCommit, LineBlame, LineRange, LineRun,
    MadeCommit, OpenedPullRequest, Revision, Shipped, SourceFile,
};
pub use discover::{Discovered, Root};
pub use error::{Error, Result};
pub use ingest::survey::Survey;
pub use ingest::unfinished::Unfinished;
pub use ingest::{IngestOptions, Ingested};
pub use prices::{EarlierPrice, MergedPrices, Price, PriceRow, Quote, Rates};
pub use resume::{Resumption, TranscriptState, command_line};
pub use rooms::{Archive, Costs, Ingest, PriceList};
pub use sessions::{Excerpt, Handoffs, Window};
pub use sql::SQL_NOTES;
pub use stats::{
    Breakdown, By, Exchange, Group, OpenWindow, Outline, PeriodBefore, PlanUse, Spend, Stats,
    StatsQuery, SubagentCost, ToolUsage, Unpriced, UsageWindow,
};
