//! Breaking a total down.

use std::collections::BTreeMap;

use foldhash::HashSet;
use jiff::ToSpan;
use jiff::civil::Date;
use keepwell_model::{HostId, Time, named_enum};
use keepwell_store::Session;
use keepwell_workspace::Hosts;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Cell, Selection, Spend, UsageWindow};
use crate::{Costs, Result};

named_enum! {
    /// What a total is broken down by.
    pub enum By as "grouping" {
        /// The day of each request.
        Day = "day",
        /// Its week, which goes by the date of its Monday.
        Week = "week",
        /// Its month.
        Month = "month",
        /// Its five-hour window of one editor's use.
        Window = "window",
        /// The session's project.
        Project = "project",
        /// The git branch that each request was made on.
        Branch = "branch",
        /// The model, as the editor names it.
        Model = "model",
        /// The editor.
        Editor = "editor",
        /// The tool. Calls are counted, since no editor records tokens for one.
        Tool = "tool",
        /// The installation that archived the session.
        Host = "host",
        /// The member of the team.
        Member = "member",
        /// The session.
        Session = "session",
    }
}

impl By {
    /// This, with each group broken down again.
    pub fn then(self, by: Self) -> Breakdown {
        Breakdown { by: self, then: Some(by) }
    }

    /// Whether its groups are stretches of time.
    pub fn is_period(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month | Self::Window)
    }

    /// Whether a cell is in the group that has no key.
    pub(super) fn has_no_key_for(self, cell: &Cell<'_>) -> bool {
        self.takes(cell) && key(self, cell.session, cell, "").is_none()
    }

    /// Whether a cell is in any group. Only requests have a model or a window.
    fn takes(self, cell: &Cell<'_>) -> bool {
        cell.spend.requests > 0 || !matches!(self, Self::Model | Self::Window)
    }

    /// The key of the stretch of time that has this day.
    pub(super) fn period_of(self, day: Date) -> String {
        Key::Date(self.first_day(day)).spelled(self)
    }

    fn first_day(self, day: Date) -> Date {
        match self {
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
            _ => day,
        }
    }

    /// Puts groups that are in the order of their keys by cost instead, unless they are periods.
    pub(super) fn sort(self, groups: &mut [Group]) {
        if !self.is_period() {
            let tokens = |group: &Group| group.spend.tokens.total();
            groups.sort_by(|a, b| {
                b.spend.cost_usd.total_cmp(&a.spend.cost_usd).then(tokens(b).cmp(&tokens(a)))
            });
        }
    }
}

/// A way to break a total down.
#[derive(Debug, Clone, Copy)]
pub struct Breakdown {
    by: By,
    then: Option<By>,
}

impl Breakdown {
    pub(super) fn has_windows(self) -> bool {
        self.by == By::Window || self.then == Some(By::Window)
    }
}

impl From<By> for Breakdown {
    fn from(by: By) -> Self {
        Self { by, then: None }
    }
}

/// One part of a total.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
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
    /// The window that it is, when the query is by window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<UsageWindow>,
    /// Its own parts, where a second breakdown was asked for.
    #[serde(skip)]
    pub parts: Vec<Group>,
}

impl Costs<'_> {
    pub(super) fn groups<'a>(
        &self,
        Breakdown { by, then }: Breakdown,
        cells: &[&Cell<'a>],
        selection: &Selection<'a>,
    ) -> Result<Vec<Group>> {
        let apart = by != By::Session || selection.query.subagents_apart;
        let owner = |cell: &Cell<'a>| if apart { cell.session } else { cell.top };
        let author = if by == By::Member { self.workspace.author() } else { "" };
        let mut parts: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &cell in cells.iter().filter(|cell| by.takes(cell)) {
            parts.entry(key(by, owner(cell), cell, author)).or_default().push(cell);
        }
        let mut groups = Vec::new();
        for (key, cells) in parts {
            let window = match key {
                Some(Key::Window(start, editor)) => selection.windows.at(editor, start).cloned(),
                _ => None,
            };
            groups.push(Group {
                key: key.map(|key| key.spelled(by)),
                name: self.group_name(by, owner(cells[0]))?,
                sessions: cells.iter().map(|cell| cell.top.num).collect::<HashSet<_>>().len(),
                spend: cells.iter().map(|cell| cell.spend).sum(),
                window,
                parts: then
                    .map_or(Ok(Vec::new()), |by| self.groups(by.into(), &cells, selection))?,
            });
        }
        by.sort(&mut groups);
        Ok(groups)
    }

    fn group_name(&self, by: By, member: &Session) -> Result<Option<String>> {
        Ok(match by {
            By::Project => {
                member.project.as_ref().map(|id| self.store.projects().name(id)).transpose()?
            }
            By::Host => Hosts::new(self.workspace).name(member.host)?,
            By::Session => Some(member.title.clone()),
            _ => None,
        })
    }
}

/// What the cells of a group share. It is spelled out once for the group, not for each cell.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Date(Date),
    Host(HostId),
    Text(&'a str),
    Window(Time, &'a str),
}

impl Key<'_> {
    fn spelled(self, by: By) -> String {
        match self {
            Self::Date(date) if by == By::Month => date.strftime("%Y-%m").to_string(),
            Self::Date(date) => date.to_string(),
            Self::Host(host) => host.to_string(),
            Self::Text(text) => text.to_owned(),
            Self::Window(start, editor) => format!("{start} {editor}"),
        }
    }
}

fn key<'a>(by: By, session: &'a Session, cell: &'a Cell<'_>, author: &'a str) -> Option<Key<'a>> {
    Some(match by {
        By::Day | By::Week | By::Month => Key::Date(by.first_day(cell.day?)),
        By::Project => Key::Text(session.project.as_ref()?.as_str()),
        By::Window => Key::Window(cell.window?, &session.editor),
        By::Branch => Key::Text(cell.branch.as_deref()?),
        By::Model => Key::Text(cell.model.as_deref()?),
        By::Editor => Key::Text(&session.editor),
        By::Host => Key::Host(session.host),
        By::Session => Key::Text(session.id.as_str()),
        By::Member => Key::Text(author),
        By::Tool => return None,
    })
}
