//! Sessions written by hand, and what is found in them.

mod choosing;
mod corrections;
mod fixes;
mod highlights;
mod outcomes;

use keepwell_model::{Message, Role, Time};
use serde_json::{Value, json};

use crate::{Body, Correction, Finding, Fix, Outcome, Turn, derive};

#[derive(Default, Clone)]
struct Session(Vec<Turn>);

fn asked(prompt: &str) -> Session {
    Session::default().user(prompt)
}

impl Session {
    fn turn(mut self, message: Message, result: Option<u32>) -> Self {
        let number = self.0.len() as u32 + 1;
        self.0.push(Turn::new(number, message.at(Time::from_seconds(number.into())), result));
        self
    }

    fn user(self, text: &str) -> Self {
        self.turn(Message::new(Role::User, text), None)
    }

    fn agent(self, text: &str) -> Self {
        self.turn(Message::new(Role::Assistant, text), None)
    }

    fn call(self, tool: &str, input: &Value, result_in: u32) -> Self {
        let result = self.0.len() as u32 + 1 + result_in;
        self.turn(Message::tool_call(tool, None, input.to_string()), Some(result))
    }

    fn result(self, output: &str, failed: bool) -> Self {
        self.turn(Message::tool_result(None, output, failed), None)
    }

    fn ran(self, command: &str, output: &str) -> Self {
        self.call("Bash", &json!({"command": command}), 1).result(output, false)
    }

    fn failed(self, command: &str, output: &str) -> Self {
        self.call("Bash", &json!({"command": command}), 1).result(output, true)
    }

    fn refused(self, command: &str) -> Self {
        self.failed(command, "The user doesn't want to proceed with this tool use.")
    }

    fn edited(self, path: &str, text: &str) -> Self {
        let input =
            json!({"file_path": format!("/shop/{path}"), "old_string": "", "new_string": text});
        self.call("Edit", &input, 1).result("", false)
    }

    fn findings(&self) -> Vec<Finding> {
        derive(&self.0, "/shop").findings
    }

    fn bodies<T>(&self, pick: fn(Body) -> Option<T>) -> Vec<T> {
        self.findings().into_iter().filter_map(|finding| pick(finding.body)).collect()
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.bodies(|body| if let Body::Outcome(it) = body { Some(it) } else { None })
    }

    fn corrections(&self) -> Vec<Correction> {
        self.bodies(|body| if let Body::Correction(it) = body { Some(it) } else { None })
    }

    fn fixes(&self) -> Vec<Fix> {
        self.bodies(|body| if let Body::Fix(it) = body { Some(it) } else { None })
    }
}

fn long_session() -> Session {
    asked("Round the invoice totals")
        .edited("src/invoice.ts", "total = Math.round(total * 100) / 100")
        .agent("Totals are now rounded half up.")
        .user("No, invoices round half to even, because the ledger does.")
        .edited("src/invoice.ts", "total = roundHalfEven(total, 2)")
        .failed("npm test", "Cannot find module 'bankers' from src/invoice.ts")
        .ran("npm add bankers", "")
        .ran("npm test", "3 pass")
        .agent("Totals are now rounded half to even.")
        .user("commit")
        .ran("git commit -am round", "")
        .agent("Committed.")
        .user("Why is the sitemap stale after a deploy?")
        .ran("cat cdn.toml", "")
        .agent("The CDN keeps it for a day.")
        .user("Never cache the sitemap. Über 日本語 ```")
        .agent("Understood.")
        .user("Translate the footer into Welsh")
        .edited("src/footer.ts", "")
        .agent("Translated.")
}

#[test]
fn deriving_as_a_session_grows_gives_what_deriving_it_whole_does() {
    let turns = long_session().0;
    for step in 1..6 {
        let (mut kept, mut from) = (Vec::<Finding>::new(), 0);
        for end in (1..turns.len()).step_by(step).chain([turns.len()]) {
            let start = turns.partition_point(|turn| turn.number < from);
            let derived = derive(&turns[start..end], "/shop");
            kept.retain(|finding| finding.body.turn() < from);
            kept.extend(derived.findings);
            from = derived.resume_at;
            assert_eq!(kept, derive(&turns[..end], "/shop").findings, "{end} turns, by {step}");
        }
        assert!(from > 1, "it never moved on");
    }
}

#[test]
fn a_finding_survives_being_stored() {
    for Finding { body, keys, .. } in long_session().findings() {
        assert_eq!(serde_json::from_str::<Body>(&json!(body).to_string()).unwrap(), body);
        assert_eq!(crate::Keys::from_bytes(&keys.to_bytes()), keys);
    }
}

#[test]
fn no_text_makes_it_panic() {
    let pieces = [
        "", "no, ", "é", "。", "```", "\n", "](", "[", "\u{1b}[", "日本", "'", "a.b", "_", "é: ",
        "<<", "\\",
    ];
    for seed in 0..400_usize {
        let pick = |at: usize| pieces[(seed * 31 + at * (seed / 16 + 1)) % pieces.len()];
        let text = String::from_iter((0..5).map(pick)).repeat(1 + seed % 3 * 150);
        let session = asked(&text).failed(&text, &text).agent(&text).user(&text).ran(&text, &text);
        let findings = session.edited(&text, &text).agent(&text).findings();
        assert!(findings.iter().all(|finding| !finding.body.describe(seed).is_empty()));
    }
}
