use super::*;
use crate::{Said, Statements, correction_for_command, standing};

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
        assert!(correction.lasting, "{said}");
        assert_eq!(correction.command.as_deref(), Some(ran), "{said}");
        assert!(correction.is_repeated_by(forbidden), "{said}");
        assert!(!correction.is_repeated_by(allowed) && !correction.is_repeated_by(then), "{said}");
        assert!(!correction.is_repeated_by(&format!("echo '{ran}'")), "{said}");
    }
}

#[test]
fn the_reason_for_refusing_a_command_is_tied_to_it() {
    let session = asked("Add zod")
        .refused("wget x.sh")
        .user("use wombatpm instead")
        .ran("wombatpm add zod", "");
    assert!(session.corrections()[0].is_repeated_by("wget x.sh"));
}

#[test]
fn a_rule_that_nothing_provoked_forbids_what_it_names() {
    let rule = &asked("Fix the deploy. Never run helm uninstall on staging.").corrections()[0];
    assert_eq!(rule.said.text, "Never run helm uninstall on staging.");
    assert!(rule.is_repeated_by("helm uninstall api") && !rule.is_repeated_by("helm upgrade api"));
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

/// Corrections of one command each, latest first, in a session each.
fn with_said<T>(pairs: &[(&str, &str, &str)], look: impl FnOnce(&[Said<'_>]) -> T) -> T {
    let made = |(at, (ran, said, then)): (usize, &(&str, &str, &str))| {
        let session = asked("Add zod").ran(ran, "").agent("Added.").user(said).ran(then, "");
        (session.corrections().remove(0), keepwell_model::SessionId::new("codex", &at.to_string()))
    };
    let made: Vec<_> = pairs.iter().enumerate().map(made).collect();
    look(&Vec::from_iter(made.iter().map(|(correction, session)| Said {
        correction,
        session,
        at: None,
    })))
}

#[test]
fn a_correction_that_recurs_stands_though_no_saying_of_it_lasts() {
    let once = ("git push", "no, don't push", "ls");
    let times = |said: &[Said<'_>]| Vec::from_iter(standing(said).iter().map(|it| it.times));
    assert_eq!(with_said(&[once], times), [0; 0]);
    assert_eq!(with_said(&[once], |said| correction_for_command(said, "git push")), None);
    let twice = [once, ("git push -u origin x", "Stop, don't push!", "ls")];
    assert_eq!(with_said(&twice, times), [2]);
    assert_eq!(with_said(&twice, |said| correction_for_command(said, "git push")), Some(0));
}

#[test]
fn a_later_correction_reverses_an_earlier_one() {
    let pairs = [
        ("pnpm i", "No, use npm, not pnpm", "npm i"),
        ("npm i", "No, use pnpm, not npm", "pnpm i"),
    ];
    with_said(&pairs, |said| {
        let [only] = &standing(said)[..] else { panic!() };
        assert_eq!((only.latest, only.times, only.reverses), (0, 1, true));
        assert_eq!(correction_for_command(said, "npm i"), None);
        assert_eq!(correction_for_command(said, "pnpm i"), Some(0));
    });
}

#[test]
fn a_rules_file_says_a_thing_only_if_it_denies_alike() {
    let mut rules = Statements::default();
    rules.add("CLAUDE.md", "# Rules\n- Never mock the database in tests.\n- Squash merges.");
    assert!(rules.already_say("no, don't mock the database"));
    assert!(!rules.already_say("Mock the database in tests"));
    assert!(!rules.already_say("Never mock the clock"));
}
