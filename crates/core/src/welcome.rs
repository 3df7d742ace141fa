//! What a new user is shown of their own history.

use std::time::Duration;

use keepwell_model::text::one_line;
use keepwell_model::{Citation, Time};
use keepwell_store::StandingCorrection;
use serde::Serialize;

use crate::{Keepwell, Query, Result, SessionFilter};

/// How soon an editor must be about to delete a session for that to be said.
const SOON: Duration = Duration::from_secs(7 * 86_400);

const MAX_CORRECTIONS: usize = 3;

/// How many titles are tried for a search that finds something.
const MAX_TITLES: usize = 10;

/// Some facts about the archive.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Welcome {
    /// How many sessions it has, subagents aside.
    pub sessions: usize,
    /// When the oldest began.
    pub since: Option<Time>,
    /// The editors that will delete some of them within a week, by name, and how many each.
    pub expiring: Vec<(&'static str, usize)>,
    /// The corrections that were made in most sessions, if in more than one.
    pub repeated: Vec<RepeatedCorrection>,
    /// Words for which a search of all projects finds something.
    pub search: Option<String>,
}

/// A correction that the user had to make again.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RepeatedCorrection {
    /// Their latest words for it.
    pub text: String,
    /// Where they said them.
    pub cite: Citation,
    /// In how many sessions they made it.
    pub sessions: usize,
}

impl Keepwell {
    /// What there is to show a new user of their own history.
    pub fn welcome(&self) -> Result<Welcome> {
        let filter = SessionFilter { top_level: true, ..SessionFilter::default() };
        let store = self.workspace.store();
        let sessions = store.sessions(self.workspace.access()).list(&filter, 0, usize::MAX)?;

        let mut repeated = Vec::new();
        for project in self.projects().names()? {
            let standing =
                store.findings(self.workspace.access()).standing_corrections(&project.id)?;
            repeated.extend(standing.iter().filter_map(RepeatedCorrection::of));
        }
        repeated.sort_by_key(|it| std::cmp::Reverse(it.sessions));
        repeated.truncate(MAX_CORRECTIONS);

        let finds = |words: &String| {
            self.search(&Query::new(words.clone())).is_ok_and(|it| !it.results.is_empty())
        };
        Ok(Welcome {
            search: sessions
                .iter()
                .take(MAX_TITLES)
                .filter_map(|it| keywords(&it.title))
                .find(finds),
            sessions: sessions.len(),
            since: sessions.iter().filter_map(|session| session.started).min(),
            expiring: self.editors().expiring(SOON)?,
            repeated,
        })
    }
}

impl RepeatedCorrection {
    fn of(StandingCorrection { finding, times, .. }: &StandingCorrection) -> Option<Self> {
        let text = one_line(&finding.correction()?.said.text, 160);
        (*times > 1).then(|| Self { text, cite: finding.cite.clone(), sessions: *times })
    }
}

/// The two longest words of a title, in their order. They are letters alone, so need no quoting.
fn keywords(title: &str) -> Option<String> {
    let words = title.split_whitespace().map(|it| it.trim_matches(|c: char| !c.is_alphanumeric()));
    let is_plain = |word: &&str| word.len() > 3 && word.chars().all(char::is_alphabetic);
    let mut words: Vec<_> = words.filter(is_plain).enumerate().collect();
    words.sort_by_key(|(_, word)| std::cmp::Reverse(word.len()));
    words.truncate(2);
    words.sort_unstable();
    let words: Vec<_> = words.iter().map(|(_, word)| word.to_lowercase()).collect();
    (!words.is_empty()).then(|| words.join(" "))
}
