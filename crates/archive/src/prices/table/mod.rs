//! What requests cost at list prices.
//!
//! Prices are written as LiteLLM writes them, so that its file can be merged as it is. The bundled
//! ones are from LiteLLM, under the MIT licence in `NOTICE`.

mod history;
mod names;
mod price;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use keepwell_model::Time;
use serde::Serialize;
use serde_json::{Map, Value};

pub(crate) use self::history::Listed;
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
    /// Reads a table that was written for Keepwell, in which every entry must make sense.
    pub(crate) fn parse(json: &str) -> Result<Self, PriceError> {
        let models: BTreeMap<String, Entry> = serde_json::from_str(json)?;
        let checked =
            |(model, entry): (String, Entry)| checked(&model, entry).map(|it| (model, it));
        models.into_iter().map(checked).collect::<Result<_, _>>().map(Self)
    }

    /// Reads a published table, passing over what is not priced by the token.
    pub(crate) fn parse_published(json: &str) -> Result<Self, PriceError> {
        let models: BTreeMap<String, Value> = serde_json::from_str(json)?;
        let usable = |(model, entry): (String, Value)| {
            let Value::Object(entry) = entry else { return None };
            let entry = prices_of(&model, entry).ok()?;
            let Rates { input, output, .. } = Price::of(&entry)?.standard();
            // That a host gives a model away says nothing of what it costs elsewhere.
            let is_usable = input + output > 0.0 || names::is_makers(&model);
            // LiteLLM's file opens with an entry that explains its fields.
            (is_usable && model != "sample_spec").then_some((model, entry))
        };
        Ok(Self(models.into_iter().filter_map(usable).collect()))
    }

    /// The names of its models.
    pub(crate) fn models(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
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

/// An entry that was written for Keepwell, unless a field that is named like a price is none.
fn checked(model: &str, entry: Entry) -> Result<Entry, PriceError> {
    match entry.keys().find(|field| field.contains("cost") && !price::is_rate(field)) {
        Some(field) => Err(PriceError::Field { model: model.into(), field: field.clone() }),
        None => prices_of(model, entry),
    }
}

/// The fields of an entry that bear on its price.
fn prices_of(model: &str, mut entry: Entry) -> Result<Entry, PriceError> {
    price::flatten_ranges(&mut entry);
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
    pub listed: Listed,
    /// The user's. Each field replaces the published one, at all times.
    pub own: PriceTable,
}

/// The prices that were found for a name.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Quote {
    /// The name that it is listed under.
    pub listed_as: String,
    /// Whether any of it is the user's own.
    pub own: bool,
    /// The latest price.
    #[serde(rename = "usd_per_million")]
    pub price: Price,
    /// The prices before that, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<EarlierPrice>,
}

/// A price that has since changed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct EarlierPrice {
    /// The first day, in UTC, on which it no longer applied.
    pub before: Date,
    /// The price.
    #[serde(rename = "usd_per_million")]
    pub price: Price,
}

impl Quote {
    /// The price of a request made at this time; the latest if that is not known.
    pub fn at(&self, time: Option<Time>) -> &Price {
        let time = time.filter(|_| !self.earlier.is_empty());
        self.on(time.map(|time| time.local(&TimeZone::UTC).date()))
    }

    /// The price on this day; the latest if that is not known.
    pub fn on(&self, day: Option<Date>) -> &Price {
        let earlier = day.and_then(|day| self.earlier.iter().find(|it| day < it.before));
        earlier.map_or(&self.price, |it| &it.price)
    }
}

impl Prices {
    /// The prices of a model, under the name that an editor gives it.
    pub(crate) fn quote(&self, model: &str) -> Option<Quote> {
        let listed = names::find_listed(model, self.listed.models());
        let own = [Some(model), listed]
            .into_iter()
            .find_map(|name| names::find(name?, self.own.models()));
        let lacks_region =
            names::region(model).is_some() && listed.and_then(names::region).is_none();
        let price = |entry: &Entry| {
            let mut entry = if lacks_region { price::regional(entry) } else { entry.clone() };
            entry.extend(own.map(|name| self.own.0[name].clone()).unwrap_or_default());
            Price::of(&entry)
        };
        let history: Vec<_> = listed.into_iter().flat_map(|name| &self.listed.0[name]).collect();
        let earlier = history.windows(2).filter_map(|pair| {
            Some(EarlierPrice { before: (*pair[1].0)?, price: price(pair[0].1)? })
        });
        Some(Quote {
            listed_as: own.or(listed)?.into(),
            own: own.is_some(),
            price: price(history.last().map_or(&Entry::new(), |(_, entry)| entry))?,
            earlier: earlier.collect(),
        })
    }
}
