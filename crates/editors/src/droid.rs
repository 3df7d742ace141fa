//! Factory's Droid: a log for each session, and beside it a file with the session's total usage.

use std::path::{Path, PathBuf};

use keepwell_model::{Header, Request, Role, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::entries::Entries;
use crate::support::facts::{self, Facts};
use crate::support::{file, json};
use crate::{Checked, Editor, Format, Machine, Part, Result, Resume, Scan, Sink, Source};

pub(crate) struct Droid;

impl Editor for Droid {
    fn id(&self) -> &'static str {
        "droid"
    }

    fn name(&self) -> &'static str {
        "Factory Droid"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["FACTORY_HOME_OVERRIDE"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.dir("FACTORY_HOME_OVERRIDE", "").join(".factory/sessions")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        for path in scan.expect(root, 2, |name| name.ends_with(".jsonl")) {
            let settings = path.with_extension("settings.json");
            scan.add(Source::new(path, read).watching([settings]));
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Log>(), Format::of::<Facts>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::unverified(&["droid", "--resume", native])
    }
}

fn read(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let native = file::stem(path);
    let settings = file::optional_json(&path.with_extension("settings.json"));
    let log = Log { model: json::filled(&settings["model"]), entries: Entries::default() };
    sink.log(path, Part::main(native, log))?;

    let usage = &settings["tokenUsage"];
    let tokens = Tokens {
        input: json::count(&usage["inputTokens"]),
        output: json::count(&usage["outputTokens"]),
        cache_read: json::count(&usage["cacheReadTokens"]),
        cache_write: json::count(&usage["cacheCreationTokens"]),
        reasoning: json::count(&usage["thinkingTokens"]),
        cache_write_1h: 0,
    };
    if tokens.total() == 0 {
        return Ok(());
    }
    let at = json::time(&settings["providerLockTimestamp"]).or_else(|| file::modified(path));
    let mut total = Request::new(native, at, settings["model"].as_str(), tokens);
    total.billing.summed = true;
    facts::send(sink, native, "usage", Header::default(), vec![total])
}

#[derive(Serialize, Deserialize)]
struct Log {
    model: Option<String>,
    entries: Entries,
}

impl Parser for Log {
    const FORMAT: &'static str = "droid/log";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |entry: Value, out| {
            let known = out.messages.len();
            self.entries.read(&entry, self.model.as_deref(), out);
            if entry["type"] == "session_start" {
                let named =
                    json::filled(&entry["sessionTitle"]).filter(|name| name != "New Session");
                out.header.title = named.or(out.header.title.take());
                out.header.parent = json::filled(&entry["callingSessionId"]);
            }
            for turn in &mut out.messages[known..] {
                if turn.role == Role::User && is_mentioned_file(&turn.text) {
                    turn.role = Role::Injected;
                }
            }
        });
    }
}

/// Whether this is a file that Droid attached because the prompt mentions it.
fn is_mentioned_file(text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    first.starts_with("Contents of ") && first.ends_with("):")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Home;

    #[test]
    fn attachments_are_not_the_users_words_and_the_total_is_one_summed_request() {
        let mut home = Home::new();
        home.machine = home.machine.clone().with_var("FACTORY_HOME_OVERRIDE", "~/other");
        home.write_lines(
            "other/.factory/sessions/-shop/a.jsonl",
            &[
                json!({"type": "session_start", "title": "Fix", "sessionTitle": "New Session", "cwd": "/shop"}),
                json!({"type": "message", "message": {"role": "user", "content": [
                    {"type": "text", "text": "fix @a.rs"},
                    {"type": "text", "text": "Contents of /shop/a.rs (lines 1-1 of 1):\nfn"}]}}),
                json!({"type": "todo_state"}),
            ],
        );
        let usage = json!({"inputTokens": 9, "outputTokens": 5, "cacheReadTokens": 40, "thinkingTokens": 2});
        let settings = json!({"model": "gpt-5", "tokenUsage": usage});
        home.write("other/.factory/sessions/-shop/a.settings.json", settings.to_string());
        let found = home.read(&Droid);
        let roles: Vec<_> = found.turns("a").into_iter().map(|(role, _)| role).collect();
        assert_eq!(roles, [Role::User, Role::Injected]);
        assert_eq!(found.session("a").header.title.as_deref(), Some("Fix"));
        assert_eq!(found.session("a").skipped, []);
        assert_eq!(found.tokens("a").total(), 54);
        assert!(found.strands[&("a".into(), "usage".into())].requests[0].billing.summed);
    }
}
