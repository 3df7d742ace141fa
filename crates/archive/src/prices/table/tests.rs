use jiff::civil::date;
use keepwell_model::{Billing, Tokens};
use serde_json::json;

use super::*;

fn prices(own: &str) -> Prices {
    Prices { listed: Listed::bundled(), own: PriceTable::parse(own).unwrap() }
}

fn cost(model: &str, tokens: Tokens, billing: Billing) -> String {
    format!("{:.5}", prices("{}").quote(model).unwrap().price.cost(&tokens, &billing))
}

#[test]
fn every_bundled_model_has_a_price_under_its_own_name() {
    let prices = prices("{}");
    assert!(prices.listed.0.values().flat_map(|it| it.values()).all(|it| Price::of(it).is_some()));
    for model in prices.listed.models().step_by(10) {
        assert_eq!(prices.quote(model).unwrap().listed_as, model);
    }
}

#[test]
fn each_kind_of_token_has_its_rate() {
    let written = |count| Tokens { cache_write: count, cache_write_1h: count, ..Tokens::default() };
    let mixed = Tokens { input: 2, output: 643, cache_read: 16_830, ..written(15_134) };
    assert_eq!(cost("claude-opus-4-8", mixed, Billing::default()), "0.17584");
    // The second has no listed rate for an hour.
    for model in ["claude-sonnet-4-6", "claude-sonnet-4-20250514"] {
        assert_eq!(cost(model, written(1_000_000), Billing::default()), "6.00000");
    }
}

#[test]
fn a_long_prompt_raises_the_rates_of_one_request_but_not_of_a_sum() {
    let tokens = |input| Tokens { input, output: 1000, ..Tokens::default() };
    let tier = |name: &str| Billing { tier: Some(name.into()), ..Billing::default() };
    for (input, billing, expected) in [
        (272_000, Billing::default(), "1.39000"),
        (300_000, Billing::default(), "3.04500"),
        (300_000, Billing { summed: true, ..Billing::default() }, "1.53000"),
        (300_000, tier("flex"), "1.52250"),
        (100_000, tier("priority"), "1.32500"),
    ] {
        assert_eq!(cost("gpt-5.5", tokens(input), billing), expected);
    }
}

#[test]
fn speed_and_region_multiply_and_searches_add() {
    let prices = prices(
        r#"{"m": {"input_cost_per_token": 1e-6, "output_cost_per_token": 0,
                  "provider_specific_entry": {"fast": 2, "us": 1.5}}}"#,
    );
    let (tier, region) = (Some("fast".into()), Some("us".into()));
    let billing = Billing { tier, region, web_searches: 25, summed: false };
    let tokens = Tokens { input: 1_000_000, ..Tokens::default() };
    assert_eq!(prices.quote("m").unwrap().price.cost(&tokens, &billing), 3.25);
}

#[test]
fn names_are_respelled_but_never_matched_in_part() {
    let prices = prices("{}");
    for (model, expected) in [
        ("copilot/claude-haiku-4.5", Some("claude-haiku-4-5")),
        (
            "us.anthropic.claude-opus-4-5-20251101-v1:0",
            Some("us.anthropic.claude-opus-4-5-20251101-v1:0"),
        ),
        ("global.anthropic.claude-opus-4-5-20251101-v1:0", Some("claude-opus-4-5-20251101")),
        ("grok-4.6-build", Some("xai/grok-4.6")),
        ("claude-opus-4-5@20251101", Some("claude-opus-4-5-20251101")),
        ("claude-opus-4-8[1m]", Some("claude-opus-4-8")),
        ("claude-4.5-sonnet-thinking", Some("claude-sonnet-4-5")),
        ("claude-opus-4-1", Some("claude-opus-4-1-20250805")),
        ("claude-opus-4", Some("claude-opus-4-20250514")),
        ("gpt-5-2027-01-01", Some("gpt-5")),
        ("GLM-5.1", Some("zai/glm-5.1")),
        ("gpt-5-tiny", None),
        ("claude-opus-4-9", None),
        ("auto", None),
        ("", None),
    ] {
        assert_eq!(
            prices.quote(model).map(|quote| quote.listed_as).as_deref(),
            expected,
            "{model}"
        );
    }
}

#[test]
fn the_users_fields_replace_the_listed_ones_for_every_spelling() {
    let prices = prices(r#"{"claude-opus-4-5": {"input_cost_per_token": 1e-6}}"#);
    let rates = prices.quote("claude-opus-4-5-20251101").unwrap().price.standard();
    assert_eq!((rates.input, rates.output), (1.0, 25.0));
}

#[test]
fn a_price_that_makes_no_sense_is_refused_by_name() {
    let error = |json| PriceTable::parse(json).unwrap_err().to_string();
    assert!(error(r#"{"m": {"input_cost_per_token": "3"}}"#).contains("input_cost_per_token of m"));
    assert!(error(r#"{"m": {"input_cost_per_token": 3}}"#).contains("for one token"));
    let misspelt = r#"{"m": {"input_cost_per_token": 3e-6, "output_cost_per_tokn": 3e-6}}"#;
    assert!(error(misspelt).contains("output_cost_per_tokn of m"));
    assert!(error(r#"{"m": {"input": 3}}"#).contains("m has no price field"));
}

#[test]
fn faster_tiers_cost_what_is_listed_for_them() {
    let tier = |name: &str| Billing { tier: Some(name.into()), ..Billing::default() };
    let output = Tokens { output: 1_000_000, ..Tokens::default() };
    assert_eq!(cost("claude-opus-5", output, tier("fast")), "50.00000");
    assert_eq!(cost("gpt-6.3-astra", output, tier("priority")), "80.00000");
    assert_eq!(cost("gpt-6-astra", output, Billing::default()), "50.00000");
    assert_eq!(cost("gpt-6-astra", output, tier("ultrafast")), "300.00000");
    let withdrawn = prices("{}").quote("claude-opus-4-6").unwrap();
    assert_eq!(withdrawn.on(Some(date(2026, 3, 1))).cost(&output, &tier("fast")), 150.0);
}

#[test]
fn a_region_of_bedrock_costs_more_however_it_is_spelled() {
    let prices = prices("{}");
    for (model, input) in [
        ("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("amazon-bedrock/us.anthropic.claude-sonnet-4-5[1m]", 3.3),
        ("us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.6),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.0),
        ("us.openai.gpt-6.3-astra", 8.8),
        // Only its maker's price is listed.
        ("us.anthropic.claude-opus-5-6", 4.4),
        // It is older than the premium.
        ("us.anthropic.claude-3-7-sonnet-20250219-v1:0", 3.0),
    ] {
        assert_eq!(prices.quote(model).unwrap().price.standard().input, input, "{model}");
    }
}

fn published(json: Value) -> PriceTable {
    PriceTable::parse_published(&json.to_string()).unwrap()
}

fn flat(dollars: f64) -> Value {
    json!({"input_cost_per_token": dollars, "output_cost_per_token": dollars})
}

fn update(prices: &mut Prices, table: Value, day: Date) -> usize {
    let changes = prices.listed.changes(published(table), day);
    let changed = changes.models().count();
    prices.listed.merge(Listed::parse(&changes.to_json()).unwrap());
    changed
}

#[test]
fn a_tiered_entry_prices_a_request_by_the_range_of_its_prompt() {
    let range = |from: u32, to: u32, dollars| {
        let mut rates = flat(dollars);
        rates["range"] = json!([from, to]);
        rates
    };
    let ranges =
        [range(0, 32_000, 1e-6), range(32_000, 128_000, 2e-6), range(128_000, 999_000, 4e-6)];
    let mut prices = prices("{}");
    update(&mut prices, json!({"m": {"tiered_pricing": ranges}}), date(2026, 1, 1));
    let price = prices.quote("m").unwrap().price;
    let cost = |input| price.cost(&Tokens { input, ..Tokens::default() }, &Billing::default());
    assert_eq!([32_000, 100_000, 200_000].map(cost), [0.032, 0.2, 0.8]);
}

#[test]
fn a_changed_price_starts_on_its_day_and_an_added_rate_reaches_back() {
    let mut prices = prices("{}");
    assert_eq!(update(&mut prices, json!({"m": flat(4e-6)}), date(2026, 3, 1)), 1);
    assert_eq!(update(&mut prices, json!({"m": flat(4e-6)}), date(2026, 4, 1)), 0);
    let mut cached = flat(4e-6);
    cached["cache_read_input_token_cost"] = 1e-6.into();
    update(&mut prices, json!({"m": cached}), date(2026, 5, 1));
    update(&mut prices, json!({"m": flat(2e-6)}), date(2026, 6, 1));

    let quote = prices.quote("m").unwrap();
    let rates = |time: &str| quote.at(time.parse().ok()).standard();
    assert_eq!(
        (rates("2025-01-01T00:00:00Z").input, rates("2026-04-01T00:00:00Z").cache_read),
        (4.0, 1.0)
    );
    let inputs = ["2026-05-31T23:59:59Z", "2026-06-01T00:00:00Z"].map(|time| rates(time).input);
    assert_eq!((inputs, quote.at(None).standard().input), ([4.0, 2.0], 2.0));
}

#[test]
fn a_resellers_price_serves_only_where_the_maker_has_none() {
    let mut prices = prices("{}");
    let table = json!({"shop/claude-opus-4-1": flat(9e-6), "shop/llama-9": flat(1e-6), "home/phi-9": flat(0.0)});
    update(&mut prices, table, date(2026, 1, 1));
    let listed_as = |model| prices.quote(model).map(|quote| quote.listed_as);
    assert_eq!(listed_as("claude-opus-4-1").unwrap(), "claude-opus-4-1-20250805");
    assert_eq!(listed_as("llama-9").unwrap(), "shop/llama-9");
    assert_eq!(listed_as("phi-9"), None);
}

/// With `KEEPWELL_TEST_PRICES` naming a copy of LiteLLM's table, this brings the bundled one up to date.
#[test]
fn the_bundled_table_is_as_it_would_be_written() {
    const PROVIDERS: &str = "anthropic dashscope deepseek gemini minimax mistral moonshot openai \
                             vertex_ai-language-models xai zai";
    let mut listed = Listed::bundled();
    let Some(file) = std::env::var_os("KEEPWELL_TEST_PRICES") else {
        return assert!(listed.to_json().lines().eq(include_str!("bundled.json").lines()));
    };
    let mut table: Entry = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    table.retain(|model, entry| {
        let is_makers = PROVIDERS.split(' ').any(|it| entry["litellm_provider"] == it);
        (entry["mode"] == "chat" || entry["mode"] == "responses")
            && !model.starts_with("ft:")
            && (is_makers || names::region(model).is_some() && !model.contains('/'))
    });
    let today = Time::now().local(&TimeZone::UTC).date();
    listed.merge(listed.changes(published(table.into()), today));
    let bundled = concat!(env!("CARGO_MANIFEST_DIR"), "/src/prices/table/bundled.json");
    std::fs::write(bundled, listed.to_json()).unwrap();
}
