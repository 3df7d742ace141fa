//! The plugin in `plugin/`: its skills, and its installation from this repository as a marketplace.

use std::fs;

use serde_json::json;

use crate::memory::Shop;
use crate::rig::Client;
use crate::sandbox::Sandbox;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn every_command_and_flag_that_a_skill_names_exists() {
    let (sandbox, mut commands) = (Sandbox::new(), 0);
    for skill in fs::read_dir(format!("{REPOSITORY}/plugin/skills")).unwrap() {
        let text = fs::read_to_string(skill.unwrap().path().join("SKILL.md")).unwrap();
        for line in text.split('`').filter_map(|code| code.strip_prefix("keepwell ")) {
            let is_command = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
            let command: Vec<_> =
                line.split(' ').take_while(is_command).chain(["--help"]).collect();
            let help = sandbox.run(&command);
            for flag in line.split(' ').filter(|word| word.starts_with("--")) {
                assert!(help.contains(flag), "{line}");
            }
            commands += 1;
        }
    }
    assert!(commands > 10);
}

fn installed(client: &str, verb: &str) -> Shop {
    let shop = Shop::new();
    shop.save(&["Use pnpm, never npm.", "--kind", "convention"]);
    for args in
        [&["plugin", "marketplace", "add", REPOSITORY][..], &["plugin", verb, "keepwell@keepwell"]]
    {
        Client::new(&shop.0, client, "shop").args(args).ask("-");
    }
    assert!(shop.run(&["doctor"]).contains("it has Keepwell's plugin"));
    shop
}

#[test]
#[ignore = "needs the real clients"]
fn claude_code_gets_its_hooks_server_skills_and_pane() {
    let shop = installed("claude", "install");
    let claude = || Client::new(&shop.0, "claude", "shop");
    claude().args(&["plugin", "validate", REPOSITORY]).ask("-");

    let calls = json!([
        {"tools": [{"name": "mcp__plugin_keepwell_keepwell__remember", "input": {"text": "Zeppelins dock at noon."}}]},
        {"tools": [{"name": "Bash", "input": {"command": "keepwell sql 'SELECT count(*) + 4710 FROM memories'"}}]},
        {"text": "done"},
    ]);
    let run = claude().replies(calls).args(&["--allowedTools", "mcp__plugin_keepwell_keepwell"]);
    let conversation = run.ask("/keepwell:sql how many memories are there?");
    for text in ["<keepwell-briefing>", "keepwell sql --schema", "keepwell:catch-up", "4712"] {
        assert!(conversation.model_received(text), "{text}");
    }

    let report = claude().ask("/memory-stats");
    assert!(report.printed.contains("2 memories"), "{}", report.printed);
}

#[test]
#[ignore = "needs the real clients"]
fn codex_gets_its_hooks_server_and_skills() {
    let shop = installed("codex", "add");
    let call = json!({"namespace": "mcp__keepwell", "name": "remember", "input": {"text": "Zeppelins dock at noon."}});
    let conversation = Client::new(&shop.0, "codex", "shop")
        .replies(json!([{"tools": [call]}, {"text": "done"}]))
        .args(&["--dangerously-bypass-hook-trust", "-m", "gpt-5.5"])
        .ask("Hello");
    for text in ["<keepwell-briefing>", "keepwell:catch-up"] {
        assert!(conversation.model_received(text), "{text}");
    }
    assert!(shop.listed().contains(&"Zeppelins dock at noon.".into()));
}
