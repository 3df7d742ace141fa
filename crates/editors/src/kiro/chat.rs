//! The IDE's first store: a `.chat` file after every model call, with all that was said so far.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::{Message, Role, SkipKind, Transcript};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::workspace;
use crate::parser::Parser;
use crate::support::{anthropic, file, json, tags};
use crate::{Machine, Part, Result, Scan, Sink, Source};

pub(super) fn scan(workspace: &Path, scan: &mut Scan<'_>) {
    let mut chats = scan.files(workspace, 1);
    chats.retain(|path| file::name(path).ends_with(".chat"));
    if !chats.is_empty() {
        let all = chats.clone();
        let source = Source::new(workspace.into(), move |folder, machine, sink| {
            read(folder, &chats, machine, sink)
        });
        scan.add(source.watching(all));
    }
}

/// Hands over the longest snapshot of each execution.
fn read(folder: &Path, chats: &[PathBuf], machine: &Machine, sink: &mut dyn Sink) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Outline {
        execution_id: String,
        chat: Vec<IgnoredAny>,
    }
    let mut longest = BTreeMap::new();
    for path in chats {
        let outline =
            file::text(path).and_then(|text| Ok((json::parse::<Outline>(&text)?, text.len())));
        match outline {
            Ok((Outline { execution_id, chat }, bytes)) => {
                let this = (chat.len(), bytes, path);
                let best = longest.entry(execution_id).or_insert(this);
                *best = this.max(*best);
            }
            Err(error) => sink.skip(error.kind(), &format!("{}: {error}", file::name(path))),
        }
    }
    let cwd = workspace_of(folder, machine);
    for (id, (_, bytes, path)) in longest {
        let part = Part::main(id, Chat { cwd: cwd.clone() });
        sink.snapshot(part, Some(bytes as u64), &mut || file::text(path))?;
    }
    Ok(())
}

/// The folder whose hash names this one, among those that Kiro or the archive know.
fn workspace_of(folder: &Path, machine: &Machine) -> Option<String> {
    let hash = u128::from_str_radix(file::name(folder), 16).ok()?.to_be_bytes();
    let indexes =
        fs::read_dir(folder.with_file_name(workspace::SESSIONS)).into_iter().flatten().flatten();
    let listed = indexes.filter_map(|entry| {
        json::filled(
            &file::optional_json(&entry.path().join(workspace::INDEX))[0]["workspaceDirectory"],
        )
    });
    let known = machine.workdirs.iter().map(|dir| dir.to_string_lossy().into_owned());
    known.chain(listed).find(|dir| Sha256::digest(dir).starts_with(&hash))
}

#[derive(Serialize, Deserialize)]
pub(super) struct Chat {
    cwd: Option<String>,
}

impl Parser for Chat {
    const FORMAT: &'static str = "kiro/chat";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(chat) = json::document::<Value>(text, out) else { return };
        let about = &chat["metadata"];
        out.header.cwd.clone_from(&self.cwd);
        out.header.started = json::time(&about["startTime"]);
        out.header.updated = json::time(&about["endTime"]);
        for entry in json::items(&chat["chat"]) {
            let content = anthropic::text(&entry["content"]);
            match json::keyword(&entry["role"]).as_str() {
                "human" => prompt(&content).into_iter().for_each(|turn| out.push(turn)),
                "bot" => {
                    out.push(Message::new(Role::Assistant, content).by(about["modelId"].as_str()))
                }
                "tool" => out.push(Message::tool_result(None, content, false)),
                other => out.skip(SkipKind::Unknown, format!("message of {other}")),
            }
        }
    }
}

/// What was typed, between the rules that come before it and the surroundings that come after.
fn prompt(text: &str) -> Vec<Message> {
    const RULE_END: &str = "</user-rule>";
    if text.contains("<identity>") {
        return vec![Message::new(Role::Injected, text)];
    }
    let (rules, rest) = text.split_at(text.rfind(RULE_END).map_or(0, |at| at + RULE_END.len()));
    let ends = ["<EnvironmentContext>", "<steering-reminder>"].map(|tag| rest.find(tag));
    let (typed, surroundings) =
        rest.split_at(ends.into_iter().flatten().min().unwrap_or(rest.len()));
    vec![
        Message::new(Role::Injected, rules),
        Message::new(Role::User, tags::inside(typed, "kiro-ide-message").unwrap_or(typed.trim())),
        Message::new(Role::Injected, surroundings),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kiro::Kiro;
    use crate::testing::Home;

    #[test]
    fn the_longest_snapshot_is_read_and_its_workspace_is_found_by_its_hash() {
        let mut home = Home::new();
        home.machine.workdirs = vec!["/other".into(), "/shop".into()];
        let folder =
            ".config/Kiro/User/globalStorage/kiro.kiroagent/26315ce1e9356d671a112ad44afb5efc";
        let entries = [
            json!({"role": "human", "content": "<identity>You are Kiro.</identity>"}),
            json!({"role": "human", "content": "<user-rule>a</user-rule>\nfix it\n<EnvironmentContext>b"}),
            json!({"role": "bot", "content": "Fixed."}),
        ];
        for (name, length) in [("1", 2), ("2", 3), ("3", 1)] {
            let chat = json!({"executionId": "e", "chat": entries[..length]});
            home.write(&format!("{folder}/{name}.chat"), chat.to_string());
        }
        let found = home.read(&Kiro);
        let mut turns = found.turns("e");
        turns.retain(|(role, _)| *role != Role::Injected);
        assert_eq!(turns, [(Role::User, "fix it"), (Role::Assistant, "Fixed.")]);
        assert_eq!(found.session("e").header.cwd.as_deref(), Some("/shop"));
    }
}
