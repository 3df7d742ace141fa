use super::*;
use crate::{Candidate, Choice, Meaning, Topic, for_file, for_prompt};

const PROMPT: &str =
    "Customers were charged twice when the payment gateway timed out. Fix the retries.";

fn decision() -> Session {
    asked("The payment gateway times out and customers get charged twice")
        .agent("I'll retry the charge three times with backoff.")
        .user("No, a charge is never retried without its idempotency token; the gateway bills each attempt.")
        .agent("Understood: a charge is retried only with the same idempotency token, twice at most, with backoff.")
}

fn others() -> Vec<Session> {
    [
        "footer links",
        "sitemap cache",
        "avatar upload",
        "invoice fonts",
        "search typos",
        "cookie banner",
        "login captcha",
        "csv export",
    ]
    .map(|it| {
        asked(&format!("Fix the {it} for customers"))
            .edited("src/app.ts", "")
            .agent(&format!("The {it} works."))
    })
    .into()
}

/// The first outcome of each session, a day apart.
fn candidates(sessions: impl IntoIterator<Item = Session>) -> Vec<Candidate> {
    let candidate = |(session, day): (Session, i64)| Candidate {
        keys: session.findings().remove(0).keys,
        session: day,
        at: Time::from_seconds(day * 86_400),
        meaning: None,
        same_branch: false,
    };
    sessions.into_iter().zip(0..).map(candidate).collect()
}

fn chosen(prompt: &str, candidates: &[Candidate]) -> Vec<(usize, Option<usize>)> {
    let choices = Topic::of(prompt).map(|topic| for_prompt(&topic, candidates)).unwrap_or_default();
    choices.into_iter().map(|Choice { index, supersedes, .. }| (index, supersedes)).collect()
}

#[test]
fn a_prompt_gets_the_decision_on_its_subject_and_others_get_nothing() {
    let candidates = candidates([decision()].into_iter().chain(others()));
    assert_eq!(chosen(PROMPT, &candidates), [(0, None)]);
    for prompt in [
        "commit and push",
        "yes",
        "Fix the dark theme for customers",
        "Add a payment history page with filters and totals",
    ] {
        assert_eq!(chosen(prompt, &candidates), [], "{prompt}");
    }
}

#[test]
fn a_later_decision_outranks_the_one_that_it_changes() {
    let amendment = asked("The gateway no longer honours an idempotency token on a charge")
        .agent("Then I'll retry the charge once, with backoff.")
        .user("No, do not retry a charge at all.")
        .agent("Understood: a charge is not retried, and a timed out one is queued for review.");
    let candidates = candidates([decision(), amendment].into_iter().chain(others()));
    assert_eq!(chosen(PROMPT, &candidates), [(1, Some(0))]);
}

#[test]
fn a_paraphrase_matches_by_meaning_but_a_vector_that_is_near_everything_does_not() {
    let with_first = |to_prompt, to_mean| {
        let mut candidates = candidates([decision()].into_iter().chain(others()));
        for candidate in &mut candidates {
            candidate.meaning = Some(Meaning { to_prompt: 0.5, to_mean: 0.55 });
        }
        candidates[0].meaning = Some(Meaning { to_prompt, to_mean });
        chosen("Shoppers see duplicate debits on their statements", &candidates)
    };
    assert_eq!(with_first(0.95, 0.5), [(0, None)]);
    assert_eq!(with_first(0.7, 0.72), []);
}

#[test]
fn a_file_brings_up_what_was_decided_as_it_was_changed() {
    let work = asked("Shorten the session lifetime")
        .edited("src/auth/expiry.ts", "")
        .agent("Sessions last an hour.")
        .user("No, kiosk sessions must not expire.")
        .edited("src/auth/expiry.ts", "")
        .agent("Sessions last an hour, except on a kiosk.");
    let candidates = candidates([work].into_iter().chain(others()));
    let topic = Topic::of("Extend admin sessions on mobile and tablet devices").unwrap();
    assert_eq!(for_prompt(&topic, &candidates), []);
    assert_eq!(for_file(&topic, "src/auth/expiry.ts", &candidates).len(), 1);
    assert_eq!(for_file(&topic, "src/app.ts", &candidates), []);
}

#[test]
fn grammar_in_another_language_matches_nothing() {
    let rule = asked("Die Rechnungen werden erzeugt")
        .agent("Mit dem alten Dienst.")
        .user("Nein, nicht mit dem alten Dienst, sondern mit der neuen Bibliothek.")
        .agent("Die Rechnungen werden mit der neuen Bibliothek erzeugt.");
    let candidates = candidates([rule]);
    assert_eq!(
        chosen("Die Tests werden nicht mit dem Skript gestartet, sondern mit der IDE", &candidates),
        []
    );
    assert_eq!(chosen("Womit werden die Rechnungen erzeugt?", &candidates), [(0, None)]);
}

#[test]
fn a_template_that_opens_many_prompts_matches_none_of_them() {
    let template = "You are inside Launchpad, which juggles parallel worktrees, sandboxes, terminals and \
        previews for operators. Rename your worktree, consult the attachments drawer and obey the roster.";
    let launched = |task| {
        asked(&format!("{template} {task}")).edited("a.ts", "").agent("The feature is shipped.")
    };
    let candidates = candidates(["Sitemap", "Avatars", "Captcha", "Fonts"].map(launched));
    assert_eq!(chosen(&format!("{template} Billing"), &candidates), []);
}

#[test]
fn a_finding_counts_for_less_if_the_prompt_points_at_code_that_it_never_mentions() {
    let share = |decision: Session| {
        let candidates = candidates([decision].into_iter().chain(others()));
        let strength = |name| {
            let topic = Topic::of(&format!("{PROMPT} See {name}.")).unwrap();
            for_prompt(&topic, &candidates)[0].strength
        };
        strength("quokka_wombat") / strength("src/quokka_wombat")
    };
    assert!((0.7..0.9).contains(&share(decision())));
    assert!(share(decision().agent("A charge is retried in retry_charge, with its token.")) < 0.6);
}
