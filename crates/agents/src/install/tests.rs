//! Installing and removing, on real files in a throwaway home.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use keepwell_core::{Machine, Os};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::clients::{CLIENTS, client};

const SETTINGS: &str = ".claude/settings.json";
const SKILL: &str = ".agents/skills/keepwell-sql/SKILL.md";
const SKILLS: &[Skill] =
    &[Skill { name: "sql", text: "---\nname: sql\n---\n\nRun `keepwell sql`.\n" }];

struct Home {
    _root: TempDir,
    setup: Setup,
}

impl Home {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut machine = Machine::at(root.path().join("it's home"));
        machine.os = Os::Linux;
        fs::create_dir(&machine.home).unwrap();
        let setup =
            Setup::new(machine, Path::new("/opt/my tools/keepwell"), &root.path().join("kw"));
        Self { _root: root, setup: Setup { skills: SKILLS, ..setup.unwrap() } }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.setup.machine.home.join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn plan(&self, id: &str) -> Plan {
        Plan::install(&[client(id).unwrap()], &self.setup).remove(0)
    }

    fn apply(&self, mut plan: Plan) -> Vec<PathBuf> {
        plan.apply(&self.setup);
        assert!(plan.refused.is_empty(), "{:?}", plan.refused);
        plan.changes.into_iter().filter_map(|change| change.backup).collect()
    }

    fn install(&self, id: &str) -> Vec<PathBuf> {
        self.apply(self.plan(id))
    }

    fn remove(&self, id: &str) {
        self.apply(Plan::remove(&[client(id).unwrap()], &self.setup).remove(0));
    }

    fn state(&self, id: &str) -> State {
        Status::of(client(id).unwrap(), &self.setup).state
    }

    /// Every file and folder, with its text.
    fn tree(&self) -> BTreeMap<PathBuf, Option<String>> {
        let (mut tree, mut pending) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(path) = pending.pop() {
            pending.extend(
                fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()),
            );
            tree.insert(path.clone(), fs::read_to_string(path).ok());
        }
        tree
    }
}

#[test]
fn every_client_is_wired_once_and_leaves_no_trace() {
    for in_project in [false, true] {
        let mut home = Home::new();
        home.write("shop/README.md", "");
        home.setup.project = in_project.then(|| home.path("shop"));
        let before = home.tree();
        for client in CLIENTS {
            assert_eq!(home.state(client.id()), State::Unwired, "{client:?}");
            home.install(client.id());
            assert_eq!(home.state(client.id()), State::Wired, "{client:?}");
        }
        assert_eq!(
            home.tree().keys().skip(1).all(|path| path.starts_with(home.path("shop"))),
            in_project
        );
        CLIENTS.iter().for_each(|client| home.remove(client.id()));
        assert_eq!(home.tree(), before);
    }
}

#[test]
fn removal_restores_any_layout_to_the_byte() {
    let json = [
        "",
        "{}",
        "// nothing yet\n",
        r#"{"model":"opus","hooks":{},"permissions":{"allow":[]}}"#,
        "\u{feff}{\r\n\t// mine\r\n\t\"z\": 1.50, /* why */\r\n\t\"a\": [1,],\r\n}\r\n",
        r#"{"hooks": {"Stop": [{"hooks": [{"command": "other hook stop --client x --home /y"}]}]}}"#,
        "{\n  \"model\": \"opus\" // the big one\n}\n",
    ];
    let toml = [
        "",
        "# mine\r\nmodel = 'x' # why\r\n\r\n[mcp_servers.a]\r\ncommand = 'a'",
        "mcp_servers = { a = { command = 'a' } }\n",
        "[a]\nb = 1\n# last\n",
    ];
    let cases = json.map(|text| ("claude", SETTINGS, text)).into_iter();
    for (id, file, text) in cases.chain(toml.map(|text| ("codex", ".codex/config.toml", text))) {
        let home = Home::new();
        home.write(file, text);
        let backups = home.install(id);
        assert_eq!(fs::read_to_string(&backups[0]).unwrap(), text);
        assert_eq!(home.state(id), State::Wired, "{text}");
        let wired = home.read(file);
        for kept in ["// mine", "/* why */", "1.50", "# why", "other hook", "// the big one"] {
            assert_eq!(wired.contains(kept), text.contains(kept), "{wired}");
        }
        if text.contains('\r') {
            assert_eq!(wired.matches('\n').count(), wired.matches("\r\n").count(), "{wired}");
        }
        home.remove(id);
        assert_eq!(home.read(file), text);
    }
}

#[test]
fn removal_keeps_what_the_user_changed_meanwhile() {
    let mut home = Home::new();
    home.write(SETTINGS, r#"{"model": "opus", "autoMemoryEnabled": true}"#);
    home.install("claude");
    home.setup.replace_own_memory = true;
    home.install("claude");
    let mut settings = home.json(SETTINGS);
    assert_eq!(settings["autoMemoryEnabled"], false);
    settings["model"] = "haiku".into();
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "beep"}));
    home.write(SETTINGS, settings.to_string());
    assert_eq!(home.state("claude"), State::Wired);

    home.setup.replace_own_memory = false;
    home.remove("claude");
    let hooks = json!({"Stop": [{"hooks": [{"command": "beep"}]}]});
    assert_eq!(
        home.json(SETTINGS),
        json!({"model": "haiku", "autoMemoryEnabled": true, "hooks": hooks})
    );
}

#[test]
fn a_moved_binary_takes_the_place_of_the_old_one() {
    let mut home = Home::new();
    home.install("codex");
    let mut hooks = home.json(".codex/hooks.json");
    hooks["hooks"]["Stop"].as_array_mut().unwrap().push(json!({"hooks": [{"command": "beep"}]}));
    home.write(".codex/hooks.json", hooks.to_string());

    home.setup.binary = "/usr/bin/keepwell".into();
    assert_eq!(home.state("codex"), State::Outdated);
    home.install("codex");
    let stop = &home.json(".codex/hooks.json")["hooks"]["Stop"];
    let command = stop[0]["hooks"][0]["command"].as_str().unwrap();
    let words = shlex::split(command.strip_suffix("; exit 0").unwrap()).unwrap();
    assert_eq!(
        words,
        ["/usr/bin/keepwell", "hook", "stop", "--client", "codex", "--home", &home.setup.home]
    );
    assert_eq!(stop.as_array().unwrap()[1..], [json!({"hooks": [{"command": "beep"}]})]);
    assert!(!home.read(".codex/config.toml").contains("my tools"));
}

#[test]
fn a_file_that_cannot_be_understood_is_named_and_left() {
    for (id, file, text, why) in [
        ("claude", SETTINGS, r#"{"a": 1 "b": 2}"#, "does not parse"),
        ("claude", SETTINGS, "[]", "not an object"),
        ("claude", SETTINGS, r#"{"hooks": {"Stop": "beep"}}"#, "`Stop` is not a list"),
        ("codex", ".codex/config.toml", "a = 1\nkey = \"secret", "on line 2"),
        ("opencode", ".config/opencode/plugins/keepwell.js", "mine()", "did not write it"),
    ] {
        let home = Home::new();
        home.write(file, text);
        let plan = home.plan(id);
        let said = plan.refused[0].to_string();
        assert!(said.contains(file) && said.contains(why) && !said.contains("secret"), "{said}");
        assert!(plan.changes.iter().all(|change| change.path != home.path(file)));
    }
}

#[test]
fn a_file_that_changed_after_the_preview_is_not_written() {
    let home = Home::new();
    home.write(SETTINGS, "{}");
    let mut plan = home.plan("claude");
    home.write(SETTINGS, r#"{"model": "opus"}"#);
    plan.apply(&home.setup);
    assert!(plan.refused[0].to_string().contains("changed after the preview"));
    assert_eq!(home.read(SETTINGS), r#"{"model": "opus"}"#);
}

#[cfg(unix)]
#[test]
fn every_claude_folder_is_wired_and_links_and_modes_survive() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let mut home = Home::new();
    let named = home.setup.machine.home.with_file_name("named");
    home.setup.machine = home.setup.machine.clone().with_var("CLAUDE_CONFIG_DIR", &named);
    home.write("dotfiles/claude.json", "{}");
    fs::set_permissions(home.path("dotfiles/claude.json"), PermissionsExt::from_mode(0o640))
        .unwrap();
    home.write(".claude-work/.claude.json", "{}");
    home.write(".claude-mem/settings.json", "{}");
    fs::create_dir(home.path(".claude")).unwrap();
    for folder in [".claude", ".claude-work"] {
        symlink("../dotfiles/claude.json", home.path(folder).join("settings.json")).unwrap();
    }

    home.install("claude");
    assert!(home.path(SETTINGS).is_symlink());
    assert_eq!(fs::metadata(home.path(SETTINGS)).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(home.json(SETTINGS)["hooks"]["Stop"].as_array().unwrap().len(), 1);
    for servers in [".claude.json", ".claude-work/.claude.json", "../named/.claude.json"] {
        assert_eq!(home.json(servers)["mcpServers"]["keepwell"]["args"][0], "mcp");
    }
    assert_eq!(home.read(".claude-mem/settings.json"), "{}");
}

#[test]
fn wiring_one_client_conjures_up_no_other() {
    for client in CLIENTS {
        let home = Home::new();
        home.install(client.id());
        assert_eq!(format!("{:?}", home.setup.found()), format!("[{client:?}]"));
    }
}

#[test]
fn a_server_that_the_user_pointed_at_a_url_is_left_alone() {
    for (id, file, text) in [
        ("codex", ".codex/config.toml", "[mcp_servers.keepwell]\nurl = \"https://example.com\"\n"),
        ("cursor", ".cursor/mcp.json", "{\"mcpServers\": {\"keepwell\": {\"url\": \"x\"}}}\n"),
    ] {
        let home = Home::new();
        home.write(file, text);
        home.install(id);
        assert_eq!((home.read(file), home.state(id)), (text.into(), State::Wired));
        home.remove(id);
        assert_eq!(home.read(file), text);
    }
}

#[test]
fn the_users_further_arguments_and_choices_outlast_another_install() {
    let (home, file) = (Home::new(), ".gemini/settings.json");
    home.install("gemini-cli");
    let mut settings = home.json(file);
    let server = &mut settings["mcpServers"]["keepwell"];
    server["args"].as_array_mut().unwrap().push("--profile=archive".into());
    server["trust"] = false.into();
    home.write(file, format!("{settings:#}\n"));
    assert_eq!(home.state("gemini-cli"), State::Wired);
}

#[test]
fn shared_skills_are_written_once_and_stay_while_a_client_reads_them() {
    let home = Home::new();
    let both = ["codex", "gemini"].map(|id| client(id).unwrap());
    Plan::install(&both, &home.setup).into_iter().for_each(|plan| drop(home.apply(plan)));
    let skill = home.read(SKILL);
    for part in ["name: keepwell-sql\n", "`/opt/my tools/keepwell`", &home.setup.home] {
        assert!(skill.contains(part), "{part}: {skill}");
    }
    assert_eq!(home.state("opencode"), State::Unwired);
    home.remove("codex");
    assert_eq!(home.state("gemini"), State::Wired);
    home.remove("gemini");
    assert!(!home.path(".agents").exists());
}

#[test]
fn a_skill_that_the_user_has_made_their_own_is_left_alone() {
    let home = Home::new();
    home.write(SKILL, "Mine.");
    home.install("codex");
    assert_eq!(home.state("codex"), State::Wired);
    home.remove("codex");
    assert_eq!(home.read(SKILL), "Mine.");
}

/// A text as Notepad and PowerShell save it.
fn as_windows_saves(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{text}");
    [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

#[test]
fn every_file_as_windows_saves_it_is_wired_as_a_clean_one_and_put_back() {
    for client in CLIENTS {
        let home = Home::new();
        fs::create_dir_all(home.path(".codeium/windsurf")).unwrap();
        for file in Status::of(*client, &home.setup).files {
            let clean = match file.extension().and_then(|it| it.to_str()) {
                _ if file.file_stem().is_some_and(|name| name == "keepwell") => continue,
                Some("toml") => "name = 'José'\r\n",
                _ => "{\r\n  \"name\": \"José\"\r\n}\r\n",
            };
            let wire = |content: &[u8]| {
                home.write(file.to_str().unwrap(), content);
                home.install(client.id());
                let wired = fs::read(&file).unwrap();
                home.remove(client.id());
                assert_eq!(fs::read(&file).unwrap(), content, "{file:?}");
                wired
            };
            let wanted = wire(clean.as_bytes());
            for saved in as_windows_saves(clean) {
                assert_eq!(wire(&saved), wanted, "{file:?}");
            }
        }
    }
}

#[test]
fn a_file_in_a_code_page_is_named_and_left() {
    let home = Home::new();
    home.write(SETTINGS, b"{\"name\": \"Jos\xe9\"}");
    assert!(home.plan("claude").refused[0].to_string().contains("not UTF-8; save it as that"));
}

#[test]
fn of_a_repeated_key_the_last_is_wired_since_clients_read_that() {
    let (home, file) = (Home::new(), ".gemini/settings.json");
    let pasted = r#"{"mcpServers": {"a": {}}, "hooks": {}, "mcpServers": {"b": {}}, "hooks": {}}"#;
    home.write(file, pasted);
    home.install("gemini");
    let read = home.json(file);
    assert!(read["mcpServers"]["keepwell"].is_object() && read["hooks"]["AfterAgent"].is_array());
    home.remove("gemini");
    assert_eq!(home.read(file), pasted);
}

#[test]
fn in_droid_the_users_hooks_and_ours_do_not_hide_each_other() {
    let (home, files) = (Home::new(), [".factory/hooks.json", ".factory/settings.json"]);
    let beep = json!([{"hooks": [{"type": "command", "command": "beep"}]}]);
    home.write(files[0], json!({"Stop": beep}).to_string());
    home.write(files[1], json!({"hooks": {"SessionStart": beep}}).to_string());
    let before = home.tree();
    home.install("droid");
    let (top, settings) = (home.json(files[0]), home.json(files[1]));
    let count = |list: &Value| list.as_array().map_or(0, Vec::len);
    assert_eq!([count(&top["Stop"]), count(&settings["hooks"]["Stop"])], [2, 0]);
    assert_eq!([count(&top["SessionStart"]), count(&settings["hooks"]["SessionStart"])], [0, 2]);
    home.remove("droid");
    assert_eq!(home.tree(), before);
}

#[test]
fn the_clients_that_were_never_run_get_the_shapes_that_their_makers_document() {
    let home = Home::new();
    fs::create_dir_all(home.path(".codeium/windsurf")).unwrap();
    for (id, file, command) in [
        ("cursor", ".cursor/hooks.json", "/hooks/postToolUseFailure/0/command"),
        ("vscode", ".copilot/hooks/keepwell-vscode.json", "/hooks/UserPromptSubmit/0/command"),
        ("antigravity", ".gemini/config/hooks.json", "/keepwell/PreInvocation/0/command"),
        ("antigravity", ".gemini/config/mcp_config.json", "/mcpServers/keepwell/command"),
        ("devin", ".config/devin/config.json", "/hooks/SessionStart/0/hooks/0/command"),
        ("devin", ".config/devin/mcp_config.json", "/mcpServers/keepwell/command"),
        (
            "devin",
            ".codeium/windsurf/hooks.json",
            "/hooks/post_cascade_response_with_transcript/0/command",
        ),
        ("kiro", ".kiro/hooks/keepwell.json", "/hooks/0/action/command"),
        ("kiro", ".kiro/settings/mcp.json", "/mcpServers/keepwell/command"),
        ("zed", ".config/zed/settings.json", "/context_servers/keepwell/command"),
    ] {
        home.install(id);
        let found = home.json(file).pointer(command).map(Value::to_string).unwrap_or_default();
        assert!(found.contains("/opt/my tools/keepwell"), "{file}");
    }
}

#[test]
fn on_windows_each_hook_is_in_the_language_of_the_shell_that_runs_it() {
    let mut home = Home::new();
    home.setup.machine.os = Os::Windows;
    let handler = |home: &Home, id, file| {
        home.install(id);
        home.json(file)["hooks"]["Stop"][0]["hooks"][0].take()
    };
    let begins = |handler: &Value, start| handler["command"].as_str().unwrap().starts_with(start);
    let qwen = handler(&home, "qwen", ".qwen/settings.json");
    assert!(begins(&qwen, "& '/opt") && qwen["shell"] == "powershell", "{qwen}");
    assert!(begins(&handler(&home, "droid", ".factory/settings.json"), "powershell "));
    assert!(begins(&handler(&home, "claude", SETTINGS), "& '/opt"));
    home.setup.machine = home.setup.machine.clone().with_var("CLAUDE_CODE_GIT_BASH_PATH", "bash");
    assert!(begins(&handler(&home, "claude", SETTINGS), "'/opt"));
}
