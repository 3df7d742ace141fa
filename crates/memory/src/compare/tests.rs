//! The rules, on model-labelled pairs of notes.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Claim, Dispute, Likeness};

/// Each pair of a file with its label and what the rules make of it.
fn judged(file: &str) -> Vec<(&str, Likeness, &str)> {
    let (mut label, mut pairs) = ("", Vec::new());
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once(" | ") {
            Some((old, new)) => pairs.push((label, Claim::of(new).against(&Claim::of(old)), line)),
            None => label = line.trim_matches(['[', ']']),
        }
    }
    pairs
}

/// Checks that nothing is merged wrongly, and that few enough conflicts are missed or made up.
fn check(file: &str, most_missed: usize, most_false: usize) {
    let pairs = judged(file);
    let lines = |test: &dyn Fn(&str, Likeness) -> bool| -> Vec<String> {
        let wrong = pairs.iter().filter(|(label, found, _)| test(label, *found));
        wrong.map(|(label, found, line)| format!("{label}, not {found:?}: {line}")).collect()
    };
    let misjudged = lines(&|label, found| match label {
        "same" => found != Likeness::Same,
        "covers" => found != Likeness::Covers,
        "duplicate" => {
            !matches!(found, Likeness::Duplicate | Likeness::Covers | Likeness::Conflict)
        }
        _ => matches!(found, Likeness::Same | Likeness::Covers),
    });
    let missed = lines(&|label, found| label == "conflict" && found != Likeness::Conflict);
    let made_up = lines(&|label, found| label != "conflict" && found == Likeness::Conflict);
    assert!(
        misjudged.is_empty() && missed.len() <= most_missed && made_up.len() <= most_false,
        "{misjudged:#?}\nmissed {}: {missed:#?}\nmade up {}: {made_up:#?}",
        missed.len(),
        made_up.len(),
    );
}

#[test]
fn the_pairs_that_the_rules_were_written_for() {
    check(include_str!("../../tests/data/pairs/worked.txt"), 2, 0);
}

#[test]
fn the_rules_alone_miss_many_conflicts_but_make_up_few() {
    check(include_str!("../../tests/data/pairs/development.txt"), 81, 3);
}

#[test]
fn the_model_is_asked_only_about_one_difference_and_plainly_only_about_a_value() {
    let asked =
        |old, new| Dispute::between(old, new).map(|Dispute([(_, hypothesis), _])| hypothesis);
    let drafts = "Drafts are saved in the browser";
    for (old, new, hypothesis) in [
        (
            drafts,
            "Drafts are saved on the server. Really.",
            Some("Drafts are saved on the server."),
        ),
        (drafts, "Drafts expire", Some("Also, drafts expire.")),
        ("API keys expire", "API keys are free", Some("Also, API keys are free.")),
        (drafts, "Posts are saved on the server", None),
        (drafts, "Maybe drafts are saved on the server", None),
        ("Billing listens on port 81", "Search listens on port 82", None),
        ("The limit is 100", "The staging limit is 10", None),
        ("Never push to main", "Push to feature branches", None),
        (drafts, drafts, None),
    ] {
        assert_eq!(asked(old, new).as_deref(), hypothesis, "{new}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_compared_and_never_contradicts_itself(
        texts in prop::array::uniform2("((use|is|not|now|from|to|for|moved|the|npm|pnpm|14|30s|İ|n't|a=b|[(),.:;`'—-]|\\PC) ?){0,14}"),
    ) {
        Dispute::between(&texts[0], &texts[1]);
        prop_assert!(Dispute::between(&texts[0], &texts[0]).is_none());
        let [a, b] = texts.map(|text| Claim::of(&text));
        a.against(&b);
        prop_assert_ne!(a.against(&a), Likeness::Conflict);
    }
}
