use keepwell_model::{Billing, Tokens};

use super::*;

fn prices(own: &str) -> Prices {
    Prices { listed: PriceTable::bundled(), own: PriceTable::parse(own).unwrap() }
}

fn cost(model: &str, tokens: Tokens, billing: Billing) -> String {
    format!("{:.5}", prices("{}").quote(model).unwrap().price.cost(&tokens, &billing))
}

#[test]
fn every_bundled_model_has_a_price_under_its_own_name() {
    let prices = prices("{}");
    assert_eq!(PriceTable::parse_published(include_str!("bundled.json")).unwrap(), prices.listed);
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
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", Some("claude-opus-4-5-20251101")),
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
