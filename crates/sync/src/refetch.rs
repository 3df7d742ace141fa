//! Fetching the remote's copies of sessions that are damaged here.

use std::path::Path;

use keepwell_model::SessionId;
use keepwell_remotes::rows::SessionRow;
use keepwell_remotes::{Table, Typed};
use keepwell_workspace::{Home, Workspace};

use crate::link::{Link, PAGE};
use crate::{Result, Syncer};

impl Syncer<'_> {
    /// Puts what the remote in use has of the user's `sessions` into a new store in `folder`.
    pub fn fetch_copies(&self, sessions: &[SessionId], folder: &Path) -> Result<Workspace> {
        let mut remote = self.open()?;
        let scratch = self.scratch(Home::at(folder, self.workspace.machine().clone()))?;
        let mut link = Link::open(&scratch, &mut *remote, "", &|_| {})?;
        for sessions in sessions.chunks(PAGE) {
            let own = link.me.own().any("session", sessions.iter().map(SessionId::as_str));
            for row in link.remote.get(Table::Sessions, &own)? {
                if let Ok(header) = SessionRow::from_row(row) {
                    link.take_header(header)?;
                }
            }
            link.fetch(sessions)?;
        }
        drop(link);
        Ok(scratch)
    }
}
