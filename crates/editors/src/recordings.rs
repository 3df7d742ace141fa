//! Editors read from recordings with known figures.

use std::path::PathBuf;

use keepwell_model::{Role, Tokens};
use serde_json::Value;

use crate::support::{file, json};
use crate::testing::Found;
use crate::{Machine, editor};

fn samples(set: &str) -> PathBuf {
    let shared = std::env::var_os("KEEPWELL_SHARED").expect("KEEPWELL_SHARED is set");
    PathBuf::from(shared).join("samples").join(set)
}

fn read(home: PathBuf, id: &str) -> Found {
    let found = Found::on(&Machine::at(home), editor(id).unwrap());
    assert_eq!(found.problems, []);
    for (key, strand) in &found.strands {
        assert_eq!(strand.skipped, [], "{key:?}");
    }
    found
}

fn assert_tokens(found: Tokens, expected: &Value, session: &str) {
    assert_eq!(
        [found.input, found.output, found.cache_read, found.cache_write],
        ["input", "output", "cache_read", "cache_write"].map(|name| json::count(&expected[name])),
        "{session}"
    );
}

#[test]
#[ignore = "needs the shared samples"]
fn public_sessions_have_their_tokens_and_phrases() {
    let expected = file::optional_json(&samples("public").join("expected.json"));
    for id in ["claude-code", "codex", "gemini-cli"] {
        let (found, expected) = (read(samples("public").join(id), id), &expected["editors"][id]);
        let top = |native| found.session(native).header.parent.as_deref().unwrap_or(native);
        let sessions = found.ids().into_iter().filter(|native| top(native) == *native);
        assert_eq!(sessions.count(), expected["sessions"], "{id}");
        for (session, figures) in expected["per_session"].as_object().unwrap() {
            let family = found.ids().into_iter().filter(|native| top(native) == session);
            assert_tokens(
                family.map(|native| found.tokens(native)).sum(),
                &figures["tokens"],
                session,
            );
            assert!(found.session(session).header.cwd.is_some() || id == "gemini-cli", "{session}");
        }
        for search in json::items(&expected["search"]) {
            let turns = found.turns(json::string(&search["session_id"]));
            assert!(
                turns.iter().any(|(_, text)| text.contains(json::string(&search["phrase"]))),
                "{search}"
            );
        }
    }
}

#[test]
#[ignore = "needs the shared samples"]
fn recorded_sessions_have_their_tokens_prompts_and_relations() {
    for (folder, id) in [("claude", "claude-code"), ("codex", "codex"), ("gemini", "gemini-cli")] {
        let home = samples("recorded").join(folder);
        let expected = file::optional_json(&home.join("expected.json"));
        let found = read(home, id);
        assert_eq!(found.ids().len(), json::items(&expected["sessions"]).len(), "{id}");
        for session in json::items(&expected["sessions"]) {
            let native = json::string(&session["id"]);
            assert_tokens(found.tokens(native), &session["tokens_in_store"], native);

            let header = &found.session(native).header;
            let is_fork = session["kind"] == "fork";
            let related = if is_fork { &header.forked_from } else { &header.parent };
            assert_eq!(related.as_deref(), session["parent"].as_str(), "{native}");
            assert_eq!(header.cwd.as_deref(), session["cwd"].as_str(), "{native}");

            let turns = found.turns(native).into_iter();
            let typed: Vec<Value> = turns
                .filter(|(role, _)| *role == Role::User)
                .map(|(_, text)| text.into())
                .collect();
            let prompts = json::items(&session["typed_prompts"]);
            assert!(typed == prompts || is_fork && typed.ends_with(prompts), "{native}: {typed:?}");
        }
        for search in json::items(&expected["search"]) {
            let turns = found.turns(json::string(&search["session"]));
            assert!(
                turns.iter().any(|(_, text)| text.contains(json::string(&search["phrase"]))),
                "{search}"
            );
        }
    }
}

#[test]
#[ignore = "needs the shared samples"]
fn the_smaller_editors_sessions_have_their_tokens_and_phrases() {
    let expected = file::optional_json(&samples("public").join("expected.json"));
    for id in ["amp", "antigravity", "cline", "devin", "droid", "kiro", "pi", "qwen", "roo"] {
        let (found, expected) = (read(samples("public").join(id), id), &expected["editors"][id]);
        assert_eq!(found.ids().len(), expected["sessions"], "{id}");
        for (session, figures) in expected["per_session"].as_object().unwrap() {
            assert_tokens(found.tokens(session), &figures["tokens"], session);
        }
        for search in json::items(&expected["search"]) {
            let mut turns = found.turns(json::string(&search["session_id"]));
            turns.retain(|(role, _)| matches!(role, Role::User | Role::Assistant));
            let phrase = json::string(&search["phrase"]);
            assert!(turns.iter().any(|(_, text)| text.contains(phrase)), "{search}");
        }
    }
}
