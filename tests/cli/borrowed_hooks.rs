//! The editors that cannot be run here, sending hooks what their source or documentation says.

use serde_json::{Value, json};

use crate::memory::Shop;

/// What the hook that was wired into `client` prints.
fn run(shop: &Shop, event: &str, client: &str, input: &Value) -> String {
    shop.0.feed(&["hook", event, "--client", client], input.to_string().as_bytes())
}

#[test]
fn vs_code_is_answered_once_though_it_runs_three_clients_hooks() {
    let shop = Shop::new();
    shop.save(&["Use pnpm.", "--kind", "convention"]);
    let filler = "And so it goes on. ".repeat(18);
    for fact in ["repeat", "are signed", "time out", "come unordered", "have versions"] {
        shop.save(&[&format!("Stripe webhooks {fact}. {filler}")]);
    }
    for (event, name, said) in [
        ("session-start", "SessionStart", "Use pnpm."),
        ("prompt", "UserPromptSubmit", "Stripe webhooks"),
    ] {
        let input = json!({
            "timestamp": "2026-12-01T10:00:00.000Z",
            "hook_event_name": name,
            "session_id": "v",
            "cwd": shop.0.home.join("shop"),
            "prompt": "Handle the Stripe webhooks",
        });
        let [first, rest @ ..] =
            ["copilot-cli", "vscode", "claude-code"].map(|wired| run(&shop, event, wired, &input));
        let first: Value = serde_json::from_str(&first).unwrap();
        assert_eq!(first["hookSpecificOutput"]["hookEventName"], name);
        assert!(first["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains(said));
        assert_eq!(rest, ["", ""], "{event}");
    }
    assert!(shop.run(&["context", "--injected"]).contains("vscode:v"));
}

#[test]
fn cursor_is_told_of_a_failure_where_it_listens() {
    let shop = Shop::new();
    shop.save(&["ECONNREFUSED from quokkad means that its tunnel is down."]);
    shop.save(&["Use pnpm, never npm.", "--kind", "convention"]);
    let mut input = json!({
        "conversation_id": "c",
        "workspace_roots": [shop.0.home.join("shop")],
        "hook_event_name": "preToolUse",
        "tool_name": "Shell",
        "tool_input": {"command": "npm test"},
    });
    // It runs Claude Code's hook before a tool too, but takes no text from that.
    assert_eq!(run(&shop, "pre-tool", "claude-code", &input), "");

    input["hook_event_name"] = "postToolUseFailure".into();
    input["error_message"] = "Error: quokkad ECONNREFUSED".into();
    let answer: Value = serde_json::from_str(&run(&shop, "post-tool", "cursor", &input)).unwrap();
    let told = answer["additional_context"].as_str().unwrap();
    assert!(told.contains("tunnel is down") && told.contains("Use pnpm"), "{told}");
}

#[test]
fn a_window_with_no_folder_gets_only_global_memories() {
    let shop = Shop::new();
    shop.0.run(&["remember", "Keep dotfiles tidy.", "--kind", "convention"]);
    shop.save(&["Answer briefly.", "--kind", "preference", "--scope", "global"]);
    let input = json!({"conversation_id": "c", "workspace_roots": []});
    for client in ["cursor", "vscode", "antigravity"] {
        let told = run(&shop, "session-start", client, &input);
        assert!(told.contains("Answer briefly.") && !told.contains("dotfiles"), "{client}: {told}");
    }
}
