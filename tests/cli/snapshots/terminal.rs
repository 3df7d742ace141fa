//! Runs command lines on a small fixed history, and writes down what a terminal would show.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::json;

use crate::sandbox::{Sandbox, succeeds};
use crate::transcript::Transcript;

/// A random id, whole or shortened.
static ID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]*)\b").unwrap()
});

/// A date, perhaps with a time.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}[0-9:]+(?:\.[0-9]+)?Z?)?").unwrap()
});

/// What else differs from run to run, and what stands for it.
static MASKS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let masks = [
        (r"\b[0-9][0-9.,]* ?(?:[kKMG]?i?B|bytes)\b", "<size>"),
        (r"[0-9]{8}T[0-9]+Z", "<now>"),
        // A briefing's length in tokens depends on the random ids in it.
        (r"\([0-9]+ tokens\)", "(<number> tokens)"),
        (r"About [0-9]+ of", "About <number> of"),
        (r"(?m)^(rules +\S+ +)[0-9]+", "$1<number>"),
        // The last digits of a score depend on the processor.
        (r"(:[0-9]\.[0-9]{4})[0-9]+", "$1"),
        (r"kwk_\w+", "<key>"),
        (r"-[0-9A-Za-z]{6}(-[\w.]+\.bak)", "-<random>$1"),
        (r"\b[0-9][0-9.]* ?(?:ms|s)\b", "<duration>"),
        (r#"("(?:\w*bytes|\w*seconds|\w*_ms|weight|tokens)": ?)[0-9][0-9.e-]*"#, "$1<number>"),
    ];
    masks.map(|(pattern, mask)| (Regex::new(pattern).unwrap(), mask)).into()
});

/// The padding between columns.
static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\S) {3,}").unwrap());

/// The month of the made-up sessions, whose dates are the same in every run.
const FIXED_MONTH: &str = "2026-03-";

pub(super) struct Terminal {
    sandbox: Sandbox,
    json: bool,
    /// The ids that the script has named: each `<name>`, and the id.
    names: Vec<(String, String)>,
}

impl Terminal {
    /// A machine with the repository `shop` and two sessions in it, which are not archived yet.
    pub(super) fn new(json: bool) -> Self {
        let sandbox = Sandbox::new();
        let shop = sandbox.repository("shop", Some("https://example.com/acme/shop.git"));
        // Whatever else is installed here, such as a coding agent, must not be found.
        let link = "mkdir bin && ln -s \"$(command -v git)\" \"$(command -v sh)\" bin";
        succeeds(sandbox.program("sh", "").args(["-c", link]));
        let edit =
            json!({"file_path": "cart.py", "old_string": "charge()", "new_string": "charge(key)"});
        Transcript::new("retry", &shop, 2)
            .prompt("Why was the card charged twice?")
            .call("Bash", json!({"command": "pytest"}), Err("1 failed"))
            .call("Edit", edit, Ok("Edited"))
            .answer("The retry had no idempotency key. It has one now.")
            .write(&sandbox);
        Transcript::new("build", &shop, 3)
            .prompt("The build is slow.")
            .answer("The cache was cold, so I kept it between runs.")
            .write(&sandbox);
        let entity = json!({"type": "entity", "name": "checkout", "entityType": "service", "observations": ["Runs on port 8080"]});
        sandbox.write("shop/memory.jsonl", format!("{entity}\n"));
        sandbox.write("shop/prices.json", r#"{"house-model": {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6, "litellm_provider": "openai", "mode": "chat"}}"#);
        let start = json!({"session_id": "next", "cwd": shop, "source": "startup"});
        sandbox.write("shop/start.json", start.to_string());
        Self { sandbox, json, names: Vec::new() }
    }

    /// Runs each line of `script` in `shop`, and gives the transcript.
    pub(super) fn play(mut self, script: &str) -> String {
        let mut transcript = String::new();
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            match line.strip_prefix("given ") {
                Some(line) => {
                    let (output, code) = self.run(line, false);
                    assert_eq!(code, 0, "{line}: {output}");
                }
                None => {
                    let (output, code) = self.run(line, self.json);
                    let flag = if self.json { " --json" } else { "" };
                    let typed = line.split(" => ").next().unwrap();
                    let output = self.normalise(&output);
                    writeln!(transcript, "$ keepwell{flag} {typed}\n{output}[exit {code}]\n")
                        .unwrap();
                }
            }
        }
        transcript.trim_end().to_owned() + "\n"
    }

    /// What a line prints, stdout before stderr, and its exit code.
    fn run(&mut self, line: &str, json: bool) -> (String, i32) {
        let (line, name) = line.split_once(" => ").map_or((line, None), |(a, b)| (a, Some(b)));
        let (line, input) = line.split_once(" < ").map_or((line, None), |(a, b)| (a, Some(b)));
        let line =
            self.names.iter().fold(line.to_owned(), |line, (name, id)| line.replace(name, id));
        let home = &self.sandbox.home;
        let mut command = self.sandbox.command("shop", if json { &["--json"] } else { &[] });
        command.args(shlex::split(&line).unwrap()).env("PATH", home.join("bin"));
        command.env("KEEPWELL_AUTHOR", "dev@example.com");
        if let Some(file) = input {
            command.stdin(File::open(home.join("shop").join(file)).unwrap());
        }
        let output = command.output().unwrap();
        self.sandbox.await_worker();

        let mut text = String::new();
        for (mark, bytes) in [("", &output.stdout), ("[stderr] ", &output.stderr)] {
            for line in str::from_utf8(bytes).unwrap().lines() {
                writeln!(text, "{}", format!("{mark}{line}").trim_end()).unwrap();
            }
        }
        if let Some(name) = name {
            let id = ID.find(&text).unwrap_or_else(|| panic!("{line} printed no id: {text}"));
            self.names.push((name.into(), id.as_str().into()));
        }
        (text, output.status.code().unwrap())
    }

    fn normalise(&self, output: &str) -> String {
        let binary = fs::canonicalize(env!("CARGO_BIN_EXE_keepwell")).unwrap();
        let mut text = output
            .replace(binary.to_str().unwrap(), "<keepwell>")
            .replace(self.sandbox.home.to_str().unwrap(), "<home>")
            .replace(env!("CARGO_PKG_VERSION"), "<version>");
        for (pattern, mask) in MASKS.iter() {
            text = pattern.replace_all(&text, *mask).into_owned();
        }
        // A column is as wide as its widest value, which may be one of those.
        if text != output {
            text = GAP.replace_all(&text, "$1  ").into_owned();
        }
        let text = DATE.replace_all(&text, |found: &Captures<'_>| match &found[0] {
            date if date.starts_with(FIXED_MONTH) => date.to_owned(),
            _ => "<now>".into(),
        });
        let named = |found: &Captures<'_>| {
            let name = self.names.iter().find(|(_, id)| id[..8] == found[0][..8]);
            name.map_or("<id>", |(name, _)| name).to_owned()
        };
        ID.replace_all(&text, named).into_owned()
    }
}
