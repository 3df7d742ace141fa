//! A task's folder, as the extensions and Cline's first CLI write it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use keepwell_model::{Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::talk::Talk;
use crate::parser::Parser;
use crate::support::{file, json, tags};
use crate::{Part, Result, Scan, Source};

const CONVERSATION: &str = "api_conversation_history.json";
const DISPLAY: &str = "ui_messages.json";
const ITEM: &str = "history_item.json";
const METADATA: &str = "task_metadata.json";

/// How the environment that is sent with a prompt introduces the working directory.
const CWD_HEADINGS: &[&str] = &["# Current Working Directory (", "# Current Workspace Directory ("];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Extension {
    Cline,
    Roo,
}

pub(super) fn scan(root: &Path, extension: Extension, scan: &mut Scan<'_>) {
    // Cline lists all tasks in one file. It is not watched, or each change would reread them all.
    let list = root.join("state/taskHistory.json");
    let listed = Arc::new(LazyLock::new(move || {
        let by_id = |item: &Value| (json::plain(&item["id"]), item.clone());
        json::items(&file::optional_json(&list)).iter().map(by_id).collect::<HashMap<_, _>>()
    }));
    for path in scan.expect(&root.join("tasks"), 2, |name| name == CONVERSATION) {
        let beside = [DISPLAY, ITEM].map(|name| path.with_file_name(name));
        let listed = Arc::clone(&listed);
        let source = Source::new(path, move |path, _, sink| {
            let id = file::ancestor_name(path, 1);
            let part = Part::main(id, Task { id: id.into(), extension });
            sink.snapshot(part, None, &mut || gather(path, listed.get(id)))
        });
        scan.add(source.watching(beside));
    }
}

/// A task's files as one document. Of what was displayed, only the usage is not also elsewhere.
fn gather(conversation: &Path, listed: Option<&Value>) -> Result<String> {
    let beside = |name| file::optional_json(&conversation.with_file_name(name));
    let display = beside(DISPLAY);
    let started = json::items(&display).iter().filter(|said| said["say"] == "api_req_started");
    let requests = started.filter_map(|said| {
        let mut usage: Value = json::parse(json::string(&said["text"])).ok()?;
        usage.as_object_mut()?.remove("request");
        Some(json!({"ts": said["ts"], "model": said["modelInfo"]["modelId"], "usage": usage}))
    });
    let task = json!({
        "messages": json::parse::<Value>(&file::text(conversation)?)?,
        "requests": requests.collect::<Vec<_>>(),
        "models": beside(METADATA)["model_usage"],
        "item": listed.cloned().unwrap_or_else(|| beside(ITEM)),
    });
    Ok(task.to_string())
}

#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    id: String,
    extension: Extension,
}

impl Parser for Task {
    const FORMAT: &'static str = "cline/task";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(task) = json::document::<Value>(text, out) else { return };
        let Some(messages) = task["messages"].as_array() else {
            return out.skip(SkipKind::SchemaChanged, "the conversation is not a list");
        };
        let item = &task["item"];
        out.header.title = json::filled(&item["task"]);
        out.header.parent = json::filled(&item["parentTaskId"]);
        out.header.saw_cwd(json::string(&item["cwdOnTaskInitialization"]));
        out.header.saw_cwd(json::string(&item["workspace"]));
        // Most ids are the time at which the task began.
        let first_request = json::time(&task["requests"][0]["ts"]);
        out.header.started = self.id.parse().ok().and_then(Time::from_millis).or(first_request);
        out.header.updated = json::time(&item["ts"]);

        let chosen = json::items(&task["models"]).iter();
        let mut models: Vec<_> =
            chosen.map(|used| (json::time(&used["ts"]), json::plain(&used["model_id"]))).collect();
        let mut talk = Talk::default();
        for message in messages {
            let Some(turns) = talk.turns(message) else {
                let kind = json::plain(message.get("role").unwrap_or(&message["type"]));
                out.skip(SkipKind::Unknown, format!("message of {kind}"));
                continue;
            };
            let at = json::time(&message["ts"]);
            for turn in turns {
                if turn.role == Role::Injected && turn.text.starts_with("<environment_details>") {
                    out.header.saw_cwd(cwd_in(&turn.text).unwrap_or_default());
                    models.extend(tags::inside(&turn.text, "model").map(|name| (at, name.into())));
                }
                out.push(turn.at(at).by(message["modelInfo"]["modelId"].as_str()));
            }
        }

        models.sort_by_key(|(since, _)| *since);
        for request in json::items(&task["requests"]) {
            let at = json::time(&request["ts"]);
            let model =
                request["model"].as_str().or(model_at(&models, at)).or(item["modelId"].as_str());
            let tokens = self.tokens(&request["usage"]);
            if tokens.total() > 0 {
                let key = format!("{}/{}", self.id, request["ts"]);
                let reported_usd = request["usage"]["cost"].as_f64();
                out.requests.push(Request { reported_usd, ..Request::new(key, at, model, tokens) });
            }
        }
    }
}

impl Task {
    fn tokens(&self, usage: &Value) -> Tokens {
        let tokens = Tokens {
            input: json::count(&usage["tokensIn"]),
            output: json::count(&usage["tokensOut"]),
            cache_read: json::count(&usage["cacheReads"]),
            cache_write: json::count(&usage["cacheWrites"]),
            ..Tokens::default()
        };
        // Roo's input includes the cache or not by release and provider, and nothing says which.
        // An input that is smaller than the cache cannot include it.
        let cached = tokens.cache_read.saturating_add(tokens.cache_write);
        if self.extension == Extension::Roo && tokens.input >= cached {
            tokens.with_cache_taken_from_input()
        } else {
            tokens
        }
    }
}

/// The model in use at a time. A choice is noted just after the request that first uses it begins.
fn model_at(models: &[(Option<Time>, String)], at: Option<Time>) -> Option<&str> {
    let noted_by = at.map(|at| at.after(std::time::Duration::from_secs(2)));
    let known = models.partition_point(|(since, _)| *since <= noted_by);
    models.get(known.saturating_sub(1)).map(|(_, model)| model.as_str())
}

fn cwd_in(environment: &str) -> Option<&str> {
    let (_, rest) = CWD_HEADINGS.iter().find_map(|heading| environment.split_once(heading))?;
    Some(rest.lines().next()?.rsplit_once(") Files")?.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cline::{Cline, Roo};
    use crate::testing::Home;

    fn write_task(home: &Home, folder: &str, environment: &str) {
        let environment = format!("<environment_details>\n{environment}\n</environment_details>");
        let messages = json!([{"role": "user", "content": [
            {"type": "text", "text": "<task>fix it</task>"}, {"type": "text", "text": environment}]}]);
        home.write(&format!("{folder}/{CONVERSATION}"), messages.to_string());
        let request = |ts: u64, input: u64| {
            let usage = json!({"tokensIn": input, "tokensOut": 5, "cacheReads": 90, "cost": 0.1});
            json!({"ts": ts, "type": "say", "say": "api_req_started", "text": usage.to_string()})
        };
        let display = json!([request(1_767_225_600_000, 100), request(1_767_225_700_000, 3)]);
        home.write(&format!("{folder}/{DISPLAY}"), display.to_string());
    }

    #[test]
    fn clines_task_takes_its_folder_from_the_list_and_each_requests_model_from_its_time() {
        let (home, root) =
            (Home::new(), ".config/Cursor/User/globalStorage/saoudrizwan.claude-dev");
        write_task(&home, &format!("{root}/tasks/t"), "");
        let list = json!([{"id": "t", "task": "Fix", "cwdOnTaskInitialization": "/shop"}]);
        home.write(&format!("{root}/state/taskHistory.json"), list.to_string());
        let models = json!({"model_usage": [
            {"ts": 1_767_225_600_050_u64, "model_id": "one"}, {"ts": 1_767_225_700_050_u64, "model_id": "two"}]});
        home.write(&format!("{root}/tasks/t/{METADATA}"), models.to_string());
        let found = home.read(&Cline);
        let task = found.session("t");
        assert_eq!(task.header.cwd.as_deref(), Some("/shop"));
        assert_eq!(found.tokens("t").input, 103);
        let models: Vec<_> = task.requests.iter().map(|request| request.model.as_deref()).collect();
        assert_eq!(models, [Some("one"), Some("two")]);
    }

    #[test]
    fn roos_task_is_described_by_its_environment_and_may_count_the_cache_as_input() {
        let home = Home::new();
        write_task(
            &home,
            ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks/t",
            "<model>gpt-5</model>\n# Current Workspace Directory (/shop (old)) Files\na.rs",
        );
        let found = home.read(&Roo);
        assert_eq!(found.session("t").header.cwd.as_deref(), Some("/shop (old)"));
        assert_eq!(found.session("t").requests[0].model.as_deref(), Some("gpt-5"));
        assert_eq!(found.tokens("t").input, 13);
    }
}
