//! `keepwell blame` of lines, commits and pull requests.

use std::path::Path;
use std::{fs, io};

use regex::Regex;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::formats::place;
use crate::history::strings;
use crate::mcp::Server;
use crate::sandbox::{Sandbox, needs, succeeds};
use crate::sync::{File, joined, machine};
use crate::transcript::Transcript;

const PERSONS: &str = "def total(cart):\n    return sum(item.price for item in cart)\n";
const AGENTS: &str =
    "def charge(card, amount):\n    gateway.charge(card, amount, key=idempotency_key())\n";
const URL: &str = "https://example.com/acme/shop/pull/7";

/// Commits everything on a day of March 2026, and gives what git prints.
fn commit(sandbox: &Sandbox, day: u8, subject: &str) -> String {
    let (date, mut git) = (format!("2026-03-{day:02}T12:00:00Z"), sandbox.program("git", "shop"));
    sandbox.git("shop", &["add", "-A"]);
    git.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", &date);
    succeeds(git.args(["-c", "user.name=Dev", "commit", "-m", subject]))
}

fn append(path: &Path, text: &str) -> Value {
    let last = PERSONS.lines().last().unwrap();
    json!({"file_path": path, "old_string": last, "new_string": format!("{last}\n{text}")})
}

fn bash(command: &str) -> Value {
    json!({"command": command})
}

/// The person wrote lines 1 and 2 of `cart.py`. The session `a` added 3 and 4, committed, and opened #7.
fn fill(sandbox: &Sandbox) {
    let cart = sandbox.write("shop/cart.py", PERSONS);
    commit(sandbox, 1, "Add up");
    sandbox.git("shop", &["checkout", "-qb", "pay"]);
    sandbox.write("shop/cart.py", [PERSONS, AGENTS].concat());
    Transcript::new("a", &sandbox.home.join("shop"), 2)
        .prompt("Stop the double charge.")
        .call("Edit", append(&cart, AGENTS), Ok(""))
        .call("Bash", bash("git commit -am Charge"), Ok(&commit(sandbox, 2, "Charge")))
        .call("Bash", bash("gh pr create --fill"), Ok(URL))
        .answer("Each charge now has an idempotency key.")
        .prompt("Now explain what a monad is.")
        .answer("A monoid in the category of endofunctors.")
        .ingest(sandbox);
}

/// Archives a session in the shop that ran one script.
fn shell_session(sandbox: &Sandbox, id: &str, day: u8, script: &str, result: Result<&str, &str>) {
    let session = Transcript::new(id, &sandbox.home.join("shop"), day).prompt("Go.");
    session.call("Bash", bash(script), result).ingest(sandbox);
}

fn shop() -> Sandbox {
    let sandbox = machine("dev");
    fill(&sandbox);
    sandbox
}

fn cites(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    strings(&sandbox.json_in("shop", &[&["blame"], args].concat())["results"], "cite")
}

fn error(sandbox: &Sandbox, cwd: &str, args: &[&str]) -> String {
    let output = sandbox.command(cwd, &[&["blame"], args].concat()).output().unwrap();
    assert!(!output.status.success(), "{args:?}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

const EDIT: [&str; 1] = ["claude-code:a#2"];
const NONE: [&str; 0] = [];

#[test]
fn a_line_comes_with_its_prompt_finding_model_and_way_back() {
    let sandbox = shop();
    let index = fs::read(sandbox.home.join("shop/.git/index")).unwrap();
    let found = sandbox.json_in("shop", &["blame", "cart.py:4"])["results"][0].take();
    assert_eq!([&found["id"], &found["cite"]], ["claude-code:a", "claude-code:a#2"]);
    assert_eq!(
        [&found["prompt"], &found["model"]],
        ["Stop the double charge.", "claude-sonnet-4-5"]
    );
    for (field, part) in
        [("finding", "idempotency key"), ("resume", "--resume a"), ("how", "its edit")]
    {
        assert!(found[field].as_str().unwrap().contains(part), "{found}");
    }
    assert_eq!(cites(&sandbox, &["cart.py:2"]), NONE);
    assert!(sandbox.run_in("shop", &["blame", "cart.py:2"]).starts_with("No session: "));
    assert_eq!(cites(&sandbox, &["cart.py:4:17"]), EDIT);
    assert_eq!(cites(&sandbox, &["cart.py:1-99"]), EDIT);
    assert_eq!(cites(&sandbox, &["cart.py:4", "--editor", "codex"]), NONE);

    let whole = sandbox.json_in("shop", &["blame", "cart.py"]);
    let run = |it: &Value| json!([it["first"], it["last"], it["cite"], it["commit"]["subject"]]);
    let runs: Vec<_> = whole["runs"].as_array().unwrap().iter().map(run).collect();
    assert_eq!(runs, [json!([1, 2, null, "Add up"]), json!([3, 4, EDIT[0], "Charge"])]);
    assert_eq!(fs::read(sandbox.home.join("shop/.git/index")).unwrap(), index);
}

#[test]
fn a_line_is_followed_into_another_file_and_layout_until_someone_changes_it() {
    let sandbox = shop();
    let wrapped = "\u{feff}def charge(card, amount):\r\n  gateway.charge(\r\n    card,\r\n    amount,\r\n    key=idempotency_key(),\r\n  )\r\n";
    sandbox.write("shop/cart.py", PERSONS);
    sandbox.write("shop/my päy.py", wrapped);
    assert_eq!(cites(&sandbox, &["my päy.py:3"]), EDIT);
    commit(&sandbox, 3, "Split");
    assert_eq!(cites(&sandbox, &["my päy.py:3"]), EDIT);
    assert_eq!(cites(&sandbox, &["--commit", "HEAD"]), NONE);

    sandbox.write("shop/my päy.py", wrapped.replace("_key()", "_key() or None"));
    assert_eq!(cites(&sandbox, &["my päy.py:5"]), NONE);
    assert_eq!(cites(&sandbox, &["my päy.py:2"]), EDIT);
}

#[test]
fn what_failed_was_only_read_or_is_another_projects_is_not_claimed() {
    let sandbox = machine("dev");
    let (shop, other) = (sandbox.home.join("shop"), sandbox.repository("other", None));
    let text = [PERSONS, AGENTS].concat();
    let write = |folder: &Path| json!({"file_path": folder.join("cart.py"), "content": text});
    Transcript::new("namesake", &other, 1)
        .prompt("Go.")
        .call("Write", write(&other), Ok(""))
        .write(&sandbox);
    Transcript::new("a", &shop, 1)
        .prompt("Go.")
        .call("Write", write(&shop), Err("denied"))
        .call("Bash", bash(&format!("cat > cart.py <<E\n{text}E")), Err("The user said no."))
        .call("Bash", bash("cat cart.py"), Ok(&text))
        .call("Write", write(&shop), Ok(""))
        .ingest(&sandbox);
    sandbox.write("shop/cart.py", &text);
    commit(&sandbox, 1, "Add up");
    Transcript::new("later", &shop, 2)
        .prompt("Go.")
        .call("Write", write(&shop), Ok(""))
        .ingest(&sandbox);
    assert_eq!(cites(&sandbox, &["cart.py:1-4"]), NONE);
}

#[test]
fn a_file_that_is_modelled_on_a_namesake_is_its_writers() {
    let sandbox = machine("dev");
    let cart = sandbox.write("shop/cart.py", AGENTS);
    Transcript::new("a", &sandbox.home.join("shop"), 1)
        .prompt("Do as the till does.")
        .call("Read", json!({"file_path": sandbox.home.join("till/cart.py")}), Ok(AGENTS))
        .call("Write", json!({"file_path": cart, "content": AGENTS}), Ok(""))
        .ingest(&sandbox);
    assert_eq!(cites(&sandbox, &["cart.py:2"]), ["claude-code:a#4"]);
}

#[test]
fn a_commit_and_its_pull_request_are_traced_through_a_squash_with_their_cost() {
    let sandbox = shop();
    let hash = sandbox.git("shop", &["rev-parse", "HEAD"]);
    let cost =
        |args: &[&str]| sandbox.json_in("shop", &[&["stats"], args].concat())["requests"].take();
    assert_eq!(cites(&sandbox, &["--commit", "HEAD"]), EDIT);
    assert_eq!(cites(&sandbox, &["--commit", "main"]), NONE);
    assert_eq!([cost(&[]), cost(&["--commit", "pay"]), cost(&["--pr", "7"])], [5, 2, 3]);
    assert_eq!(sandbox.json_in("shop", &["blame", "--commit", "pay"])["cost_usd"], 0.009);
    let shown = sandbox.run(&["show", "claude-code:a"]);
    assert!(
        shown.contains(&format!("commit {} Charge", &hash[..7])) && shown.contains(URL),
        "{shown}"
    );

    sandbox.git("shop", &["checkout", "-q", "main"]);
    sandbox.git("shop", &["merge", "--squash", "pay"]);
    commit(&sandbox, 4, "Charge once (#7)");
    let squashed = sandbox.git("shop", &["rev-parse", "HEAD"]);
    for change in [["--commit", "HEAD"], ["--pr", "7"]] {
        let found = sandbox.json_in("shop", &[&["blame"], &change[..]].concat())["results"].take();
        assert_eq!(
            (strings(&found, "cite"), &found[0]["lines"]),
            (vec![EDIT[0].into()], &json!(2))
        );
    }
    assert_eq!(cites(&sandbox, &["--pr", "8"]), NONE);
    for hash in [&hash, &squashed] {
        let found = sandbox.json_in("shop", &["search", hash.trim()]);
        assert_eq!(strings(&found["results"], "cite"), EDIT);
    }
    let printed = sandbox.json(&["blame", "--commit", hash.trim()]);
    assert_eq!(strings(&printed["results"], "cite"), ["claude-code:a#4"]);
}

#[test]
fn a_commit_in_the_background_is_known_by_its_output_and_not_by_a_log() {
    let sandbox = Sandbox::new();
    let read = |path: &str| json!({"file_path": path});
    Transcript::new("a", &sandbox.home, 1)
        .prompt("Commit.")
        .call("Bash", bash("git commit -m Pay"), Ok("Command running in background"))
        .call("Read", read("/tmp/tasks/b6.output"), Ok("     1→[pay 1a2b3c4] Pay"))
        .call("Read", read("ci.log"), Ok("     1→[pay 5d6e7f8] Ship"))
        .ingest(&sandbox);
    let found = sandbox.json(&["blame", "--commit", "1a2b3c4"]);
    assert_eq!(strings(&found["results"], "cite"), ["claude-code:a#4"]);
    assert!(error(&sandbox, "", &["--commit", "5d6e7f8"]).contains("no archived session"));
}

#[test]
fn an_agent_is_told_nothing_of_another_project() {
    let sandbox = shop();
    let hash = sandbox.git("shop", &["rev-parse", "HEAD"]);
    sandbox.write("plain/a.py", "pass\n");
    sandbox.repository("other", None);
    for (cwd, path) in
        [("plain", "../shop/cart.py"), ("other", "../shop/cart.py"), ("", "shop/cart.py")]
    {
        let mut agent = Server::start(&sandbox, cwd, &[]);
        for question in [
            json!({"pr": 7}),
            json!({"commit": hash.trim()}),
            json!({"path": path}),
            json!({"path": format!("{path}:4")}),
        ] {
            let (Ok(answer) | Err(answer)) = agent.attempt("blame", question);
            assert!(!answer.contains("claude-code:a") && !answer.contains("double"), "{answer}");
        }
    }
    let mut agent = Server::start(&sandbox, "shop", &[]);
    assert!(agent.call("blame", json!({"path": "cart.py"})).contains(EDIT[0]));
}

#[test]
fn a_program_has_the_lines_that_it_writes_and_not_those_that_it_looks_for() {
    let (old, new) = (format!("'''{PERSONS}'''"), format!("'''{AGENTS}'''"));
    let both = format!("'''{PERSONS}{AGENTS}'''");
    for (program, writers) in [
        (
            format!("# It's short.\nwas = {old}\nopen(p, 'w').write(s.replace(was, was + {new}))"),
            &EDIT[..],
        ),
        (format!("Path(p).write_text(s.replace({old}, {both}))"), &EDIT[..]),
        (
            format!("def swap(a, b): open(p, 'w').write(s.replace(a, b))\nswap({old}, {both})"),
            &EDIT[..],
        ),
        (format!("sys.stdout.write(str(s == {both}))"), &NONE[..]),
    ] {
        let sandbox = machine("dev");
        sandbox.write("shop/cart.py", [PERSONS, AGENTS].concat());
        let script = format!("python3 - <<'E'\np = 'cart.py'\ns = open(p).read()\n{program}\nE");
        shell_session(&sandbox, "a", 1, &script, Ok(""));
        assert_eq!(cites(&sandbox, &["cart.py:1-2"]), NONE, "{program}");
        assert_eq!(cites(&sandbox, &["cart.py:3-4"]), writers, "{program}");
    }
}

#[test]
fn a_here_document_that_failed_has_no_lines() {
    let cat = format!("cat > lib/pay.py <<'E'\n{AGENTS}E");
    let python = format!("python3 - <<'E'\nopen('lib/pay.py', 'w').write(\"\"\"{AGENTS}\"\"\")\nE");
    let (moved, after_make) =
        (format!("cd lib && {}", cat.replace("lib/", "")), format!("make && {cat}"));
    for (script, result, at_first) in [
        (
            &cat,
            Err("Exit code 1\n/bin/bash: line 1: lib/pay.py: No such file or directory"),
            &NONE[..],
        ),
        (&cat, Ok("zsh: permission denied: lib/pay.py"), &NONE[..]),
        (&moved, Err("Exit code 1\nbash: cd: lib: No such file or directory"), &NONE[..]),
        (&python, Err("Exit code 1\n  File \"<stdin>\", line 1\nFileNotFoundError"), &NONE[..]),
        (&after_make, Err("Exit code 2"), &EDIT[..]),
    ] {
        let sandbox = machine("dev");
        sandbox.write("shop/lib/pay.py", AGENTS);
        shell_session(&sandbox, "a", 1, script, result);
        assert_eq!(cites(&sandbox, &["lib/pay.py:2"]), at_first, "{result:?}");
        shell_session(&sandbox, "b", 2, &cat, Ok(""));
        assert_eq!(cites(&sandbox, &["lib/pay.py:2"]), ["claude-code:b#2"], "{result:?}");
    }
}

#[test]
fn a_pull_request_in_the_background_is_the_sessions_only_if_that_command_opened_it() {
    let sandbox = machine("dev");
    let url = |number| URL.replace('7', number);
    Transcript::new("a", &sandbox.home.join("shop"), 1)
        .prompt("Go.")
        .call("Bash", bash("gh pr create --fill"), Ok("Command running in background with ID: b1"))
        .call(
            "Bash",
            bash("gh pr view 21 --json url"),
            Ok("Command running in background with ID: b2"),
        )
        .call("BashOutput", json!({"bash_id": "b2"}), Ok(&url("21")))
        .call("Read", json!({"file_path": "/tmp/tasks/b2.output"}), Ok(&url("21")))
        .call("BashOutput", json!({"bash_id": "b1"}), Ok(&url("22")))
        .ingest(&sandbox);
    assert_eq!(cites(&sandbox, &["--pr", "21"]), NONE);
    assert_eq!(cites(&sandbox, &["--pr", "22"]), ["claude-code:a#10"]);
}

#[test]
fn an_edit_that_was_thrown_away_has_no_claim_on_the_same_line_elsewhere() {
    let sandbox = machine("dev");
    let cart = sandbox.write("shop/cart.py", PERSONS);
    commit(&sandbox, 1, "Add up");
    let (head, log) = ("def total(cart):\n", "    logger.debug('entering with %s', cart)\n");
    let edit = json!({"file_path": cart, "old_string": head, "new_string": format!("{head}{log}")});
    Transcript::new("a", &sandbox.home.join("shop"), 2)
        .prompt("Log it.")
        .call("Edit", edit, Ok(""))
        .ingest(&sandbox);
    sandbox.write("shop/cart.py", format!("{PERSONS}\ndef other(cart):\n{log}"));
    assert_eq!(cites(&sandbox, &["cart.py:5"]), NONE);
    sandbox.write("shop/cart.py", PERSONS.replace(head, &format!("{head}    check(cart)\n{log}")));
    assert_eq!(cites(&sandbox, &["cart.py:3"]), EDIT);
}

#[test]
fn a_here_document_goes_where_the_shell_puts_it_and_ends_where_that_ends_it() {
    let sandbox = machine("dev");
    let text = format!("    EOF\n{AGENTS}");
    sandbox.write("shop/pay.py", &text);
    sandbox.write("shop/lib/cart.py", PERSONS);
    let script = format!(
        "(cd /x && true)\ncat > pay.py <<EOF\n{text}EOF\n(\ncd lib\ncat > cart.py <<-E\n{PERSONS}\tE\n)"
    );
    shell_session(&sandbox, "a", 1, &script, Ok(""));
    assert_eq!(cites(&sandbox, &["pay.py:3"]), EDIT);
    assert_eq!(cites(&sandbox, &["lib/cart.py:2"]), EDIT);
}

#[test]
fn bad_input_gets_an_answer_that_names_the_cause() {
    let sandbox = shop();
    sandbox.write("shop/logo.png", b"\x89PNG\0\n");
    for (cwd, args, cause) in [
        ("shop", &["cart.py:5"][..], "past the end of cart.py, whose last line is 4"),
        ("shop", &["cart.py:0"], "not a valid line"),
        ("shop", &["cart.py:4-3"], "not a valid line"),
        ("shop", &["gone.py:1"], "there is no file"),
        ("shop", &["logo.png:1"], "binary"),
        ("shop", &["--commit", "nonsense"], "no such revision"),
        ("shop", &["--commit=--all"], "no such revision"),
        ("", &["--commit", "HEAD"], "no git repository"),
        ("", &["--pr", "8"], "no git repository"),
    ] {
        let said = error(&sandbox, cwd, args);
        assert!(said.contains(cause), "{args:?}: {said}");
    }

    let url = format!("file://{}", sandbox.home.join("shop").display());
    sandbox.git("", &["clone", "-q", "--depth", "1", &url, "shallow"]);
    sandbox.write("shop/new.py", "pass\n");
    sandbox.write("plain/a.py", "pass\n");
    for (cwd, args, cause) in [
        ("shop", &["new.py:1"][..], "untracked"),
        ("shop", &["logo.png"], "binary"),
        ("plain", &["a.py:1"], "no git repository"),
        ("shallow", &["cart.py:4"], "shallow clone"),
        ("shallow", &["--commit", "HEAD"], "shallow clone"),
    ] {
        let said = sandbox.run_in(cwd, &[&["blame"], args].concat());
        assert!(said.contains(cause), "{args:?}: {said}");
    }
    assert!(error(&sandbox, "shallow", &["--commit", "HEAD~1"]).contains("shallow clone"));
}

#[test]
fn a_session_from_a_machine_with_another_checkout_path_is_found() {
    let remote = File::new();
    let (laptop, desktop) = (joined("dev", &remote.url), joined("dev", &remote.url));
    fill(&laptop);
    laptop.run(&["sync"]);
    desktop.run(&["sync"]);
    desktop.run(&["show", "claude-code:a"]);
    desktop.git("shop", &["fetch", "-q", laptop.home.join("shop").to_str().unwrap(), "pay"]);
    desktop.git("shop", &["reset", "-q", "--hard", "FETCH_HEAD"]);
    assert_eq!(cites(&desktop, &["cart.py:4"]), EDIT);
    assert_eq!(cites(&desktop, &["--pr", "7"]), EDIT);
}

#[test]
fn a_store_of_format_1_is_blamed_with_no_ingest() {
    let sandbox = machine("dev");
    place(&sandbox, "keepwell.db.zst", ".keepwell/keepwell.db");
    sandbox.run_in("shop", &["projects", "register", "."]);
    sandbox.run(&["projects", "merge", "/home/dev/shop", "example.com/acme/shop", "--yes"]);
    let paid = |more| format!("const paid = await gateway.charge(order.total{more});\n");
    sandbox.write("shop/src/pay.ts", paid(""));
    commit(&sandbox, 1, "Pay");
    sandbox.write("shop/src/pay.ts", paid(", { idempotencyKey: order.id }"));
    let cite = "claude-code:5f2c91ab-7d04-4e6b-9a31-0c8be2f41d77#8";
    assert_eq!(cites(&sandbox, &["src/pay.ts:1"]), [cite]);
}

#[test]
fn clues_are_derived_for_a_session_that_grows_and_go_with_a_purge() {
    let sandbox = machine("dev");
    let cart = sandbox.write("shop/cart.py", [PERSONS, AGENTS].concat());
    let begun = || Transcript::new("a", &sandbox.home.join("shop"), 2).prompt("Go.");
    begun().ingest(&sandbox);
    begun().call("Edit", append(&cart, AGENTS), Ok("")).ingest(&sandbox);
    let clues = || -> u32 {
        let store = rusqlite::Connection::open(sandbox.home.join(".keepwell/keepwell.db")).unwrap();
        store.query_row("SELECT count(*) FROM clues", [], |row| row.get(0)).unwrap()
    };
    assert!(clues() > 0);
    assert_eq!(cites(&sandbox, &["cart.py:4"]), EDIT);
    sandbox.run(&["purge", "claude-code:a", "--yes"]);
    assert_eq!((clues(), cites(&sandbox, &["cart.py:4"]).len()), (0, 0));
}

#[test]
fn agents_programs_and_the_dashboard_get_it_but_only_for_the_owners_checkout() {
    let sandbox = shop();
    sandbox.write("secret.txt", "swordfish\n");
    sandbox.write("shop/.git/info/exclude", ".env\n");
    sandbox.write("shop/.env", "swordfish\n");
    let mut outside = vec!["../secret.txt", ".env", ".git/config"];
    if cfg!(unix) {
        succeeds(sandbox.program("ln", "shop").args(["-s", "../secret.txt", "link"]));
        sandbox.git("shop", &["add", "link"]);
        outside.push("link");
    }

    let mut agent = Server::start(&sandbox, "shop", &[]);
    for question in [json!({"path": "cart.py:4"}), json!({"commit": "HEAD"}), json!({"pr": 7})] {
        let answer = agent.call("blame", question);
        assert!(answer.contains(EDIT[0]) && answer.contains("Stop the double charge."), "{answer}");
    }
    assert!(agent.call("blame", json!({"path": "cart.py:1"})).contains("no session"));
    assert!(agent.attempt("blame", json!({})).unwrap_err().contains("one of"));

    let (key, server) = (sandbox.key(&["owner"]), sandbox.serve());
    let (owner, page) = (server.client(&key), "GET /projects/shop/file?path=");
    let lines = owner.get("/v1/blame/lines?project=shop&file=cart.py&lines=4");
    assert_eq!(strings(&lines["results"], "cite"), EDIT);
    assert_eq!(owner.get("/v1/blame/change?project=shop&pr=7")["requests"], 3);
    assert_eq!(owner.get("/v1/sessions/claude-code:a/shipped")["pull_requests"][0]["url"], URL);
    let html = owner.send(&format!("{page}cart.py"), &[], "").1;
    assert!(html.contains("idempotency_key") && html.contains("claude-code:a?turn=2"), "{html}");
    for path in outside {
        owner.fails(&format!("GET /v1/blame/lines?project=shop&file={path}"), "", 403);
        let html = owner.send(&format!("{page}{path}"), &[], "").1;
        assert!(!html.contains("swordfish") && !html.contains("[core]"), "{html}");
        let refusal = agent.attempt("blame", json!({"path": format!("{path}:1")})).unwrap_err();
        assert!(refusal.contains("outside the project's checkout"), "{refusal}");
    }
}

#[test]
#[ignore = "needs the sample data"]
fn the_commits_that_real_sessions_print_are_traced_to_them() {
    let sandbox = Sandbox::new();
    let packed = fs::File::open(needs("KEEPWELL_SHARED").join("eval/real-sessions/home.tar.zst"));
    let mut unpacked = zstd::Decoder::new(packed.unwrap()).unwrap();
    io::copy(&mut unpacked, &mut fs::File::create(sandbox.home.join("home.tar")).unwrap()).unwrap();
    succeeds(sandbox.program("tar", "").args(["xf", "home.tar"]));

    // What git prints of a new commit, at the start of a line of a JSON string.
    let printed = Regex::new(r#"(?:"|\\n)\[[^\]\\"]+ ([0-9a-f]{7,40})\] "#).unwrap();
    let step = std::env::var("KEEPWELL_TEST_SESSIONS_STEP").map_or(12, |it| it.parse().unwrap());
    let files = WalkDir::new(&sandbox.home).sort_by_file_name().into_iter();
    let files = files.map(|it| it.unwrap().into_path());
    let files: Vec<_> = files.filter(|it| it.extension() == Some("jsonl".as_ref())).collect();
    let mut commits = Vec::new();
    for (at, file) in files.iter().enumerate() {
        if at % step != 0 {
            fs::remove_file(file).unwrap();
            continue;
        }
        let (text, name) = (fs::read_to_string(file).unwrap(), file.to_str().unwrap());
        let id = &name[name.len() - ".jsonl".len() - 36..][..36];
        let is_output =
            |it: &&str| it.contains(r#""tool_result""#) || it.contains(r#"_call_output""#);
        let hashes = text.lines().filter(is_output).flat_map(|line| printed.captures_iter(line));
        commits.extend(hashes.map(|hash| (hash[1].to_owned(), id.to_owned())));
    }
    commits.sort_unstable();
    commits.dedup();
    sandbox.run(&["ingest"]);

    let is_missed = |(hash, id): &&(String, String)| {
        let output = sandbox.command("", &["blame", "--json", "--commit", hash]).output().unwrap();
        let blame: Value = serde_json::from_slice(&output.stdout).unwrap();
        let mut results = blame["results"].as_array().into_iter().flatten();
        !results.any(|it| it["id"].as_str().unwrap().ends_with(id))
    };
    let missed: Vec<_> = commits.iter().filter(is_missed).collect();
    assert!(commits.len() > 10 && missed.is_empty(), "{missed:?} of {}", commits.len());
}
