//! `init` and `clients`: wiring Keepwell in, and taking it out.

use std::fs;
use std::process::Output;

use serde_json::Value;

use crate::history::prompt;
use crate::sandbox::{Sandbox, succeeds};

const SETTINGS: &str = ".claude/settings.json";
const MINE: &str = "{\n  // mine\n  \"model\": \"opus\"\n}\n";

/// Runs Keepwell where no client can be found on the `PATH`.
fn run(sandbox: &Sandbox, args: &[&str]) -> Output {
    sandbox.command("", args).env("PATH", "").output().unwrap()
}

fn printed(sandbox: &Sandbox, args: &[&str]) -> String {
    succeeds(sandbox.command("", args).env("PATH", ""))
}

fn settings(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.home.join(SETTINGS)).unwrap()
}

impl Sandbox {
    /// Wires clients to `bin/keepwell`, a link on the `PATH` that a test can break, and gives that.
    #[cfg(unix)]
    pub(crate) fn wire_through_link(
        &self,
        clients: &[impl AsRef<std::ffi::OsStr>],
    ) -> std::path::PathBuf {
        let (folder, link) = (self.home.join("bin"), self.home.join("bin/keepwell"));
        fs::create_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_keepwell"), &link).unwrap();
        let mut install = self.command("", &["clients", "install", "--yes"]);
        succeeds(install.args(clients).env("PATH", folder));
        link
    }
}

fn with_claude() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, MINE);
    sandbox.transcript("old", prompt("/shop", "the zeppelin plan"));
    sandbox
}

#[test]
fn a_dry_run_writes_nothing_and_without_yes_it_only_archives() {
    let sandbox = with_claude();
    assert!(printed(&sandbox, &["init", "--dry-run", "--yes"]).contains(SETTINGS));
    assert!(!sandbox.home.join(".keepwell").exists());

    let plan = printed(&sandbox, &["init"]);
    assert!(plan.contains("would change") && !plan.contains("downloading"), "{plan}");
    assert_eq!(sandbox.turns("claude-code:old"), ["the zeppelin plan"]);
    assert!(!run(&sandbox, &["clients", "install"]).status.success());
    assert_eq!(settings(&sandbox), MINE);
}

#[test]
fn it_wires_what_it_finds_once_and_removal_undoes_that() {
    let sandbox = with_claude();
    let init = || -> Value {
        serde_json::from_str(&printed(&sandbox, &["init", "--yes", "--no-models", "--json"]))
            .unwrap()
    };
    let first = init();
    assert_eq!(first["clients"].as_array().unwrap().len(), 1);
    let backup = first["clients"][0]["changes"][0]["backup"].as_str().unwrap();
    assert_eq!(fs::read_to_string(backup).unwrap(), MINE);
    let wired = settings(&sandbox);
    assert!(
        wired.contains(env!("CARGO_BIN_EXE_keepwell")) && !wired.contains("autoMemory"),
        "{wired}"
    );
    assert_eq!(init()["applied"], false);
    assert!(printed(&sandbox, &["doctor"]).contains("lead here"));
    assert!(printed(&sandbox, &["doctor", "--home", "other"]).contains("another binary or home"));

    printed(&sandbox, &["clients", "remove", "--yes"]);
    assert_eq!(settings(&sandbox), MINE);
    assert!(!sandbox.home.join(".claude.json").exists());
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix programs")]
fn a_wired_command_runs_in_a_shell_and_is_bound_to_its_home() {
    let sandbox = Sandbox::new();
    let home = ["--home", "it's my $HOME"];
    sandbox.run(&[&["remember", "Use pnpm.", "--scope", "global"][..], &home].concat());
    let said = sandbox.run(&[&["clients", "install", "codex", "--yes"][..], &home].concat());
    assert!(said.contains("trust the hooks"), "{said}");
    let hooks: Value =
        serde_json::from_slice(&fs::read(sandbox.home.join(".codex/hooks.json")).unwrap()).unwrap();
    let command = hooks["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap();
    let script = format!(r#"echo '{{"prompt": "pnpm?"}}' | {command}"#);
    assert!(succeeds(sandbox.program("sh", "").args(["-c", &script])).contains("Use pnpm."));
}

/// Every string within `value` that runs a hook.
fn hook_commands(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) if text.contains(" hook ") => vec![text],
        Value::Array(items) => items.iter().flat_map(hook_commands).collect(),
        Value::Object(fields) => fields.values().flat_map(hook_commands).collect(),
        _ => Vec::new(),
    }
}

#[cfg(unix)]
#[test]
fn every_wired_command_exits_with_0_whatever_happens_to_the_binary() {
    let (sandbox, mut commands) = (Sandbox::new(), Vec::new());
    let statuses = sandbox.json(&["clients", "list"])["results"].take();
    let link = sandbox.wire_through_link(&crate::history::strings(&statuses, "id"));
    for status in statuses.as_array().unwrap() {
        for file in status["files"].as_array().unwrap() {
            let settings = fs::read(file.as_str().unwrap()).unwrap();
            let settings = serde_json::from_slice(&settings).unwrap_or_default();
            commands.extend(hook_commands(&settings).into_iter().map(str::to_owned));
        }
    }
    assert!(commands.len() > 50, "{commands:?}");
    let run_all = || {
        for command in &commands {
            assert_eq!(succeeds(sandbox.program("sh", "").args(["-c", command])), "", "{command}");
        }
    };
    fs::remove_file(&link).unwrap();
    run_all();
    for body in ["exit 2", "kill -KILL $$", "(unfinished"] {
        sandbox.script("keepwell", body);
        run_all();
    }
}

#[test]
fn every_skill_of_the_plugin_is_installed_and_taken_away() {
    let sandbox = with_claude();
    sandbox.write(".codex/config.toml", "");
    printed(&sandbox, &["init", "--yes", "--no-models"]);
    for skill in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/plugin/skills")).unwrap() {
        let name = format!("keepwell-{}", skill.unwrap().file_name().display());
        for folder in [".claude/skills", ".agents/skills"] {
            let text = fs::read_to_string(sandbox.home.join(folder).join(&name).join("SKILL.md"));
            assert_eq!(text.unwrap().lines().nth(1).unwrap(), format!("name: {name}"));
        }
    }
    printed(&sandbox, &["clients", "remove", "--yes"]);
    assert!(
        !sandbox.home.join(".agents").exists() && !sandbox.home.join(".claude/skills").exists()
    );
}

#[test]
fn a_broken_file_is_named_and_the_other_clients_are_wired() {
    let sandbox = Sandbox::new();
    sandbox.write(SETTINGS, "{oops");
    sandbox.write(".gemini/settings.json", "{}");
    let output = run(&sandbox, &["init", "--yes", "--no-models"]);
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("settings.json was left as it is"));
    assert_eq!(settings(&sandbox), "{oops");
    assert_eq!(sandbox.json(&["clients", "list"])["results"][2]["state"], "wired");
}

#[test]
fn one_project_is_wired_at_its_top() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", None);
    sandbox.write("shop/src/a.rs", "");
    sandbox.run_in("shop/src", &["clients", "install", "claude", "--project", ".", "--yes"]);
    assert!(shop.join(".mcp.json").exists() && !sandbox.home.join(".claude").exists());
}

#[test]
fn other_clients_get_a_snippet_and_agents_a_prompt() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json(&["clients", "snippet"])["mcpServers"]["keepwell"]["args"][0], "mcp");
    assert!(sandbox.run(&["prompt"]).contains("`recall`"));
    assert!(sandbox.run(&["prompt", "--install"]).contains("init --yes --home"));
    assert!(sandbox.error(&["init", "--client", "emacs"]).contains("one of claude-code, codex"));
}

#[test]
fn yes_never_imports_captures_or_switches_off_a_memory_but_their_flags_do() {
    let sandbox = with_claude();
    sandbox.write(
        ".claude/projects/-shop/memory/tabs.md",
        "---\nname: tabs\ntype: user\n---\nIndent with tabs.\n",
    );
    let state = || {
        let memories = sandbox.json(&["memory", "list", "--all-projects"])["meta"]["total"] != 0;
        let capture = sandbox.json(&["capture", "status"])["enabled"] == true;
        [memories, capture, settings(&sandbox).contains("\"autoMemoryEnabled\": false")]
    };
    let init = |flags: &[&str]| run(&sandbox, &[&["init", "--yes", "--no-models"], flags].concat());

    assert!(
        String::from_utf8_lossy(&init(&[]).stderr).contains("can bring in Claude Code's memory")
    );
    assert!(!init(&["--disable-claude-memory"]).status.success());
    init(&["--dry-run", "--import", "--capture", "--disable-claude-memory"]);
    assert_eq!(state(), [false; 3]);
    init(&["--import"]);
    assert_eq!(state(), [true, false, false]);
    init(&["--import", "--capture", "--disable-claude-memory"]);
    assert_eq!(state(), [true; 3]);
    printed(&sandbox, &["clients", "remove", "--yes"]);
    assert_eq!(settings(&sandbox), MINE);
}

#[test]
fn doctor_calls_what_is_wired_and_knows_what_a_client_will_not_run() {
    let sandbox = with_claude();
    printed(&sandbox, &["clients", "install", "claude", "--yes"]);
    let doctor = || printed(&sandbox, &["doctor"]);
    let said = doctor();
    assert!(said.contains("its hook answered") && said.contains("listed 7 tools"), "{said}");
    assert!(!sandbox.home.join(".keepwell/worker.lock").exists(), "a probe starts no work");

    let wired = settings(&sandbox);
    for (setting, warning) in [
        (r#""disableAllHooks": true"#, "does not run its hooks"),
        (r#""enabledPlugins": {"keepwell@keepwell": true}"#, "listed twice"),
    ] {
        sandbox.write(SETTINGS, wired.replace(r#""model": "opus""#, setting));
        assert!(doctor().contains(warning), "{setting}");
    }
}
