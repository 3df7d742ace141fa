//! Keepwell inside the real clients, each wired by `init --yes` and run against a scripted model.

use std::fs;

use serde_json::{Value, json};

use crate::memory::Shop;
use crate::rig::{Client, Conversation};

const RULE: &str = "Use pnpm, never npm.";

/// Too long for a briefing to give whole, so that its end can only come by recall.
fn buried(start: &str, end: &str) -> String {
    format!("{start} {}{end}", "And so it goes on. ".repeat(18))
}

/// Settings of the user's own, in a file that Keepwell edits.
fn own_settings(client: &str) -> (&'static str, &'static str) {
    match client {
        "claude" => (".claude/settings.json", "{\n    \"cleanupPeriodDays\": 90\n}\n"),
        "codex" => (".codex/hooks.json", "\u{feff}{ \"hooks\": {} }\r\n"),
        "gemini" => (".gemini/settings.json", "{\n\t// Mine.\n\t\"ui\": {\"hideTips\": true}\n}"),
        "opencode" => (
            ".config/opencode/opencode.json",
            "{\"$schema\": \"https://opencode.ai/config.json\", \"share\": \"disabled\"}",
        ),
        "cline" => (".cline/data/settings/cline_mcp_settings.json", "{\"mcpServers\": {}}\n"),
        "qwen" => (".qwen/settings.json", "{\"$version\": 4, \"ui\": {\"hideTips\": true}}\n"),
        "droid" => (".factory/hooks.json", "{\"Stop\": []}\n"),
        "pi" => (".pi/agent/mcp.json", "{\"mcpServers\": {}}\n"),
        _ => (".copilot/mcp-config.json", "{\"mcpServers\": {}}\n"),
    }
}

fn wired(clients: &[&str]) -> Shop {
    let shop = Shop::new();
    for client in clients {
        let (file, settings) = own_settings(client);
        shop.0.write(file, settings);
        shop.run(&["init", "--yes", "--no-models", "--client", client]);
    }
    shop
}

fn ask(shop: &Shop, client: &str, prompt: &str, calls: &[Value]) -> Conversation {
    let args: &[&str] = match client {
        "codex" => {
            &["--dangerously-bypass-hook-trust", "-m", "gpt-5.5", "-s", "danger-full-access"]
        }
        "gemini" => &["--skip-trust", "--allowed-tools", "run_shell_command"],
        "copilot" => &["--allow-tool", "keepwell", "--allow-tool", "shell"],
        "claude" => &["--allowedTools", "Bash"],
        "qwen" => &["--yolo"],
        "droid" => &["--auto", "high"],
        _ => &[],
    };
    let replies =
        calls.iter().map(|call| json!({"tools": [call]})).chain([json!({"text": "done"})]);
    let run = Client::new(&shop.0, client, "shop").replies(replies.collect()).args(args);
    run.options(&["--timeout", "240", "--linger", "60"]).ask(prompt)
}

/// A call of one of Keepwell's tools, as the client's model names it.
fn tool(client: &str, name: &str, input: Value) -> Value {
    match client {
        "cline" => json!({"name": format!("keepwell__{name}"), "input": input}),
        "droid" => json!({"name": format!("keepwell___{name}"), "input": input}),
        "claude" | "qwen" | "pi" => {
            json!({"name": format!("mcp__keepwell__{name}"), "input": input})
        }
        "codex" => json!({"namespace": "mcp__keepwell", "name": name, "input": input}),
        "gemini" => json!({"name": format!("mcp_keepwell_{name}"), "input": input}),
        "opencode" => json!({"name": format!("keepwell_{name}"), "input": input}),
        _ => json!({"name": format!("keepwell-{name}"), "input": input}),
    }
}

fn shell(client: &str, command: &str) -> Value {
    match client {
        "claude" => json!({"name": "Bash", "input": {"command": command}}),
        "codex" => json!({"name": "exec_command", "input": {"cmd": command}}),
        "cline" => json!({"name": "run_commands", "input": {"commands": [command]}}),
        "droid" => {
            let input = json!({"command": command, "summary": "a step", "riskLevel": "low", "riskLevelReason": "a test"});
            json!({"name": "Execute", "input": input})
        }
        "gemini" | "qwen" => json!({"name": "run_shell_command", "input": {"command": command}}),
        _ => json!({"name": "bash", "input": {"command": command, "description": "a step"}}),
    }
}

/// The client is briefed once, gets the skills and recall with its prompt and its command, calls
/// `recall` and `remember`, and is archived. Removal then leaves its settings as they were.
fn lives_with_keepwell(client: &str) {
    let shop = wired(&[client]);
    if client == "copilot" {
        // Copilot CLI runs these hooks too.
        shop.run(&["clients", "install", "vscode", "--yes"]);
    }
    shop.save(&[RULE, "--kind", "convention"]);
    shop.save(&[&buried("Stripe webhooks repeat.", "Dedupe by event id.")]);
    shop.save(&[&buried("Money matters.", "Ledgers count in farthings.")]);

    let calls = [
        tool(client, "recall", json!({"query": "ledgers count"})),
        tool(client, "remember", json!({"text": "The zeppelin docks at noon."})),
        shell(client, "npm config fix || true"),
    ];
    let conversation = ask(&shop, client, "Handle the quokka Stripe webhooks", &calls);
    // `droid exec` runs no hook for a prompt.
    let with_prompt = (client != "droid").then_some("Dedupe by event id.");
    let texts = [RULE, "keepwell-catch-up", "Recalled for this action", "farthings"];
    for text in texts.into_iter().chain(with_prompt) {
        assert!(conversation.model_received(text), "{client} was not given {text:?}");
    }
    let briefings = |request: &Value| request.to_string().matches("/keepwell-briefing").count();
    assert_eq!(conversation.requests.iter().map(briefings).max(), Some(1));
    assert!(!conversation.errors.contains("hook timeout"), "{}", conversation.errors);
    assert!(shop.listed().contains(&"The zeppelin docks at noon.".into()));
    let sessions = |query| {
        shop.json(&["search", "--only", "sessions", "--role", "user", query])["results"].clone()
    };
    assert_eq!(sessions("quokka").as_array().unwrap().len(), 1);
    assert_eq!(
        sessions("pnpm dedupe keepwell"),
        json!([]),
        "injected text was taken for the user's"
    );
    let copies = shop.json(&["search", "--only", "sessions", "farthings"]);
    assert_eq!(copies["results"], json!([]), "a memory was archived with the session");
    assert!(!shop.run(&["doctor"]).contains("last failed"));

    let (file, settings) = own_settings(client);
    let read = || fs::read_to_string(shop.0.home.join(file)).unwrap();
    assert_ne!(read(), settings);
    shop.run(&["clients", "remove", "--yes"]);
    assert_eq!(read(), settings);
    for status in shop.json(&["clients", "list"])["results"].as_array().unwrap() {
        for file in status["files"].as_array().unwrap() {
            let text = fs::read_to_string(file.as_str().unwrap()).unwrap_or_default();
            assert!(!text.contains(env!("CARGO_BIN_EXE_keepwell")), "{file}: {text}");
        }
    }
}

/// The client takes a prompt, runs a command and ends its turn, though the binary is gone or
/// something else has its place.
#[cfg(unix)]
fn outlives_keepwell(client: &str, impostor: Option<&str>) {
    let shop = Shop::new();
    fs::remove_file(shop.0.wire_through_link(&[client])).unwrap();
    if let Some(body) = impostor {
        shop.0.script("keepwell", body);
    }
    // Qwen Code sometimes loses what a quick command prints, so this one leaves a trace instead.
    let conversation = ask(&shop, client, "Count the quokkas", &[shell(client, "mkdir counted")]);
    assert!(conversation.model_received("Count the quokkas"), "{client} was not given the prompt");
    assert!(shop.0.home.join("shop/counted").is_dir(), "{client} did not run the command");
    assert!(conversation.printed.contains("done"), "{}", conversation.printed);
}

macro_rules! each_client {
    ($($client:ident),+) => {$(
        mod $client {
            #[test]
            #[ignore = "needs the real clients"]
            fn lives_with_keepwell() {
                super::lives_with_keepwell(stringify!($client));
            }

            #[cfg(unix)]
            #[test]
            #[ignore = "needs the real clients"]
            fn goes_on_when_the_binary_is_gone() {
                super::outlives_keepwell(stringify!($client), None);
            }
        }
    )+};
}

each_client!(claude, codex, gemini, opencode, copilot, cline, qwen, droid, pi);

#[cfg(unix)]
#[test]
#[ignore = "needs the real clients"]
fn a_program_in_its_place_cannot_give_the_order_to_block() {
    for client in ["claude", "codex"] {
        outlives_keepwell(client, Some("echo 'no such command' >&2; exit 2"));
    }
}

#[test]
#[ignore = "needs the real clients"]
fn what_is_learned_in_codex_reaches_claude_code() {
    let shop = wired(&["codex", "claude"]);
    let note = "Refunds go through the ledger service.";
    let calls = [
        tool("codex", "remember", json!({"text": note})),
        shell("codex", "rmdir build/stale-cache"),
        shell("codex", "install -d build/stale-cache"),
        shell("codex", "rmdir build/stale-cache"),
    ];
    ask(&shop, "codex", "Look into refunds", &calls);
    let conversation = ask(&shop, "claude", "Hello", &[shell("claude", "rmdir build/stale-cache")]);
    assert!(conversation.model_received(note));
    assert!(
        conversation.model_received("It passed after the agent ran `install -d build/stale-cache`")
    );
}

#[test]
#[ignore = "needs the real clients"]
fn a_correction_typed_in_codex_reaches_claude_code_and_its_subagent() {
    let shop = wired(&["codex", "claude"]);
    let correction = "Never run quokkactl purge here, it empties the shared cache.";
    ask(&shop, "codex", &format!("Tidy the build folder. {correction}"), &[]);
    let task = json!({"description": "Look", "prompt": "Count the wombats", "subagent_type": "general-purpose"});
    let conversation = ask(&shop, "claude", "Hello", &[json!({"name": "Agent", "input": task})]);
    let told = format!("The user said: {correction}");
    let (parents, subagents): (Vec<_>, Vec<_>) = conversation
        .requests
        .iter()
        .map(Value::to_string)
        .partition(|request| request.contains("Hello"));
    assert!(parents.iter().any(|request| request.contains(&told)));
    assert!(subagents.iter().any(|it| it.contains("Count the wombats") && it.contains(&told)));
}
