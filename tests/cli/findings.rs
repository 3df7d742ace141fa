//! Findings: what past sessions show, and where it reaches the next agent with nothing saved by hand.

use std::fs;

use serde_json::{Value, json};

use crate::memory::Shop;
use crate::transcript::Transcript;

const PROMPT: &str =
    "Customers were charged twice when the payment gateway timed out. Fix the retries.";
const CORRECTION: &str = "No, never db push here, it skips the history. Use prisma migrate dev.";

impl Shop {
    fn session(&self, id: &str, day: u8) -> Transcript {
        Transcript::new(id, &self.0.home.join("shop"), day)
    }

    fn decided(&self) -> Transcript {
        self.session("decided", 1)
            .prompt("The payment gateway times out and customers get charged twice")
            .answer("I'll retry the charge three times with backoff.")
            .prompt("No, a charge is not retried without its idempotency token, because the gateway bills each attempt.")
            .answer("Understood: a charge is retried only with the same quokka idempotency token, with backoff.")
    }

    fn corrected(&self, id: &str, day: u8) -> Transcript {
        self.session(id, day)
            .prompt("Add a column for the delivery date")
            .call("Bash", json!({"command": "npx prisma db push"}), Ok("in sync"))
            .prompt(CORRECTION)
            .call("Bash", json!({"command": "npx prisma migrate dev"}), Ok("applied"))
            .answer("Added through a migration.")
    }

    fn asks(&self, session: &str, prompt: &str) -> String {
        self.told("prompt", json!({"session_id": session, "prompt": prompt}))
    }

    fn runs(&self, session: &str, command: &str) -> String {
        let input = json!({"command": command});
        self.told(
            "pre-tool",
            json!({"session_id": session, "tool_name": "Bash", "tool_input": input}),
        )
    }

    fn findings(&self, kind: &str) -> Vec<Value> {
        self.json(&["findings", "--kind", kind])["results"].as_array().unwrap().clone()
    }
}

#[test]
fn a_prompt_gets_what_was_agreed_once_and_only_in_its_project() {
    let shop = Shop::new();
    shop.decided().ingest(&shop.0);
    assert_eq!(shop.asks("s", "Add a dark theme for customers"), "");
    assert_eq!(shop.asks("decided", PROMPT), "");
    let told = shop.asks("s", PROMPT);
    for part in [
        "[claude-code:decided#1, 2026-03-01]",
        "Turned down, wholly or in part: I'll retry the charge three times",
        "because the gateway bills each attempt",
        "Agreed in the end: Understood: a charge is retried only",
    ] {
        assert!(told.contains(part), "{told}");
    }
    assert_eq!(shop.asks("s", PROMPT), "");
    let elsewhere =
        json!({"session_id": "t", "cwd": shop.0.repository("other", None), "prompt": PROMPT});
    assert_eq!(shop.told("prompt", elsewhere), "");
}

#[test]
fn a_go_ahead_with_a_rule_turns_nothing_down() {
    let shop = Shop::new();
    for said in [shop.run(&["demo"]), shop.run(&["demo", "findings"])] {
        assert!(said.contains("5f2c91ab") && !said.contains("objected: Fix it"), "{said}");
    }
    let rule = "never retry a charge without its token.";
    let openings = ["Fix it. And from now on,", "Go ahead, and from now on", "Do it.", "OK, but"];
    for (day, opening) in (1..).zip(openings) {
        shop.session(&format!("s{day}"), day)
            .prompt("Why are customers charged twice?")
            .answer("The retry of a charge sends no token, so the gateway bills each attempt.")
            .prompt(&format!("{opening} {rule}"))
            .answer("Each charge now carries a token.")
            .ingest(&shop.0);
    }
    let with = |kind, words| {
        let found = shop.findings(kind);
        Vec::from_iter(found.iter().map(Value::to_string).filter(|it| it.contains(words)))
    };
    let objections = with("outcome", "OK, but");
    assert_eq!((objections.len(), &objections), (1, &with("outcome", "objected")));
    assert_eq!(with("correction", rule).len(), openings.len());
}

#[test]
fn a_later_decision_comes_first_says_what_it_changed_and_keeps_to_the_budget() {
    let shop = Shop::new();
    shop.decided().write(&shop.0);
    let details = "Each charge (id=1; state=2) goes to the review queue -> [ops]. ".repeat(40);
    shop.session("amended", 2)
        .prompt("The gateway no longer honours an idempotency token on a charge")
        .answer("Then I'll retry the charge once, with backoff.")
        .prompt("No, do not retry a charge at all.")
        .answer(&format!("Understood: a charge is not retried. {details}"))
        .ingest(&shop.0);
    let told = shop.asks("s", PROMPT);
    let place = |text| told.find(text).unwrap_or_else(|| panic!("{told}"));
    assert!(place("This changed the earlier work") < place("a charge is not retried."));
    assert!(place("a charge is not retried.") < place("Earlier, and since changed."));
    assert!(keepwell_core::quote::tokens(&told) <= 600, "{told}");
}

#[test]
fn a_correction_comes_in_the_briefing_and_before_the_command_that_would_repeat_it() {
    let shop = Shop::new();
    shop.corrected("old", 1).ingest(&shop.0);
    let briefing = shop.told("session-start", json!({}));
    assert!(briefing.contains(&format!("After `npx prisma db push`, the user said: {CORRECTION}")));
    assert!(!briefing.contains("Standing rules, from the user"), "{briefing}");
    assert_eq!(shop.runs("s", "npx prisma migrate dev && git push"), "");
    assert!(shop.runs("s", "cd api && prisma db push").contains("migrate dev"));
    assert_eq!(shop.runs("s", "prisma db push"), "");
}

#[test]
fn a_correction_that_recurs_is_offered_as_a_rule_until_it_is_answered() {
    for (choice, memories) in [("keep", vec![CORRECTION.to_owned()]), ("forget", Vec::new())] {
        let shop = Shop::new();
        let banner =
            |id| shop.hook("session-start", json!({"session_id": id}))["systemMessage"].to_string();
        shop.corrected("one", 1).ingest(&shop.0);
        assert!(!banner("a").contains("memory review"));
        shop.corrected("two", 2).ingest(&shop.0);
        assert!(banner("b").contains("in 2 sessions; `keepwell memory review` makes it a rule"));

        let concerns = shop.json(&["memory", "review"])["results"].clone();
        let [concern] = &concerns.as_array().unwrap()[..] else { panic!("{concerns}") };
        shop.run(&["memory", "review", concern["id"].as_str().unwrap(), choice]);
        assert_eq!(shop.listed(), memories);
        assert!(!banner("c").contains("correction") && shop.findings("correction").is_empty());
    }
}

#[test]
fn a_file_brings_the_correction_about_it_when_it_is_first_read() {
    let shop = Shop::new();
    let file = json!({"file_path": shop.0.home.join("shop/src/gen/api.ts")});
    shop.session("old", 1)
        .prompt("Add a field for the coupon")
        .call("Edit", file.clone(), Ok(""))
        .answer("Added.")
        .prompt("Don't edit api.ts by hand, it is generated.")
        .ingest(&shop.0);
    let reads =
        |input: &Value| shop.told("pre-tool", json!({"tool_name": "Read", "tool_input": input}));
    assert_eq!(reads(&json!({"file_path": "web/api.ts"})), "");
    assert!(reads(&file).contains("it is generated"));
    assert_eq!(reads(&file), "");
}

#[test]
fn an_outcome_says_when_its_change_is_gone() {
    let shop = Shop::new();
    let line = "browser.pages().forEach(closeQuietly);";
    let file = shop.0.write("shop/src/render.ts", line);
    shop.session("old", 1)
        .prompt("The Puppeteer invoice renderer leaks memory")
        .call("Edit", json!({"file_path": file, "old_string": "", "new_string": line}), Ok(""))
        .answer("Puppeteer's pages were never closed.")
        .ingest(&shop.0);
    let asks = |session| shop.asks(session, "The Puppeteer invoice renderer leaks again");
    let told = asks("a");
    assert!(told.contains("Changed src/render.ts.") && !told.contains("Caution"), "{told}");
    fs::write(file, "render();").unwrap();
    assert!(asks("b").contains("Caution: that change is no longer in src/render.ts."));
}

#[test]
fn findings_follow_a_session_as_it_grows() {
    let shop = Shop::new();
    let start =
        || shop.session("live", 1).prompt("Pick a queue for the mailer").answer("I'll use Kafka.");
    start().ingest(&shop.0);
    let id = shop.findings("outcome")[0]["id"].clone();
    start()
        .prompt("No, not Kafka; it is too heavy.")
        .answer("Then the mailer uses Redis.")
        .ingest(&shop.0);
    let [outcome] = &shop.findings("outcome")[..] else { panic!() };
    assert_eq!(outcome["id"], id);
    assert!(
        outcome["text"]
            .as_str()
            .unwrap()
            .ends_with("Agreed in the end: Then the mailer uses Redis.")
    );
}

#[test]
fn a_dismissed_finding_stays_away_when_all_are_derived_again() {
    let shop = Shop::new();
    shop.decided().ingest(&shop.0);
    let id = shop.findings("outcome")[0]["id"].as_str().unwrap().to_owned();
    shop.run(&["findings", "--dismiss", &id[..6]]);
    shop.run(&["ingest", "--full"]);
    assert_eq!(shop.asks("s", PROMPT), "");
    assert!(!shop.told("session-start", json!({})).contains("quokka"));
    assert!(shop.0.error(&["findings", "--dismiss", &id]).contains("no finding"));
}

#[test]
fn a_purge_leaves_nothing_in_findings() {
    let shop = Shop::new();
    shop.decided().write(&shop.0);
    let secret = "The wombat ledger is kept in Lisbon.";
    shop.session("told", 2).prompt("Where is the ledger kept?").answer(secret).ingest(&shop.0);
    shop.run(&["config", "set", "redact.patterns", "w.mbat"]);
    shop.run(&["redact", "--again", "--yes"]);
    shop.run(&["purge", "claude-code:decided", "--yes"]);
    let [outcome] = &shop.findings("outcome")[..] else { panic!() };
    assert_eq!(outcome["cite"], "claude-code:told#1");
    assert!(shop.0.files_holding("wombat").is_empty() && shop.0.files_holding("quokka").is_empty());
}

#[test]
fn an_excluded_project_or_file_shows_in_no_finding() {
    let shop = Shop::new();
    let file = shop.0.write("shop/secrets/wombat.txt", "");
    shop.decided().call("Edit", json!({"file_path": file}), Ok("")).answer("Done.").ingest(&shop.0);
    let listed = || shop.0.run(&["findings", "--all-projects"]);
    assert!(listed().contains("wombat.txt"));
    shop.run(&["exclude", file.parent().unwrap().to_str().unwrap()]);
    assert!(!listed().contains("wombat.txt"));
    shop.run(&["ingest"]);
    assert!(listed().contains("gateway") && !listed().contains("wombat.txt"));
    shop.run(&["exclude", "."]);
    assert!(!listed().contains("gateway"));
}

#[test]
fn a_subagent_gets_the_rules_and_what_bears_on_its_task_and_uses_up_no_warning() {
    let shop = Shop::new();
    shop.save(&["Prices are in cents.", "--kind", "convention"]);
    shop.decided().write(&shop.0);
    shop.corrected("old", 2).ingest(&shop.0);
    for task in [PROMPT, "List the fonts in use"] {
        let call = json!({"tool_name": "Agent", "tool_input": {"prompt": task}});
        assert_eq!(shop.hook("pre-tool", call), Value::Null);
    }
    let [first, second] = ["a", "b"].map(|id| shop.told("subagent-start", json!({"agent_id": id})));
    for told in [&first, &second] {
        assert!(told.contains("in cents") && told.contains("migrate dev"), "{told}");
    }
    assert!(first.contains("quokka") && !second.contains("quokka"));

    let push =
        json!({"agent_id": "a", "tool_name": "Bash", "tool_input": {"command": "prisma db push"}});
    assert!(shop.told("pre-tool", push).contains("migrate dev"));
    assert!(shop.runs("s", "prisma db push").contains("migrate dev"));
    assert!(shop.asks("s", PROMPT).contains("quokka"));
}

#[test]
fn the_briefing_picks_up_this_branch() {
    let shop = Shop::new();
    let branch = shop.0.git("shop", &["symbolic-ref", "--short", "HEAD"]);
    for (day, branch, asked, answer) in [
        (1, branch.trim(), "Move refunds to the ledger", "The quokka table is still to migrate."),
        (2, "new-footer", "Tidy the footer", "The footer is tidy."),
    ] {
        shop.session(&format!("s{day}"), day)
            .on_branch(branch)
            .prompt(asked)
            .answer(answer)
            .ingest(&shop.0);
    }
    assert!(shop.run(&["context"]).contains("quokka"));
    shop.0.git("shop", &["checkout", "-b", "new-footer"]);
    assert!(shop.run(&["context"]).contains("The footer is tidy."));
}

#[test]
fn the_briefing_leaves_out_what_rules_files_say_and_flags_what_they_deny() {
    let shop = Shop::new();
    shop.save(&["Squash every merge into the release branch.", "--kind", "convention"]);
    shop.save(&["The API listens on port 8080."]);
    shop.0.write(
        "shop/AGENTS.md",
        "- Squash every merge into the release branch.\n- The API listens on port 9090.\n",
    );
    let briefing = shop.run(&["context"]);
    assert!(!briefing.contains("Squash"), "{briefing}");
    assert!(briefing.contains("port 8080.\n  Caution: AGENTS.md says otherwise."), "{briefing}");
}

#[test]
fn stats_tell_whether_a_correction_was_followed() {
    let shop = Shop::new();
    shop.corrected("old", 1).ingest(&shop.0);
    for (session, next) in [("a", "prisma migrate dev"), ("b", "prisma db push"), ("c", "ls")] {
        assert_ne!(shop.runs(session, "prisma db push"), "");
        let call =
            json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": next}});
        let line = json!({"type": "assistant", "cwd": shop.0.home.join("shop"), "timestamp": keepwell_core::model::Time::now(),
                          "message": {"id": session, "role": "assistant", "content": [call]}});
        shop.0.transcript(session, format!("{line}\n"));
    }
    shop.run(&["ingest"]);
    let counts = json!({"correction": {"served": 3, "followed": 1, "ignored": 1}});
    assert_eq!(shop.json(&["stats", "memory"])["findings"], counts);
}

#[test]
fn what_the_user_rewound_is_in_no_finding() {
    let shop = Shop::new();
    let turn = |id: u8, parent: Option<u8>, role, text| {
        let content = json!([{"type": "text", "text": text}]);
        let line = json!({"type": role, "uuid": id.to_string(), "parentUuid": parent.map(|it| it.to_string()),
                          "cwd": shop.0.home.join("shop"), "message": {"id": id.to_string(), "role": role, "content": content}});
        format!("{line}\n")
    };
    let mut lines = turn(1, None, "user", "Add a cache for prices")
        + &turn(2, Some(1), "assistant", "Which store?");
    for (id, said, answer) in [
        (3, "Always use quokkadb", "Switched to quokkadb."),
        (5, "Use Redis", "Switched to Redis."),
    ] {
        lines += &(turn(id, Some(2), "user", said) + &turn(id + 1, Some(id), "assistant", answer));
        shop.0.transcript("live", &lines);
        shop.run(&["ingest"]);
        assert!(shop.run(&["findings"]).contains(answer));
    }
    assert!(!shop.run(&["findings"]).contains("quokkadb"));
}
