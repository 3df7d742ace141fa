//! What requests cost at list prices.
//!
//! Prices are written as LiteLLM writes them, so that its file can be merged as it is. The bundled
//! ones are from LiteLLM, under the MIT licence in `NOTICE`.

mod names;
mod price;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

pub use self::price::{Price, Rates};
use crate::Result;

/// The fields of one model, such as `input_cost_per_token`.
type Entry = Map<String, Value>;

/// The most that a token is taken to cost, in dollars. A higher figure was meant for a million.
const DEAREST_TOKEN: f64 = 0.01;

/// Why a file is no table of prices.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub(crate) enum PriceError {
    /// It is not a JSON object.
    #[error("expected a JSON object keyed by model: {0}")]
    Json(#[from] serde_json::Error),
    /// One of its prices is negative, no number, or too high to be that of one token.
    #[error("{field} of {model} is not the dollars for one token, as 2e-6 is for $2 a million")]
    Figure {
        /// The model.
        model: String,
        /// The field.
        field: String,
    },
    /// A field is named like a price, but is none that is used.
    #[error("{field} of {model} is no price that Keepwell knows; correct or remove it")]
    Field {
        /// The model.
        model: String,
        /// The field.
        field: String,
    },
    /// A model has no field that bears on its price.
    #[error("{0} has no price field, such as input_cost_per_token")]
    Empty(String),
}

/// Prices by the name of the model, in dollars per token.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub(crate) struct PriceTable(BTreeMap<String, Entry>);

impl PriceTable {
    /// The prices that Keepwell was built with.
    pub(crate) fn bundled() -> Self {
        Self(serde_json::from_str(include_str!("bundled.json")).expect("the table is valid"))
    }

    /// Reads a table that was written for Keepwell, in which every entry must make sense.
    pub(crate) fn parse(json: &str) -> Result<Self, PriceError> {
        let models: BTreeMap<String, Entry> = serde_json::from_str(json)?;
        let checked = |(model, entry): (String, Entry)| match entry
            .keys()
            .find(|field| field.contains("cost") && !price::is_rate(field))
        {
            Some(field) => Err(PriceError::Field { model, field: field.clone() }),
            None => Ok((model.clone(), prices_of(&model, entry)?)),
        };
        models.into_iter().map(checked).collect::<Result<_, _>>().map(Self)
    }

    /// Reads a published table, passing over what is not priced by the token.
    pub(crate) fn parse_published(json: &str) -> Result<Self, PriceError> {
        let models: BTreeMap<String, Value> = serde_json::from_str(json)?;
        let usable = |(model, entry): (String, Value)| {
            let Value::Object(entry) = entry else { return None };
            let entry = prices_of(&model, entry).ok()?;
            // LiteLLM's file opens with an entry that explains its fields.
            (model != "sample_spec" && Price::of(&entry).is_some()).then_some((model, entry))
        };
        Ok(Self(models.into_iter().filter_map(usable).collect()))
    }

    /// The names of its models.
    pub(crate) fn models(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The part of this table that `known` lacks or prices otherwise.
    #[must_use]
    pub(crate) fn differing_from(mut self, known: &Self) -> Self {
        self.0.retain(|model, entry| known.0.get(model) != Some(entry));
        self
    }

    /// Takes the newer prices. No model is dropped: old transcripts still name retired ones.
    pub(crate) fn merge(&mut self, newer: Self) {
        self.0.extend(newer.0);
    }

    /// Sets those of a model's prices that are given, in dollars per million tokens.
    pub(crate) fn set(
        &mut self,
        model: &str,
        rates: &Rates<Option<f64>>,
    ) -> Result<(), PriceError> {
        let mut entry = self.0.get(model).cloned().unwrap_or_default();
        entry.extend(rates.fields());
        self.0.insert(model.into(), prices_of(model, entry)?);
        Ok(())
    }

    /// Removes a model, and says whether it was there.
    pub(crate) fn remove(&mut self, model: &str) -> bool {
        self.0.remove(model).is_some()
    }
}

/// The fields of an entry that bear on its price.
fn prices_of(model: &str, mut entry: Entry) -> Result<Entry, PriceError> {
    entry.retain(|field, _| price::is_rate(field) || field == price::MULTIPLIERS);
    let is_dollars =
        |value: &Value| value.as_f64().is_some_and(|it| (0.0..DEAREST_TOKEN).contains(&it));
    match entry.iter().find(|(field, value)| price::is_rate(field) && !is_dollars(value)) {
        Some((field, _)) => Err(PriceError::Figure { model: model.into(), field: field.clone() }),
        None if entry.is_empty() => Err(PriceError::Empty(model.into())),
        None => Ok(entry),
    }
}

/// List prices, with the user's own laid over them.
#[derive(Debug, Clone)]
pub(crate) struct Prices {
    /// The published prices.
    pub listed: PriceTable,
    /// The user's. Each field replaces the published one.
    pub own: PriceTable,
}

/// The price that was found for a name.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Quote {
    /// The name that it is listed under.
    pub listed_as: String,
    /// Whether any of it is the user's own.
    pub own: bool,
    /// The price.
    #[serde(rename = "usd_per_million")]
    pub price: Price,
}

impl Prices {
    /// The price of a model, under the name that an editor gives it.
    pub(crate) fn quote(&self, model: &str) -> Option<Quote> {
        let listed = names::find(model, self.listed.models())
            .or_else(|| names::find_dated(model, self.listed.models()));
        let own = [Some(model), listed]
            .into_iter()
            .find_map(|name| names::find(name?, self.own.models()));
        let mut entry = listed.map(|name| self.listed.0[name].clone()).unwrap_or_default();
        entry.extend(own.map(|name| self.own.0[name].clone()).unwrap_or_default());
        let listed_as = own.or(listed)?.into();
        Some(Quote { listed_as, own: own.is_some(), price: Price::of(&entry)? })
    }
}
