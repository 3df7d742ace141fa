//! What a result shows: the answer beside the question, no crowd of copies, and doubt where it is due.

use serde_json::json;

use crate::history::strings;
use crate::mcp::Server;
use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

const QUESTION: &str = "Why does the invoice webhook fire twice?";
const ANSWER: &str = "The proxy times out at 10 s and repeats the request.";

fn asked_before() -> Sandbox {
    let sandbox = Sandbox::new();
    let asked = Transcript::new("one", &sandbox.home, 1).prompt(QUESTION).answer("Let me look.");
    let read = |it: Transcript, _| it.call("Read", json!({"file_path": "a.ts"}), Ok("export {}"));
    let answered = (0..4).fold(asked, read).answer(ANSWER);
    answered.prompt("Now rename the logger").answer("Renamed.").ingest(&sandbox);
    sandbox
}

#[test]
fn the_answer_stands_beside_the_question_and_is_cited() {
    let sandbox = asked_before();
    let hit = sandbox.search("why does the invoice webhook fire twice")["results"][0].take();
    assert_eq!(hit["snippet"], format!("{QUESTION} → assistant: {ANSWER}"));
    assert_eq!(hit["role"], "user");
    assert!(sandbox.run(&["show", hit["answer"].as_str().unwrap()]).contains(ANSWER));
    assert!(sandbox.run(&["search", "invoice webhook"]).contains(ANSWER));
    let recalled = Server::start(&sandbox, "", &[])
        .call("recall", json!({"query": "webhook", "all_projects": true}));
    assert!(recalled.contains(ANSWER), "{recalled}");
}

#[test]
fn an_answer_that_was_turned_down_gives_way_to_what_was_agreed() {
    let sandbox = Sandbox::new();
    Transcript::new("one", &sandbox.home, 1)
        .prompt("How should we store invoice totals?")
        .answer("Store invoice totals as floats.")
        .prompt("No, don't use floats, because they round wrongly.")
        .answer("Agreed, we will use integer cents.")
        .ingest(&sandbox);
    let hit = sandbox.search("how should we store invoice totals")["results"][0].take();
    let snippet = hit["snippet"].as_str().unwrap();
    assert!(
        snippet.contains("user objected: No") && snippet.contains("integer cents"),
        "{snippet}"
    );
    assert!(!snippet.contains("as floats"), "{snippet}");
}

#[test]
fn a_step_of_later_work_is_no_answer() {
    let sandbox = Sandbox::new();
    let report = "The invoice webhook fires twice because the proxy repeats it.";
    Transcript::new("one", &sandbox.home, 1)
        .prompt("Look at the ticket")
        .answer(report)
        .prompt("Now rename the logger")
        .answer("I'll start with the webhook's.")
        .call("Read", json!({"file_path": "a.ts"}), Ok("export {}"))
        .answer("Renamed.")
        .ingest(&sandbox);
    assert_eq!(sandbox.search("invoice webhook fires twice")["results"][0]["snippet"], report);
}

#[test]
fn a_list_of_turns_shows_each_alone() {
    let found = asked_before().json(&["search", "invoice webhook", "--turns"]);
    assert_eq!(found["results"][0]["snippet"], QUESTION);
}

#[test]
fn a_failure_is_shown_with_the_call_that_followed() {
    let sandbox = Sandbox::new();
    Transcript::new("one", &sandbox.home, 1)
        .prompt("Run the tests")
        .call("Bash", json!({"command": "go test"}), Err("cannot auto-sign commit"))
        .call("Bash", json!({"command": "GIT_CONFIG_GLOBAL=/dev/null go test"}), Ok("ok"))
        .ingest(&sandbox);
    assert_eq!(
        sandbox.search("cannot auto-sign commit")["results"][0]["snippet"],
        "cannot auto-sign commit → next call: GIT_CONFIG_GLOBAL=/dev/null go test"
    );
}

#[test]
fn long_turns_are_cut_to_600_bytes_around_what_matters() {
    let (sandbox, filler) = (Sandbox::new(), "Ünrelated wörds fill this line. ".repeat(60));
    Transcript::new("one", &sandbox.home, 1)
        .prompt(&format!("{filler}{QUESTION} {filler}"))
        .answer(&format!("{ANSWER} {filler}"))
        .ingest(&sandbox);
    let hit = sandbox.search("invoice webhook")["results"][0].take();
    let snippet = hit["snippet"].as_str().unwrap();
    assert!(snippet.starts_with(&format!("…{QUESTION}")) && snippet.contains(ANSWER), "{snippet}");
    assert!(snippet.len() <= 600, "{snippet}");
    let [start, end] = ["start", "end"].map(|it| hit["highlights"][0][it].as_u64().unwrap());
    assert_eq!(&snippet[start as usize..end as usize], "invoice");
}

#[test]
fn what_a_tool_printed_in_many_sessions_is_listed_once_before_the_rest() {
    let sandbox = Sandbox::new();
    let printed = |id: &str, day, output: &str| {
        let asked = Transcript::new(id, &sandbox.home, day).prompt("Build it");
        asked.call("Bash", json!({"command": "make"}), Ok(output)).write(&sandbox);
    };
    for day in 2..8 {
        printed(&format!("copy{day}"), day, &format!("{day}0 ms: ledger checksum is deprecated"));
    }
    printed("other", 1, "the checksum of every old ledger was migrated to the newer algorithm");
    sandbox.run(&["ingest"]);
    let found = sandbox.found("ledger checksum");
    assert_eq!((found.len(), found[1].as_str()), (7, "claude-code:other"), "{found:?}");
}

#[test]
fn in_coding_work_a_report_goes_before_a_pasted_log() {
    let sandbox = Sandbox::new();
    let work = |id, day, prompt: &str, answer: &str| {
        let asked = Transcript::new(id, &sandbox.home, day).prompt(prompt);
        asked.call("Bash", json!({"command": "make"}), Ok("ok")).answer(answer).write(&sandbox);
    };
    let filler = "compiling one more module ".repeat(40);
    work("report", 1, "Fix it", &format!("The ledger was off by rounding. {filler}"));
    work("paste", 2, &format!("The ledger was off by rounding. {filler}"), "Done.");
    sandbox.run(&["ingest"]);
    assert_eq!(sandbox.found("rounding ledger"), ["claude-code:report", "claude-code:paste"]);
}

#[test]
fn a_result_that_lacks_what_the_question_names_is_weak() {
    let notes = [
        "We moved the docs site to Starlight",
        "On error the retry loop stops: its budget is exhausted",
    ];
    let sandbox = Sandbox::knowing(&notes);
    let weak = |query| {
        let found = sandbox.search(query)["results"].take();
        assert_eq!(strings(&found, "text").len(), 1, "{query}");
        found[0]["weak"] == true
    };
    assert!(weak("why was the docs site moved to Docusaurus"));
    assert!(!weak("why was the docs site moved to Starlight"));
    assert!(weak("RetryBudgetExhaustedError"));
    assert!(!weak("retryLoop"));
}
