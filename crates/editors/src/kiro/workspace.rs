//! The IDE's second store: a JSON file for each session, whose answers are mostly stubs.
//!
//! What the agent really said and did is in a file for each execution, whose name does not tell
//! which. So all sessions are one source, which looks into those files once.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use keepwell_model::{Message, Role, SkipKind, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parser::Parser;
use crate::support::{anthropic, file, json, sqlite};
use crate::{Part, Result, Scan, Sink, Source};

pub(super) const SESSIONS: &str = "workspace-sessions";
pub(super) const INDEX: &str = "sessions.json";

/// The folder of a workspace's executions.
const EXECUTIONS: &str = "414d1636299d2b9e4ce7e17fb11f63e9";

pub(super) fn scan(root: &Path, workspaces: &[PathBuf], scan: &mut Scan<'_>) {
    let folder = root.join(SESSIONS);
    let sessions = scan.expect(&folder, 2, |name| name.ends_with(".json"));
    if !sessions.is_empty() {
        let executions: Vec<_> = workspaces
            .iter()
            .flat_map(|workspace| scan.files(&workspace.join(EXECUTIONS), 1))
            .collect();
        let all = [&sessions[..], &executions[..]].concat();
        scan.add(
            Source::new(folder, move |_, _, sink| read(&sessions, &executions, sink)).watching(all),
        );
    }
}

fn read(sessions: &[PathBuf], executions: &[PathBuf], sink: &mut dyn Sink) -> Result<()> {
    let by_id: HashMap<_, _> =
        executions.iter().filter_map(|path| Some((execution_id(path)?, path))).collect();
    let (mut folder, mut index) = (None, Value::Null);
    for path in sessions.iter().filter(|path| file::name(path) != INDEX) {
        if folder != path.parent() {
            (folder, index) = (path.parent(), file::optional_json(&path.with_file_name(INDEX)));
        }
        let session: Value = match file::text(path).and_then(|text| Ok(json::parse(&text)?)) {
            Ok(session) => session,
            Err(error) => {
                sink.skip(error.kind(), &format!("{}: {error}", file::name(path)));
                continue;
            }
        };
        let id = file::stem(path);
        let listed = json::items(&index).iter().find(|listed| listed["sessionId"] == id);
        let own = json::items(&session["history"]).iter();
        let own: Vec<_> =
            own.filter_map(|item| by_id.get_key_value(item["executionId"].as_str()?)).collect();
        let times: Vec<_> = own
            .iter()
            .map(|(_, path)| **path)
            .chain([path])
            .map(|path| file::modified(path))
            .collect();
        let stamp = sqlite::stamp(&json!([listed, times]));
        sink.snapshot(Part::main(id, Session), Some(stamp), &mut || {
            let actions = |path| file::optional_json(path).get_mut("actions").map(Value::take);
            let actions: BTreeMap<_, _> =
                own.iter().map(|(id, path)| (id, actions(path))).collect();
            Ok(json!({"listed": listed, "session": session, "actions": actions}).to_string())
        })?;
    }
    Ok(())
}

/// The id of the execution in a file. Such files run to megabytes, but most begin with it.
fn execution_id(path: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(path).ok()?.take(200).read_to_end(&mut head).ok()?;
    match String::from_utf8_lossy(&head).split('"').collect::<Vec<_>>()[..] {
        [_, "executionId", _, id, _, ..] => Some(id.into()),
        _ => json::filled(&file::optional_json(path)["executionId"]),
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Session;

impl Parser for Session {
    const FORMAT: &'static str = "kiro/workspace-session";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(kept) = json::document::<Value>(text, out) else { return };
        let Some(history) = kept["session"]["history"].as_array() else {
            return out.skip(SkipKind::SchemaChanged, "a session has no history");
        };
        for about in [&kept["listed"], &kept["session"]] {
            out.header.saw_cwd(json::string(&about["workspaceDirectory"]));
            out.header.title = out.header.title.take().or(json::filled(&about["title"]));
        }
        out.header.started = json::time(&kept["listed"]["dateCreated"]);
        for item in history {
            let content = anthropic::text(&item["message"]["content"]);
            match json::keyword(&item["message"]["role"]).as_str() {
                "user" => out.push(Message::new(Role::User, content)),
                "assistant" => {
                    let actions = json::items(&kept["actions"][json::string(&item["executionId"])]);
                    let mut turns: Vec<_> = actions.iter().flat_map(action).collect();
                    let log = &item["promptLogs"][0];
                    if !turns.iter().any(|turn| turn.role == Role::Assistant) {
                        let completion = json::filled(&log["completion"]);
                        let fuller = completion.filter(|text| text.len() > content.len());
                        turns.push(Message::new(Role::Assistant, fuller.unwrap_or(content)));
                    }
                    turns
                        .into_iter()
                        .for_each(|turn| out.push(turn.by(log["modelTitle"].as_str())));
                }
                "system" => out.push(Message::new(Role::Injected, content)),
                other => out.skip(SkipKind::Unknown, format!("message of {other}")),
            }
        }
    }
}

fn action(action: &Value) -> Vec<Message> {
    let (output, id) = (&action["output"], action["actionId"].as_str());
    match json::string(&action["actionType"]) {
        "say" => vec![Message::new(Role::Assistant, json::string(&output["message"]))],
        "reasoning" => vec![Message::new(Role::Thinking, json::string(&output["message"]))],
        _ if action["input"].is_null() => Vec::new(),
        name => {
            let call = Message::tool_call(name, id, json::plain(&action["input"]));
            let result = json::plain(output.get("message").unwrap_or(output));
            vec![call, Message::tool_result(id, result, action["actionState"] == "Error")]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kiro::Kiro;
    use crate::testing::Home;

    #[test]
    fn a_stub_gives_way_to_its_execution() {
        let (home, root) = (Home::new(), ".config/Kiro/User/globalStorage/kiro.kiroagent");
        let index = json!([{"sessionId": "a", "dateCreated": "1767225600000", "workspaceDirectory": "/shop"}]);
        home.write(&format!("{root}/{SESSIONS}/L3Nob3A_/{INDEX}"), index.to_string());
        let stub =
            |id| json!({"message": {"role": "assistant", "content": "On it."}, "executionId": id});
        let prompt =
            json!({"message": {"role": "user", "content": [{"type": "text", "text": "fix"}]}});
        let session = json!({"history": [prompt, stub("e1"), stub("e2"), stub("lost")]});
        home.write(&format!("{root}/{SESSIONS}/L3Nob3A_/a.json"), session.to_string());
        home.write(&format!("{root}/{SESSIONS}/L3Nob3A_/broken.json"), "{");
        for (name, execution) in [
            (
                "1",
                json!({"executionId": "e1", "actions": [{"actionType": "say", "output": {"message": "Fixed."}}]}),
            ),
            (
                "2",
                json!({"actions": [{"actionType": "replace", "input": {"file": "a.rs"}}], "executionId": "e2"}),
            ),
            ("3", json!({"executions": [{"executionId": "e1"}]})),
        ] {
            home.write(&format!("{root}/0af3/{EXECUTIONS}/{name}"), execution.to_string());
        }
        let found = home.read(&Kiro);
        let texts: Vec<_> = found.turns("a").into_iter().map(|(_, text)| text).collect();
        assert_eq!(texts, ["fix", "Fixed.", r#"{"file":"a.rs"}"#, "", "On it.", "On it."]);
        assert_eq!(found.session("a").header.cwd.as_deref(), Some("/shop"));
        assert_eq!(found.problems[0].0, SkipKind::Malformed);
    }
}
