//! A sum of requests.

use std::iter::Sum;
use std::ops::AddAssign;

use keepwell_model::Tokens;
use keepwell_model::figures::{count, dollars};
use keepwell_store::Used;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use crate::Result;
use crate::prices::Price;

/// What some requests used and cost.
#[derive(Debug, Clone, Copy, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Spend {
    /// How many there were.
    pub requests: u64,
    /// What they used.
    pub tokens: Tokens,
    /// What those that have a price cost, in dollars at list prices.
    #[serde(serialize_with = "rounded")]
    pub cost_usd: f64,
    /// How much more they would have cost with no cache. Writes that were never read count against it.
    #[serde(serialize_with = "rounded")]
    pub cache_saved_usd: f64,
    /// How many have no price.
    pub unpriced_requests: u64,
    /// How many tokens those used, which the cost leaves out.
    pub unpriced_tokens: u64,
    /// What their editors reckoned, in dollars, for those where they say. It is no part of the cost.
    #[serde(serialize_with = "rounded")]
    pub reported_usd: f64,
}

impl Spend {
    pub(super) fn of(used: &Used<'_>, price: Option<&Price>) -> Self {
        Self::of_several(1, used.tokens.prompt(), used, price)
    }

    /// Of so many `requests`, which together `used` this, at the rates for a `prompt` of this length.
    pub(super) fn of_several(
        requests: u64,
        prompt: u64,
        used: &Used<'_>,
        price: Option<&Price>,
    ) -> Self {
        let cost =
            |tokens| price.map_or(0.0, |price| price.cost_at_length(prompt, tokens, &used.billing));
        let uncached =
            Tokens { input: used.tokens.prompt(), output: used.tokens.output, ..Tokens::default() };
        let cost_usd = cost(&used.tokens);
        let unpriced_tokens = if price.is_none() { used.tokens.total() } else { 0 };
        Self {
            requests,
            tokens: used.tokens,
            cost_usd,
            cache_saved_usd: cost(&uncached) - cost_usd,
            unpriced_requests: if unpriced_tokens > 0 { requests } else { 0 },
            unpriced_tokens,
            reported_usd: used.reported_usd.unwrap_or(0.0),
        }
    }

    /// The cost, unless not one token has a price.
    pub fn cost(&self) -> Option<f64> {
        (self.tokens.total() > self.unpriced_tokens).then_some(self.cost_usd)
    }

    /// The cost as it is shown. A `+` says that more was spent on models without a price.
    pub fn price_tag(&self) -> String {
        match self.cost() {
            None if self.unpriced_tokens == 0 => "no usage".into(),
            None => "unpriced".into(),
            Some(cost) if self.unpriced_requests == 0 => dollars(cost),
            Some(cost) => dollars(if cost < 0.005 { 0.0 } else { cost }) + "+",
        }
    }

    /// What to tell the user if the cost is incomplete.
    pub fn shortfall(&self) -> Option<String> {
        let tokens = count(Some(self.unpriced_tokens).filter(|tokens| *tokens > 0)?, "token");
        Some(format!(
            "The cost leaves out {tokens} without a price; `keepwell prices update` fetches the newest prices."
        ))
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.tokens += more.tokens;
        self.cost_usd += more.cost_usd;
        self.cache_saved_usd += more.cache_saved_usd;
        self.unpriced_requests += more.unpriced_requests;
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
        self.reported_usd += more.reported_usd;
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|more| sum += more);
        sum
    }
}

/// Drops the last digits, which depend on the order of adding.
pub(super) fn rounded<S: Serializer>(dollars: &f64, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64((dollars * 1e8).round() / 1e8)
}
