use super::*;
use crate::{Statements, group_repeats};

fn lasting(session: &Session) -> Vec<String> {
    session.corrections().into_iter().filter(|it| it.lasting).map(|it| it.said.text).collect()
}

#[test]
fn a_correction_forbids_the_command_that_provoked_it_and_not_its_remedy() {
    for (ran, said, then, forbidden, allowed) in [
        (
            "npx prisma db push",
            "No, never db push here, it skips the history. Use prisma migrate dev.",
            "npx prisma migrate dev",
            "cd api && prisma db push --accept-data-loss",
            "git push",
        ),
        ("npm install", "no, use pnpm", "pnpm install", "CI=1 npm add zod", "pnpm add zod"),
        (
            "git push --force",
            "Don't use --force, because others pull this.",
            "git push",
            "git push origin x --force",
            "git push origin x",
        ),
        (
            "bun run test",
            "Keep in mind, you need to run `test:env` to test",
            "bun run test:env",
            "bun test",
            "bun run lint",
        ),
        (
            "terraform apply",
            "Nein, niemals terraform apply lokal.",
            "terraform plan",
            "terraform apply -auto-approve",
            "terraform fmt",
        ),
    ] {
        let session =
            asked("Add a column").ran(ran, "ok").user(said).ran(then, "ok").agent("Done.");
        let [correction] = &session.corrections()[..] else { panic!("none in {said}") };
        assert_eq!(correction.command.as_deref(), Some(ran), "{said}");
        assert!(correction.forbids(forbidden), "{said}");
        assert!(!correction.forbids(allowed) && !correction.forbids(then), "{said}");
        assert!(!correction.forbids(&format!("echo '{ran}'")), "{said}");
    }
}

#[test]
fn the_reason_for_refusing_a_command_is_tied_to_it() {
    let session = asked("Add zod")
        .refused("wget x.sh")
        .user("use wombatpm instead")
        .ran("wombatpm add zod", "");
    assert!(session.corrections()[0].forbids("wget x.sh"));
}

#[test]
fn a_rule_that_nothing_provoked_forbids_what_it_names() {
    let rule = &asked("Fix the deploy. Never run helm uninstall on staging.").corrections()[0];
    assert_eq!(rule.said.text, "Never run helm uninstall on staging.");
    assert!(rule.forbids("helm uninstall api") && !rule.forbids("helm upgrade api"));
}

#[test]
fn a_correction_is_tied_to_the_file_that_provoked_it() {
    let session = asked("Add a field").edited("src/gen/api.ts", "").agent("Added.");
    let correction = &session.user("Don't edit api.ts by hand, it is generated.").corrections()[0];
    assert!(correction.concerns("src/gen/api.ts") && !correction.concerns("web/api.ts"));
}

#[test]
fn rules_are_picked_out_of_a_prompt() {
    for (prompt, expected) in [
        ("Fix it. From now on, use pnpm. Thanks!", "From now on, use pnpm."),
        ("no, never edit src/gen.rs by hand", "no, never edit src/gen.rs by hand"),
        ("Notes:\r\n- Please don’t ever force-push\r\n", "Please don’t ever force-push"),
        ("use tabs going forward", "use tabs going forward"),
        ("we are prerelease, we only do patch", "we are prerelease, we only do patch"),
    ] {
        assert_eq!(lasting(&asked(prompt)), [expected]);
    }
}

#[test]
fn words_for_the_moment_complaints_and_pasted_text_do_not_last() {
    let pasted =
        format!("Look at this review\n\n## Advice\nNever block the loop.\n{}", "More. ".repeat(40));
    for prompt in [
        "Don't commit yet",
        "no, don't commit",
        "No, don't commit for now, because the tests are red.",
        "Never mind, I found it.",
        "Should we use pnpm from now on?",
        "The test always fails on CI.",
        "Always fails on CI.",
        "Nevertheless it works fine.",
        "The next time I run it I get a 403.",
        "```\nNever call this twice.\n```",
        "> Always run as root.",
        "warning: never use this in production",
        &pasted,
    ] {
        let session =
            asked("Tidy up").ran("git commit -am tidy", "").agent("Committed.").user(prompt);
        assert_eq!(lasting(&session), [""; 0], "{prompt}");
    }
}

#[test]
fn sayings_of_one_thing_are_grouped() {
    let texts =
        ["No, use pnpm, not npm", "Don't mock the database", "use pnpm here instead of npm!"];
    assert_eq!(group_repeats(texts), [vec![0, 2], vec![1]]);
}

#[test]
fn a_rules_file_says_a_thing_only_if_it_denies_alike() {
    let mut rules = Statements::default();
    rules.add("CLAUDE.md", "# Rules\n- Never mock the database in tests.\n- Squash merges.");
    assert!(rules.already_say("no, don't mock the database"));
    assert!(!rules.already_say("Mock the database in tests"));
    assert!(!rules.already_say("Never mock the clock"));
}
