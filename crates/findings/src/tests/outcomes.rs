use super::*;
use crate::Status;

#[test]
fn a_session_is_split_where_new_work_begins() {
    let asked: Vec<_> = long_session().outcomes().into_iter().map(|it| it.asked.text).collect();
    assert_eq!(
        asked,
        [
            "Round the invoice totals",
            "Why is the sitemap stale after a deploy?",
            "Translate the footer into Welsh"
        ]
    );
}

#[test]
fn the_outcome_is_what_was_agreed_last_with_the_users_reason() {
    assert_eq!(
        long_session().outcomes()[0].describe(2_000),
        "Asked: Round the invoice totals\n\
         Turned down, wholly or in part: Totals are now rounded half up.\n\
         The user objected: No, invoices round half to even, because the ledger does.\n\
         Agreed in the end: Totals are now rounded half to even.\n\
         Changed src/invoice.ts. Tests passed. Committed."
    );
}

#[test]
fn an_answer_that_the_user_objected_to_is_never_the_ending() {
    let session =
        asked("Pick a queue for the mailer").agent("I'll use Kafka.").user("No, not Kafka.");
    assert_eq!(session.outcomes()[0].ending, None);
}

#[test]
fn tests_and_commits_count_only_after_the_last_change() {
    let session = asked("Speed up the importer")
        .edited("a.rs", "")
        .ran("cargo test && git commit -am x", "")
        .edited("b.rs", "")
        .agent("Done.");
    assert_eq!(session.outcomes()[0].status, Status::default());
    let hidden = session.ran("cargo test | tail", "test result: FAILED. 3 passed; 1 failed");
    assert_eq!(hidden.outcomes()[0].status.tests_passed, Some(false));
}

#[test]
fn work_that_was_undone_is_abandoned() {
    let session = asked("Cache the price lookups")
        .edited("prices.rs", "")
        .agent("They are cached.")
        .user("Revert that")
        .ran("git restore prices.rs", "")
        .agent("Reverted.");
    assert!(session.outcomes()[0].status.abandoned);
}

#[test]
fn a_long_answer_keeps_its_reason_and_loses_its_code_and_its_offer() {
    let filler = "The handler module reads several settings during startup. ".repeat(30);
    let answer = format!(
        "Found it.\n```\nlet x = 1;\n```\n{filler}The webhook fires twice because the proxy retries. Shall I go on?"
    );
    let outcomes = asked("Why does the webhook fire twice?").agent(&answer).outcomes();
    let ending = &outcomes[0].ending.as_ref().unwrap().text;
    assert!(ending.ends_with("… The webhook fires twice because the proxy retries."), "{ending}");
    assert!(ending.len() <= 700 && !ending.contains("let x"));
}

#[test]
fn a_change_knows_when_its_lines_are_gone() {
    let line = "total = roundHalfEven(total, 2)";
    let patch =
        format!("*** Begin Patch\n*** Update File: src/invoice.ts\n@@\n+{line}\n*** End Patch");
    let patched =
        asked("Round the totals").turn(Message::tool_call("apply_patch", None, patch), None);
    for session in [asked("Round the totals").edited("src/invoice.ts", line), patched] {
        let change = &session.outcomes()[0].changes[0];
        assert!(!change.is_undone_in(&format!("function f() {{\n    {line}\n}}")));
        assert!(change.is_undone_in("total = Math.floor(total * 100) / 100"));
    }
}

#[test]
fn an_answer_to_the_agents_question_opens_no_new_work() {
    let session = asked("Add a cache for prices")
        .agent("One thing first.")
        .call("AskUserQuestion", &json!({}), 1)
        .result("", false)
        .user("Only quokkadb is allowed on these servers")
        .edited("cache.rs", "")
        .agent("Prices are cached in quokkadb.");
    let [outcome] = &session.outcomes()[..] else { panic!() };
    assert_eq!(outcome.ending.as_ref().unwrap().text, "Prices are cached in quokkadb.");
}

#[test]
fn a_reason_alone_overrules_a_proposal_but_assent_does_not() {
    let after = |reply| {
        asked("Upgrades are billed for the whole month")
            .agent("I'll bill the remaining days, over the real length of the month, and round up.")
            .user(reply)
            .agent("Upgrades use thirtieths.")
            .findings()
            .remove(0)
    };
    let amended = after("Finance got its ledger to count thirty days.");
    assert_eq!(
        amended.body.describe(2_000),
        "Asked: Upgrades are billed for the whole month\n\
         The user also said: Finance got its ledger to count thirty days.\n\
         Ended: Upgrades use thirtieths."
    );
    assert!(amended.keys.traits.is_decision);
    for reply in ["Great, finance will like the ledger.", "Does finance count thirty days?"] {
        assert!(!after(reply).keys.traits.is_decision, "{reply}");
    }
}

#[test]
fn what_the_user_answered_in_an_argument_is_kept_in_its_place() {
    let session = asked("Pick a queue for the mailer")
        .agent("I'll use Kafka.")
        .user("No, not Kafka, use Redis.")
        .agent("How long should Redis keep a mail?")
        .user("Nine days, for the auditors.")
        .agent("The mailer is set up with Redis.");
    let told = session.outcomes()[0].describe(2_000);
    let end = "use Redis.\nThe user also said: Nine days, for the auditors.\nAgreed in the end:";
    assert!(told.contains(end), "{told}");
}
