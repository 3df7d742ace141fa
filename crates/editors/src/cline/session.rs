//! A session of Cline's present CLI: a manifest, and a file of messages for each of its agents.

use std::path::Path;

use keepwell_model::{Request, SkipKind, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::talk::Talk;
use crate::parser::Parser;
use crate::support::{file, json};
use crate::{Part, Scan, Source};

const MESSAGES: &str = ".messages.json";

pub(super) fn scan(sessions: &Path, scan: &mut Scan<'_>) {
    for path in scan.expect(sessions, 2, |name| name.ends_with(MESSAGES)) {
        let folder = file::ancestor_name(&path, 1).to_owned();
        let manifest = path.with_file_name(format!("{folder}.json"));
        let beside = [manifest.clone()];
        let source = Source::new(path, move |path, _, sink| {
            let agent = file::name(path).trim_end_matches(MESSAGES);
            let parent = (agent != folder).then(|| folder.clone());
            let id = if parent.is_some() { format!("{folder}.{agent}") } else { folder.clone() };
            sink.snapshot(Part::main(id.clone(), Session { id, parent }), None, &mut || {
                let log: Value = json::parse(&file::text(path)?)?;
                Ok(json!({"log": log, "manifest": file::optional_json(&manifest)}).to_string())
            })
        });
        scan.add(source.watching(beside));
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    id: String,
    parent: Option<String>,
}

impl Parser for Session {
    const FORMAT: &'static str = "cline/session";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(session) = json::document::<Value>(text, out) else { return };
        let (log, manifest) = (&session["log"], &session["manifest"]);
        let Some(messages) = log.get("messages").unwrap_or(log).as_array() else {
            return out.skip(SkipKind::SchemaChanged, "a session has no list of messages");
        };
        let started = json::time(&manifest["started_at"]);
        out.header.saw_cwd(json::string(&manifest["cwd"]));
        out.header.parent.clone_from(&self.parent);
        if self.parent.is_none() {
            out.header.started = started;
            out.header.title = json::filled(&manifest["metadata"]["title"]);
        }

        let (mut talk, mut model) = (Talk::default(), manifest["model"].as_str());
        for (position, message) in messages.iter().enumerate() {
            let Some(turns) = talk.turns(message) else {
                out.skip(
                    SkipKind::Unknown,
                    format!("message of {}", json::plain(&message["role"])),
                );
                continue;
            };
            let at = json::time(&message["ts"]);
            model = message["modelInfo"]["id"].as_str().or(model);
            let by = model.filter(|_| json::keyword(&message["role"]) == "assistant");
            turns.into_iter().for_each(|turn| out.push(turn.at(at).by(by)));
            let key = match (message["id"].as_str(), at) {
                (Some(id), Some(at)) => format!("{id}@{at}"),
                _ => format!("{}/{position}", self.id),
            };
            let mut request = Request::new(key, at.or(started), model, tokens(&message["metrics"]));
            request.claim = at.max(started).map_or(0, |time| time.millis());
            request.reported_usd = message["metrics"]["cost"].as_f64();
            out.charge([request]);
        }
        out.requests.retain(|request| request.tokens.total() > 0);

        // Early releases kept only a total.
        let total = tokens(&manifest["metadata"]["usage"]);
        let answered =
            messages.iter().any(|message| json::keyword(&message["role"]) == "assistant");
        if answered && out.requests.is_empty() && self.parent.is_none() && total.total() > 0 {
            let mut request = Request::new(&self.id, started, model, total);
            request.billing.summed = true;
            out.requests.push(request);
        }
    }
}

fn tokens(usage: &Value) -> Tokens {
    let tokens = Tokens {
        input: json::count(&usage["inputTokens"]),
        output: json::count(&usage["outputTokens"]),
        cache_read: json::count(&usage["cacheReadTokens"]),
        cache_write: json::count(&usage["cacheWriteTokens"]),
        ..Tokens::default()
    };
    tokens.with_cache_taken_from_input()
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role;

    use super::*;
    use crate::cline::Cline;
    use crate::testing::Home;

    #[test]
    fn a_session_and_its_subagent_are_read_wherever_the_cli_was_told_to_keep_them() {
        for (variable, folder) in [
            ("CLINE_DIR", "x/data/sessions"),
            ("CLINE_DATA_DIR", "x/sessions"),
            ("CLINE_SESSION_DATA_DIR", "x"),
        ] {
            let mut home = Home::new();
            home.machine = home.machine.clone().with_var(variable, "~/x");
            let manifest = json!({"cwd": "/shop", "metadata": {"usage": {"inputTokens": 100}}});
            home.write(&format!("{folder}/s/s.json"), manifest.to_string());
            let log = json!({"messages": [
                {"role": "user", "content": "<user_input mode=\"act\">fix it</user_input>"},
                {"role": "assistant", "content": "done", "metrics": {"inputTokens": 100, "cacheReadTokens": 90}}]});
            home.write(&format!("{folder}/s/s.messages.json"), log.to_string());
            home.write(&format!("{folder}/s/helper.messages.json"), log.to_string());
            let found = home.read(&Cline);
            assert_eq!(found.turns("s"), [(Role::User, "fix it"), (Role::Assistant, "done")]);
            assert_eq!((found.tokens("s").input, found.tokens("s").total()), (10, 100));
            assert_eq!(found.session("s.helper").header.parent.as_deref(), Some("s"));
        }
    }
}
