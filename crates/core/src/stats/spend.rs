//! A sum of requests.

use std::ops::AddAssign;

use keepwell_editors::Price;
use keepwell_model::Tokens;
use keepwell_store::Used;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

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
    /// How many have no price.
    pub unpriced_requests: u64,
    /// What their editors reckoned, in dollars, for those where they say. It is no part of the cost.
    #[serde(serialize_with = "rounded")]
    pub reported_usd: f64,
}

impl Spend {
    pub(super) fn of(used: &Used<'_>, price: Option<&Price>) -> Self {
        Self {
            requests: 1,
            tokens: used.tokens,
            cost_usd: price.map_or(0.0, |price| price.cost(&used.tokens, &used.billing)),
            unpriced_requests: price.is_none().into(),
            reported_usd: used.reported_usd.unwrap_or(0.0),
        }
    }

    /// The cost, unless not one request has a price.
    pub fn cost(&self) -> Option<f64> {
        (self.requests > self.unpriced_requests).then_some(self.cost_usd)
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.requests += more.requests;
        self.tokens += more.tokens;
        self.cost_usd += more.cost_usd;
        self.unpriced_requests += more.unpriced_requests;
        self.reported_usd += more.reported_usd;
    }
}

/// Drops the last digits, which depend on the order of adding.
fn rounded<S: Serializer>(dollars: &f64, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64((dollars * 1e8).round() / 1e8)
}
