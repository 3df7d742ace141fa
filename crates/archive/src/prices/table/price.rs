//! One model's price, and the cost of a request at it.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use keepwell_model::{Billing, Tokens};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Entry;
use crate::Result;

const INPUT: &str = "input_cost_per_token";
const OUTPUT: &str = "output_cost_per_token";
const CACHE_READ: &str = "cache_read_input_token_cost";
const CACHE_WRITE: &str = "cache_creation_input_token_cost";
const CACHE_WRITE_1H: &str = "cache_creation_input_token_cost_above_1hr";

/// The field that holds factors by the name of a tier or region.
pub(super) const MULTIPLIERS: &str = "provider_specific_entry";

const MILLION: f64 = 1e6;

/// What a provider charges for each search that it runs, in dollars.
const WEB_SEARCH: f64 = 0.01;

/// Dollars per million tokens, for each kind of token.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Rates<T = f64> {
    /// Uncached input.
    pub input: T,
    /// Output, reasoning included.
    pub output: T,
    /// Input read from the cache.
    pub cache_read: T,
    /// Input cached for five minutes.
    pub cache_write: T,
    /// Input cached for an hour.
    pub cache_write_1h: T,
}

impl Rates<Option<f64>> {
    /// Those that are given, as the fields of a table.
    pub(super) fn fields(&self) -> impl Iterator<Item = (String, Value)> {
        let rates =
            [self.input, self.output, self.cache_read, self.cache_write, self.cache_write_1h];
        let fields =
            [INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, CACHE_WRITE_1H].into_iter().zip(rates);
        fields.filter_map(|(field, rate)| Some((field.into(), (rate? / MILLION).into())))
    }
}

/// The requests that a field's suffix, such as `_above_272k_tokens_flex`, applies to.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Band {
    /// Those whose prompt is longer than this; all of them if it is zero.
    above: u64,
    tier: Option<&'static str>,
}

impl Band {
    fn parse(suffix: &str) -> Option<Self> {
        let (thousands, rest) = match suffix.strip_prefix("_above_") {
            Some(rest) => rest.split_once("k_tokens")?,
            None => ("0", suffix),
        };
        let tier = match rest {
            "" => None,
            "_priority" => Some("priority"),
            "_ultrafast" => Some("ultrafast"),
            "_flex" => Some("flex"),
            _ => return None,
        };
        Some(Self { above: u64::from(thousands.parse::<u32>().ok()?) * 1000, tier })
    }
}

/// Whether a field holds one of the rates that are used.
pub(super) fn is_rate(field: &str) -> bool {
    let kinds = [INPUT, OUTPUT, CACHE_READ, CACHE_WRITE, CACHE_WRITE_1H];
    kinds.iter().any(|kind| field.strip_prefix(kind).and_then(Band::parse).is_some())
}

/// Turns the rates that an entry lists by ranges of the prompt's length into fields of its own.
pub(super) fn flatten_ranges(entry: &mut Entry) {
    let Some(Value::Array(ranges)) = entry.shift_remove("tiered_pricing") else { return };
    for rates in ranges {
        let Some(from) = rates["range"][0].as_f64() else { continue };
        let suffix =
            if from > 0.0 { format!("_above_{:.0}k_tokens", from / 1e3) } else { String::new() };
        let Value::Object(rates) = rates else { continue };
        entry.extend(rates.into_iter().map(|(field, rate)| (field + &suffix, rate)));
    }
}

/// A maker's entry as a region of Bedrock charges it, which adds what the maker does for its own.
pub(super) fn regional(entry: &Entry) -> Entry {
    let mut entry = entry.clone();
    let factors = entry.get_mut(MULTIPLIERS).and_then(Value::as_object_mut);
    let premium = factors.and_then(|factors| factors.remove("us")?.as_f64()).unwrap_or(1.0);
    for rate in entry.values_mut() {
        if let Some(dollars) = rate.as_f64() {
            *rate = (dollars * premium).into();
        }
    }
    entry
}

/// A price per token as one per million, without the noise that multiplying leaves.
fn per_million(dollars: f64) -> f64 {
    (dollars * 1e15).round() / 1e9
}

/// All that one model charges. It is serialised as its standard rates.
#[derive(Debug, Clone)]
pub struct Price {
    standard: Rates,
    /// The rates for long prompts and other tiers, the most specific first.
    bands: Vec<(Band, Rates)>,
    multipliers: Value,
}

impl Price {
    /// None unless both input and output have a price.
    pub(super) fn of(entry: &Entry) -> Option<Self> {
        let rates = |suffix: &str| {
            let field = |kind: &str, suffix: &str| {
                entry.get(&format!("{kind}{suffix}"))?.as_f64().map(per_million)
            };
            let rate = |kind| field(kind, suffix).or_else(|| field(kind, ""));
            let input = rate(INPUT)?;
            Some(Rates {
                input,
                output: rate(OUTPUT)?,
                cache_read: rate(CACHE_READ).unwrap_or(input),
                cache_write: rate(CACHE_WRITE).unwrap_or(input),
                cache_write_1h: field(CACHE_WRITE_1H, suffix).unwrap_or(2.0 * input),
            })
        };
        let suffixes = entry.keys().filter_map(|field| field.strip_prefix(INPUT));
        let band = |suffix| Some((Band::parse(suffix)?, rates(suffix)?));
        let mut bands: Vec<_> = suffixes.filter_map(band).collect();
        bands.sort_by_key(|(band, _)| Reverse(band.clone()));
        let multipliers = entry.get(MULTIPLIERS).cloned().unwrap_or_default();
        Some(Self { standard: rates("")?, bands, multipliers })
    }

    /// The rates for an ordinary request.
    pub fn standard(&self) -> Rates {
        self.standard
    }

    /// What a request costs, in dollars. A long prompt raises the rates for all of it.
    pub fn cost(&self, tokens: &Tokens, billing: &Billing) -> f64 {
        self.cost_at_length(tokens.prompt(), tokens, billing)
    }

    /// Whether prompts of all these lengths have the same rates.
    pub fn is_level(&self, prompts: &RangeInclusive<u64>) -> bool {
        let between = *prompts.start().max(&1)..*prompts.end();
        !self.bands.iter().any(|(band, _)| between.contains(&band.above))
    }

    /// What `tokens` cost at the rates for a prompt of the length `prompt`.
    pub fn cost_at_length(&self, prompt: u64, tokens: &Tokens, billing: &Billing) -> f64 {
        let prompt = if billing.summed { 0 } else { prompt };
        let applies = |band: &Band| {
            (band.above == 0 || prompt > band.above)
                && (band.tier.is_none() || band.tier == billing.tier.as_deref())
        };
        let band = self.bands.iter().find(|(band, _)| applies(band));
        let rates = band.map_or(&self.standard, |(_, rates)| rates);
        let for_an_hour = tokens.cache_write_1h.min(tokens.cache_write);
        let parts = [
            (tokens.input, rates.input),
            (tokens.output, rates.output),
            (tokens.cache_read, rates.cache_read),
            (tokens.cache_write - for_an_hour, rates.cache_write),
            (for_an_hour, rates.cache_write_1h),
        ];
        let listed: f64 = parts.iter().map(|(count, rate)| *count as f64 * rate).sum();
        let extras = billing.tier.iter().chain(&billing.region);
        let factor: f64 = extras.filter_map(|name| self.multipliers[name].as_f64()).product();
        listed * factor / MILLION + f64::from(billing.web_searches) * WEB_SEARCH
    }
}

impl Serialize for Price {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.standard.serialize(to)
    }
}
