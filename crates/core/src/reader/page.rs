//! A page of a session. It is bounded, so that a long session opens as fast as a short one, and it
//! accounts for every turn: each is shown, hidden by a filter, earlier or later.

use std::collections::{HashMap, HashSet};
use std::ops::{ControlFlow, Range};

use keepwell_archive::{Excerpt, Handoffs, Window};
use keepwell_model::Role;
use keepwell_model::text::clip;
use keepwell_search::Highlighter;
use keepwell_store::{Retired, Session, Turn};

use super::steps::{Step, count_turns, is_dialogue};
use crate::{Reader, Result};

/// The most on a page.
const PAGE: Budget = Budget { steps: 150, bytes: 500_000 };

/// How much of that may come before a cited turn.
const CONTEXT: Budget = Budget { steps: 20, bytes: 100_000 };

/// The most that is shown of a cited turn, in bytes.
const CITED_BYTES: usize = 600_000;

/// The same of a tool's output and of what an editor added, and of any other turn.
const BULK_BYTES: usize = 4_000;
const TURN_BYTES: usize = 40_000;

/// Where in a session a page lies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Position {
    /// At the start or, if words are to be found, at their first match.
    #[default]
    Start,
    /// It begins with this turn.
    From(u32),
    /// It ends just before this turn.
    Before(u32),
    /// Around this turn, which is given whole.
    Cited(u32),
}

/// Which page is wanted.
#[derive(Debug, Clone, Copy, Default)]
pub struct TranscriptQuery<'a> {
    /// Where it lies.
    pub position: Position,
    /// The epoch. By default it is the newest that shows the cited turn.
    pub epoch: Option<u32>,
    /// Whether to hide all but prompts, answers and the cited turn.
    pub dialogue_only: bool,
    /// Words to find, on any page.
    pub find: Option<&'a Highlighter>,
}

/// A page of a session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Transcript {
    /// The session.
    pub session: Session,
    /// The sessions that it started.
    pub subagents: Vec<Session>,
    /// The sessions of other agents that it continues, or that continue it.
    pub handoffs: Handoffs,
    /// The epoch. The newest also has the turns that were rewound, where they stood.
    pub epoch: u32,
    /// What the page holds, in order.
    pub entries: Vec<Entry>,
    /// The turn that it was opened at.
    pub cited: Option<u32>,
    /// The turn that it begins with, and the one that the next page does.
    pub span: Range<u32>,
    /// How many turns are on earlier pages.
    pub earlier: usize,
    /// How many are on later ones.
    pub later: usize,
    /// Where the words are, if any were to be found.
    pub matches: Option<Matches>,
}

/// One thing on a page.
#[derive(Debug, Clone)]
pub enum Entry {
    /// A turn.
    Shown {
        /// The turn.
        turn: Box<ShownTurn>,
        /// If that is a tool's input, its output.
        result: Option<Box<ShownTurn>>,
    },
    /// Turns in a row that the filter hides.
    Hidden {
        /// The first of them.
        first: u32,
        /// How many they are.
        turns: usize,
        /// Whether they were rewound.
        rewound: bool,
    },
}

/// A turn, or its beginning.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ShownTurn {
    /// The turn.
    pub turn: Turn,
    /// How many bytes of its text were left out.
    pub left_out: usize,
}

/// The turns that have all the words of a query or, failing that, most of them.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Matches {
    /// Their numbers, in order.
    pub turns: Vec<u32>,
    /// How many of the words each has.
    pub words: usize,
}

#[derive(Clone, Copy)]
struct Budget {
    steps: usize,
    bytes: usize,
}

/// Reads steps onto a page until it is full.
struct Filler<'a> {
    reader: Reader<'a>,
    session: &'a Session,
    query: TranscriptQuery<'a>,
    cited: Option<u32>,
    read: HashMap<u32, Entry>,
    bytes: usize,
}

impl Reader<'_> {
    /// A page of a session, which is fetched if it is elsewhere.
    pub fn page(&self, session: &Session, query: TranscriptQuery<'_>) -> Result<Transcript> {
        let Excerpt { session, subagents, handoffs, epoch, .. } = self.heading(session, query)?;
        let steps = self.steps(&session, epoch)?;
        let find = |words| self.matches(&session, epoch, &steps, words, query.dialogue_only);
        let matches = query.find.map(find).transpose()?;
        let position = match (query.position, matches.as_ref().and_then(|it| it.turns.first())) {
            (Position::Start, Some(&first)) => Position::Cited(first),
            (position, _) => position,
        };
        let cited = if let Position::Cited(turn) = position { Some(turn) } else { None };
        let mut filler = Filler {
            reader: *self,
            session: &session,
            query,
            cited,
            read: HashMap::new(),
            bytes: 0,
        };
        let range = filler.fill(&steps, position)?;
        let entries = filler.entries(&steps[range.clone()]);
        let turn_at = |at: usize| steps.get(at).map_or(u32::MAX, |step| step.turn);
        Ok(Transcript {
            span: turn_at(range.start)..turn_at(range.end),
            earlier: count_turns(&steps[..range.start]),
            later: count_turns(&steps[range.end..]),
            session,
            subagents,
            handoffs,
            epoch,
            entries,
            cited,
            matches,
        })
    }

    /// The session as it now is, and the epoch to read. It fails if that or the cited turn is none.
    fn heading(&self, session: &Session, query: TranscriptQuery<'_>) -> Result<Excerpt> {
        let window = match query.position {
            Position::Cited(turn) => Window::around(turn, 0),
            _ => Window { turns: 0, ..Window::default() },
        };
        let mut heading =
            self.excerpt(session, Window { epoch: query.epoch, ..window }, super::ALL_TURNS)?;
        if query.epoch.is_none() && heading.turns.iter().any(|cited| cited.rewound) {
            heading.epoch = heading.session.epoch;
        }
        Ok(heading)
    }

    fn steps(&self, session: &Session, epoch: u32) -> Result<Vec<Step>> {
        let (messages, mut rewound) = (self.store.messages(self.access), HashSet::new());
        if epoch == session.epoch {
            let retired = messages.retired(session.num)?.into_iter();
            rewound.extend(retired.filter(|(_, why)| *why != Retired::Reread).map(|(it, _)| it));
        }
        Ok(Step::all(session, &messages.markers(session.num, epoch)?, &rewound))
    }

    fn matches(
        &self,
        session: &Session,
        epoch: u32,
        steps: &[Step],
        words: &Highlighter,
        dialogue_only: bool,
    ) -> Result<Matches> {
        let (messages, mut matches) = (self.store.messages(self.access), Matches::default());
        let mut consider = |Turn { turn, message, .. }: Turn| {
            if dialogue_only && !is_dialogue(session, message.role) {
                return;
            }
            match words.words_in(&message.readable()) {
                more if more > matches.words => {
                    matches = Matches { turns: vec![turn], words: more }
                }
                same if same == matches.words && same > 0 => matches.turns.push(turn),
                _ => {}
            }
        };
        messages.each_in_epoch(session.num, epoch, 1, |turn| {
            consider(turn);
            ControlFlow::Continue(())
        })?;
        for turn in steps.iter().filter(|step| step.rewound).flat_map(Step::turns) {
            messages.get(session.num, turn)?.into_iter().for_each(&mut consider);
        }
        matches.turns.sort_unstable();
        Ok(matches)
    }
}

impl Filler<'_> {
    /// Reads the page at a position, and says which steps it spans.
    fn fill(&mut self, steps: &[Step], position: Position) -> Result<Range<usize>> {
        let index = |turn| steps.partition_point(|step| step.turn < turn);
        let last = steps.len().saturating_sub(1);
        let range = match position {
            Position::Start => 0..self.take(steps.iter(), PAGE)?,
            Position::From(turn) => {
                let start = index(turn).min(last);
                start..start + self.take(steps[start..].iter(), PAGE)?
            }
            Position::Before(turn) => {
                let end = index(turn).max(1).min(steps.len());
                end - self.take(steps[..end].iter().rev(), PAGE)?..end
            }
            Position::Cited(turn) => {
                let holder = steps.iter().position(|step| step.turns().any(|it| it == turn));
                let at = holder.unwrap_or(index(turn).min(last));
                let start = at - self.take(steps[..at].iter().rev(), CONTEXT)?;
                start..at + self.take(steps[at..].iter(), PAGE)?
            }
        };
        // No page is left with only hidden turns.
        let are_hidden = |steps: &[Step]| !steps.iter().any(|step| self.shows(step));
        let start = if are_hidden(&steps[..range.start]) { 0 } else { range.start };
        Ok(start..if are_hidden(&steps[range.end..]) { steps.len() } else { range.end })
    }

    /// Reads steps until the page has reached a budget, and counts them. Hidden ones cost nothing.
    fn take<'s>(&mut self, steps: impl Iterator<Item = &'s Step>, budget: Budget) -> Result<usize> {
        let mut taken = 0;
        for step in steps {
            if self.shows(step) {
                if self.read.len() >= budget.steps || self.bytes >= budget.bytes {
                    break;
                }
                let (turn, result) = (self.turn(Some(step.turn))?, self.turn(step.result)?);
                self.read.extend(turn.map(|turn| (step.turn, Entry::Shown { turn, result })));
            }
            taken += 1;
        }
        Ok(taken)
    }

    fn shows(&self, step: &Step) -> bool {
        !self.query.dialogue_only
            || step.is_dialogue
            || step.turns().any(|it| self.cited == Some(it))
    }

    fn turn(&mut self, number: Option<u32>) -> Result<Option<Box<ShownTurn>>> {
        let messages = self.reader.store.messages(self.reader.access);
        let found = number.map(|number| messages.get(self.session.num, number)).transpose()?;
        let Some(mut turn) = found.flatten() else { return Ok(None) };
        let limit = match turn.message.role {
            _ if self.cited == number => CITED_BYTES,
            Role::ToolResult | Role::Injected => BULK_BYTES,
            _ => TURN_BYTES,
        };
        let left_out = turn.message.text.len().saturating_sub(limit);
        if left_out > 0 {
            turn.message.text = clip(&turn.message.text, limit).into_owned();
        }
        self.bytes += turn.message.text.len();
        Ok(Some(Box::new(ShownTurn { turn, left_out })))
    }

    fn entries(mut self, steps: &[Step]) -> Vec<Entry> {
        let mut entries = Vec::new();
        for step in steps {
            let count = step.turns().count();
            match (self.read.remove(&step.turn), entries.last_mut()) {
                (Some(shown), _) => entries.push(shown),
                (None, Some(Entry::Hidden { turns, rewound, .. })) if *rewound == step.rewound => {
                    *turns += count;
                }
                (None, _) => {
                    entries.push(Entry::Hidden {
                        first: step.turn,
                        turns: count,
                        rewound: step.rewound,
                    });
                }
            }
        }
        entries
    }
}

impl Entry {
    /// The turns that it shows.
    pub fn shown(&self) -> impl Iterator<Item = &ShownTurn> {
        let turns = match self {
            Self::Shown { turn, result } => [Some(&**turn), result.as_deref()],
            Self::Hidden { .. } => [None, None],
        };
        turns.into_iter().flatten()
    }

    /// How many turns it stands for.
    pub fn turns(&self) -> usize {
        match self {
            Self::Shown { .. } => self.shown().count(),
            Self::Hidden { turns, .. } => *turns,
        }
    }
}

impl Transcript {
    /// The entries in runs, each with whether the user took it back.
    pub fn runs(&self) -> impl Iterator<Item = (bool, &[Entry])> {
        // In an earlier epoch, what was to be rewound still stands.
        let is_newest = self.epoch == self.session.epoch;
        let is_rewound = move |entry: &Entry| match entry {
            Entry::Shown { turn, .. } => is_newest && turn.turn.rewound,
            Entry::Hidden { rewound, .. } => *rewound,
        };
        let runs = self.entries.chunk_by(move |a, b| is_rewound(a) == is_rewound(b));
        runs.map(move |run| (is_rewound(&run[0]), run))
    }

    /// The matches before and after the place that is being read, going round at the ends.
    pub fn nearest_matches(&self) -> Option<(u32, u32)> {
        let turns = &self.matches.as_ref()?.turns;
        let here = self.cited.unwrap_or(self.span.start);
        let before = turns.iter().rfind(|&&turn| turn < here).or(turns.last())?;
        let is_next = |&&turn: &&u32| turn >= here && Some(turn) != self.cited;
        Some((*before, *turns.iter().find(is_next).or(turns.first())?))
    }
}
