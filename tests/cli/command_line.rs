//! The command line as a person meets it: help, pickers, paging, colour, completion and `init`.

use std::fs::{self, File};
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::sandbox::{Sandbox, succeeds};
use crate::transcript::Transcript;
use crate::tty::Tty;

/// A repository with two sessions, and a stand-in for Claude Code.
fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", Some("https://example.com/acme/shop.git"));
    Transcript::new("retry", &shop, 2)
        .prompt("Why was the card\tcharged twice?")
        .answer("The retry had no idempotency key.")
        .write(&sandbox);
    let log: Vec<_> = (1..=60).map(|step| format!("Step {step} was slow.")).collect();
    Transcript::new("build", &shop, 3)
        .prompt("The build of the card reader drags.")
        .answer(&log.join("\n"))
        .ingest(&sandbox);
    sandbox
}

fn on_terminal<'a>(sandbox: &'a Sandbox, args: &[&str], variables: &[(&str, &str)]) -> Tty<'a> {
    let mut command = sandbox.command("shop", args);
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", sandbox.home.display()));
    Tty::run(sandbox, command.envs(variables.iter().copied()))
}

#[test]
fn help_fits_one_screen_and_names_only_commands_that_exist() {
    let sandbox = Sandbox::new();
    let (help, all) = (sandbox.run(&["--help"]), sandbox.run(&["help", "--all"]));
    assert!(help.lines().count() < 24 && help.lines().all(|line| line.len() <= 80), "{help}");
    let named: Vec<_> =
        help.lines().filter_map(|it| it.strip_prefix("  ")?.split(' ').next()).collect();
    assert_eq!(named.len(), 12);
    for name in named.into_iter().chain(["backup"]) {
        assert!(all.contains(&format!("\n  {name} ")), "{name}");
    }
    assert!(sandbox.run(&["help", "backup"]).contains("Usage: keepwell"));
}

#[test]
fn a_line_that_does_not_parse_is_an_error_in_json_too() {
    let sandbox = Sandbox::new();
    for (args, cause) in [
        (&["search", "x", "-n", "abc", "--json"][..], "invalid value 'abc' for '--limit <N>'"),
        (&["--json", "bogus"], "unrecognized subcommand 'bogus'"),
        (&["forget", "--json"], "the following required arguments were not provided: <ID>"),
    ] {
        let output = sandbox.command("", args).output().unwrap();
        let said: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (output.status.code(), said["error"]["code"].as_str()),
            (Some(2), Some("bad_usage"))
        );
        assert!(said["error"]["message"].as_str().unwrap().starts_with(cause), "{said}");
    }
}

#[test]
fn tsv_has_one_line_for_each_result_with_an_id_that_show_takes() {
    let sandbox = shop();
    sandbox.run_in("shop", &["remember", "The card form\nis\tin checkout.js"]);
    let lists: [(&[&str], usize); 4] = [
        (&["search", "card"], 3),
        (&["sessions"], 2),
        (&["memory", "list"], 1),
        (&["search", "yak"], 0),
    ];
    for (list, results) in lists {
        let lines = sandbox.run_in("shop", &[list, &["--format", "tsv"]].concat());
        assert_eq!(lines.lines().count(), results, "{lines}");
        for line in lines.lines() {
            let fields: Vec<_> = line.split('\t').collect();
            assert_eq!(fields.len(), 5, "{line}");
            sandbox.run(&["show", fields[0]]);
        }
    }
}

#[test]
#[ignore = "needs tmux"]
fn search_previews_its_results_and_enter_opens_one() {
    let sandbox = shop();
    let tty = on_terminal(&sandbox, &["search", "card"], &[]);
    tty.until(|screen| screen.contains("charged twice") && screen.contains("reader drags"));
    tty.press(&["'twice"]).until(|it| it.contains("idempotency") && !it.contains("reader drags"));
    let screen = tty.press(&["Enter"]).shows("[exit 0]");
    assert!(screen.contains("claude-code:retry\n") && screen.contains("#2 assistant"), "{screen}");

    let tty = on_terminal(&sandbox, &["search"], &[]);
    tty.shows("Step 1 was slow.");
    assert!(!tty.press(&["C-c"]).shows("[exit 0]").contains("Step"));
}

#[test]
#[ignore = "needs tmux"]
fn resume_previews_sessions_and_enter_starts_the_editor() {
    let sandbox = shop();
    sandbox.script("claude", r#"echo "started in ${PWD##*/} with $*""#);
    let tty = on_terminal(&sandbox, &["resume"], &[]);
    tty.shows("Step 1 was slow.");
    tty.press(&["Down"]).shows("no idempotency key");
    tty.press(&["Enter"]).shows("started in shop with --resume retry");
}

#[test]
#[ignore = "needs tmux"]
fn the_session_that_has_what_is_typed_goes_before_one_that_has_its_letters() {
    let sandbox = shop();
    sandbox.script("claude", r#"echo "started with $*""#);
    let tty = on_terminal(&sandbox, &["resume"], &[]);
    tty.shows("Step 1 was slow.");
    tty.press(&["charg"]).shows("no idempotency key");
    tty.press(&["Enter"]).shows("started with --resume retry");
}

#[test]
#[ignore = "needs tmux and less"]
fn only_long_output_is_paged_and_only_for_a_person() {
    let sandbox = shop();
    let tty = on_terminal(&sandbox, &["show", "build"], &[]);
    assert!(!tty.shows("Step 1 was").contains("Step 60"));
    tty.press(&["G"]).shows("Step 60");
    tty.press(&["q"]).shows("[exit 0]");

    let pager = ("PAGER", "sed s/^/paged:/");
    for (session, variables, is_paged) in [
        ("build", &[pager][..], true),
        ("retry", &[pager], false),
        ("build", &[pager, ("GEMINI_CLI", "1")], false),
        ("build", &[("PAGER", "no-such-pager")], false),
    ] {
        let screen = on_terminal(&sandbox, &["show", session], variables).shows("[exit 0]");
        assert_eq!(screen.contains("paged:"), is_paged, "{screen}");
        assert!(screen.contains("Step 60") || screen.contains("idempotency"), "{screen}");
    }
    on_terminal(&sandbox, &["search", "card"], &[("GEMINI_CLI", "1")]).shows("[exit 0]");
}

#[test]
#[ignore = "needs tmux"]
fn matches_are_coloured_unless_no_color_is_set() {
    let sandbox = shop();
    let colour = regex::Regex::new(r"\x1b\[([0-9]+;)*([349][0-8]|10[0-7])[;m]").unwrap();
    let coloured_match = regex::Regex::new(r"(33|38;5;3)m(\x1b\[[0-9;]*m)*idempotency").unwrap();
    for (flags, awaited) in [(&["--format", "text"][..], "[exit 0]"), (&[], "#2 assistant")] {
        let screen = |variables| {
            let tty =
                on_terminal(&sandbox, &[&["search", "idempotency"], flags].concat(), variables);
            tty.shows(awaited);
            tty.styled()
        };
        let (usual, plain) = (screen(&[]), screen(&[("NO_COLOR", "1")]));
        assert!(coloured_match.is_match(&usual), "{usual:?}");
        assert!(!colour.is_match(&plain), "{plain:?}");
    }
}

#[test]
#[ignore = "needs tmux"]
fn bash_completes_ids_and_projects() {
    let sandbox = shop();
    let memory =
        sandbox.json_in("shop", &["remember", "Use pnpm"])["id"].as_str().unwrap()[..10].to_owned();
    sandbox.script("keepwell", &format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_keepwell")));
    let start = "PATH=~/bin:$PATH; PS1='ready> '; source <(keepwell completions bash)";
    let mut bash = sandbox.program("bash", "");
    let tty = Tty::run(&sandbox, bash.arg("--rcfile").arg(sandbox.write("start.bash", start)));
    tty.shows("ready>");
    for (typed, completed) in [
        ("keepwell rememb", "remember"),
        ("keepwell resume ret", "retry"),
        ("keepwell show claude-code:b", "claude-code:build"),
        ("keepwell resume --in gem", "gemini-cli"),
        ("keepwell stats --project sh", "shop"),
        (&format!("keepwell memory pin {}", &memory[..3]), &memory),
    ] {
        let line = format!("> {} {completed}", typed.rsplit_once(' ').unwrap().0);
        tty.press(&["C-u", typed, "Tab"]).shows(&line);
    }
    tty.press(&["C-u", "keepwell stats --project=sh", "Tab"]).shows("--project=shop");
}

#[test]
fn completing_makes_no_store() {
    let sandbox = Sandbox::new();
    let mut ask = sandbox.command("", &["--", "keepwell", "show", ""]);
    assert!(succeeds(ask.env("_KEEPWELL_COMPLETE", "fish")).contains("--full"));
    assert!(!sandbox.home.join(".keepwell").exists());
}

/// Three sessions with one correction, of which the first has not changed for 28 days.
fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", None);
    for (day, task) in (1..).zip(["the login form", "the invoice mailer", "the warehouse export"]) {
        Transcript::new(&format!("s{day}"), &shop, day)
            .prompt(&format!("Repair {task}."))
            .answer("I installed its packages with npm.")
            .prompt("No, never use npm here, always use pnpm.")
            .answer("Switched to pnpm.")
            .write(&sandbox);
    }
    let files = walkdir::WalkDir::new(sandbox.home.join(".claude")).into_iter().flatten();
    let oldest = files.into_iter().find(|file| file.file_name() == "s1.jsonl").unwrap();
    let then = SystemTime::now() - Duration::from_secs(28 * 86_400);
    File::options().append(true).open(oldest.path()).unwrap().set_modified(then).unwrap();
    sandbox
}

#[test]
fn init_ends_with_facts_of_the_history_and_a_search_that_finds_something() {
    let sandbox = history();
    let printed = sandbox.run(&["init"]);
    for fact in [
        "3 sessions, subagents aside, back to 2026-03-01",
        "Claude Code is due to delete 1 session within a week",
        "in 3 sessions: No, never use npm here",
    ] {
        assert!(printed.contains(fact), "{printed}");
    }
    let search = printed.lines().last().unwrap().strip_prefix("Try: keepwell ").unwrap();
    assert_eq!(
        sandbox.json(&Vec::from_iter(search.split(' ')))["results"][0]["id"],
        "claude-code:s3"
    );

    sandbox.write(".claude/settings.json", r#"{"cleanupPeriodDays": 365}"#);
    assert!(!sandbox.run(&["init"]).contains("due to delete"));
}

#[test]
#[ignore = "needs tmux"]
fn enter_through_init_wires_and_imports_but_leaves_the_rest_off() {
    let sandbox = history();
    sandbox.script("claude", r#"echo '{"loggedIn": true}'"#);
    // `init` asks Ollama for its models. This one hangs up.
    let ollama = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = ollama.local_addr().unwrap().to_string();
    thread::spawn(move || ollama.incoming().for_each(drop));
    let variables = [("OLLAMA_HOST", &*address)];
    let folder = sandbox.home.join("shop").to_string_lossy().replace(['/', '.', '_'], "-");
    sandbox.write(format!(".claude/projects/{folder}/memory/money.md"), "Money is kept in cents.");
    let tty = on_terminal(&sandbox, &["init", "--no-models"], &variables);
    for question in ["Import these? [Y/n]", "files stay. [y/N]", "first. [Y/n]", "leave it off:"] {
        tty.shows(question);
        tty.press(&["Enter"]);
    }
    assert!(tty.shows("[exit 0]").contains("Capture by a language model is off"));
    let settings = fs::read_to_string(sandbox.home.join(".claude/settings.json")).unwrap();
    assert!(settings.contains("session-start") && !settings.contains("autoMemoryEnabled"));
    assert!(sandbox.run_in("shop", &["memory", "list"]).contains("cents"));

    let tty = on_terminal(&sandbox, &["init"], &variables);
    tty.shows("leave it off:");
    tty.press(&["Enter"]).shows("find conflicts? [Y/n]");
    assert!(!tty.press(&["n", "Enter"]).shows("[exit 0]").contains("downloading"));
}
