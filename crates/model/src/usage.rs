//! What model requests used. Only tokens are stored; money is worked out when it is read.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Time;

/// Token counts. The first four do not overlap; the last two are parts of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// Input that was neither read from the cache nor written to it.
    pub input: u64,
    /// Output, reasoning included.
    pub output: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache, for any length of time.
    pub cache_write: u64,
    /// The part of `cache_write` that was cached for an hour.
    pub cache_write_1h: u64,
    /// The part of `output` that was reported as reasoning.
    pub reasoning: u64,
}

impl Tokens {
    /// The whole prompt: uncached, read and written.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// The prompt and the output.
    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }

    /// Corrects the figures of a store whose "input" includes the cache.
    #[must_use]
    pub fn with_cache_taken_from_input(self) -> Self {
        let input = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        Self { input, ..self }
    }

    /// What a running total has gained since `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        self.zip(earlier, u64::saturating_sub)
    }

    fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            cache_write_1h: combine(self.cache_write_1h, other.cache_write_1h),
            reasoning: combine(self.reasoning, other.reasoning),
        }
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}

/// What bears on a request's price besides its model and tokens.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Billing {
    /// A service tier other than the standard one: `fast`, `priority` or `flex`.
    pub tier: Option<String>,
    /// A region that is charged extra, such as `us`.
    pub region: Option<String>,
    /// Searches that the provider ran, which are charged by the piece.
    pub web_searches: u32,
    /// Whether the figures add up several requests, so that no long-context rate applies.
    pub summed: bool,
}

/// How much of one of a plan's limits was used, as its provider said.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanLimit {
    /// The length of the window that it applies to.
    pub minutes: u32,
    /// How much was used, of 100.
    pub used_percent: f64,
    /// When that window ends.
    pub resets: Time,
    /// When the provider said so.
    pub as_of: Time,
}

impl PlanLimit {
    /// What its window is called, such as `5-hour` or `weekly`.
    pub fn name(&self) -> String {
        // Providers have given a minute less than the round length.
        match self.minutes.div_ceil(60) {
            168 => "weekly".into(),
            hours if hours > 0 && hours.is_multiple_of(24) => format!("{}-day", hours / 24),
            _ if self.minutes < 59 => format!("{}-minute", self.minutes),
            hours => format!("{hours}-hour"),
        }
    }

    /// All of it in words, with the reset on the clocks of `zone`.
    pub fn summary(&self, zone: &TimeZone) -> String {
        let form = if self.minutes >= 24 * 60 { "%a %-d %b %R" } else { "%R" };
        let resets = self.resets.local(zone).strftime(form);
        format!("{:.0}% of the {} limit, resets {resets}", self.used_percent, self.name())
    }
}

/// One model request, or the sum of several where the editor keeps no more.
///
/// Forks, subagents and rewrites repeat requests. All sightings with one `key` count once, with
/// the figures of the sighting that has the most tokens, under the session with the lowest `claim`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The same in every copy of this request, and unlike any other request of this editor.
    pub key: String,
    /// When this sighting was written, in milliseconds: the original is older than its copies.
    pub claim: i64,
    /// When the request was made.
    pub at: Option<Time>,
    /// The model, as the editor names it.
    pub model: Option<String>,
    /// What it used.
    pub tokens: Tokens,
    /// What else bears on its price.
    pub billing: Billing,
    /// The editor's own estimate in dollars, which is kept apart from ours.
    pub reported_usd: Option<f64>,
    /// How many of its transcript's messages there were once it had been answered, if that is known.
    #[serde(skip)]
    pub after: Option<usize>,
    /// The branch that it was made on, if its stretch of the source says.
    #[serde(skip)]
    pub branch: Option<String>,
    /// The plan's limits after it, where the editor records them.
    #[serde(skip)]
    pub limits: Vec<PlanLimit>,
}

impl Request {
    /// A request made at `at`, which is also its claim.
    pub fn new(
        key: impl Into<String>,
        at: Option<Time>,
        model: Option<&str>,
        tokens: Tokens,
    ) -> Self {
        Self {
            key: key.into(),
            claim: at.map_or(0, Time::millis),
            at,
            model: model.map(Into::into),
            tokens,
            ..Self::default()
        }
    }
}
