//! Breaking a total down.

use std::collections::{BTreeMap, HashSet};

use jiff::ToSpan;
use jiff::civil::Date;
use keepwell_model::named_enum;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cell, Selection, Spend};
use crate::{Keepwell, Result, Session};

named_enum! {
    /// What a total is broken down by.
    pub enum By as "grouping" {
        /// The day of each request.
        Day = "day",
        /// Its week, which goes by the date of its Monday.
        Week = "week",
        /// Its month.
        Month = "month",
        /// The session's project.
        Project = "project",
        /// The model, as the editor names it.
        Model = "model",
        /// The editor.
        Editor = "editor",
        /// The tool. Calls are counted, since no editor records tokens for one.
        Tool = "tool",
        /// The installation that archived the session.
        Host = "host",
        /// The session.
        Session = "session",
    }
}

impl By {
    /// Whether its groups are stretches of time.
    pub fn is_period(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

/// One part of a total.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Group {
    /// The date, name or id that its requests share; none for those that lack one.
    pub key: Option<String>,
    /// The name of the project or host, or the title of the session.
    pub name: Option<String>,
    /// How many sessions have a share in it.
    pub sessions: usize,
    /// What it used.
    #[serde(flatten)]
    pub spend: Spend,
}

impl Keepwell {
    pub(super) fn groups<'a>(
        &self,
        by: By,
        cells: &[Cell<'a>],
        selection: &Selection<'a>,
    ) -> Result<Vec<Group>> {
        let mut parts: BTreeMap<_, (&Session, HashSet<_>, Spend)> = BTreeMap::new();
        for cell in cells.iter().filter(|cell| by != By::Model || cell.spend.requests > 0) {
            let top = selection.top(cell.session);
            let apart = by != By::Session || selection.query.subagents_apart;
            let session = if apart { cell.session } else { top };
            let (_, sessions, spend) = parts.entry(key(by, session, cell)).or_insert((
                session,
                HashSet::new(),
                Spend::default(),
            ));
            sessions.insert(top.num);
            *spend += cell.spend;
        }
        let mut groups = Vec::new();
        for (key, (session, sessions, spend)) in parts {
            groups.push(Group {
                key,
                name: self.group_name(by, session)?,
                sessions: sessions.len(),
                spend,
            });
        }
        if !by.is_period() {
            let tokens = |group: &Group| group.spend.tokens.total();
            groups.sort_by(|a, b| {
                b.spend.cost_usd.total_cmp(&a.spend.cost_usd).then(tokens(b).cmp(&tokens(a)))
            });
        }
        Ok(groups)
    }

    fn group_name(&self, by: By, member: &Session) -> Result<Option<String>> {
        match by {
            By::Project => member.project.as_ref().map(|id| self.project_name(id)).transpose(),
            By::Host => Ok(self.store.usage().host_name(member.host)?),
            By::Session => Ok(Some(member.title.clone())),
            _ => Ok(None),
        }
    }
}

fn key(by: By, session: &Session, cell: &Cell<'_>) -> Option<String> {
    let monday = |day: Date| day.saturating_sub(day.weekday().to_monday_zero_offset().days());
    Some(match by {
        By::Day => cell.day?.to_string(),
        By::Week => monday(cell.day?).to_string(),
        By::Month => cell.day?.strftime("%Y-%m").to_string(),
        By::Project => session.project.as_ref()?.to_string(),
        By::Model => cell.model.clone()?,
        By::Editor => session.editor.clone(),
        By::Host => session.host.to_string(),
        By::Session => session.id.to_string(),
        By::Tool => return None,
    })
}
