//! Real coding clients, run offline against a scripted model by the scripts in `tests/rig`.
//!
//! A test that uses this is ignored by default: it needs `CLIENTS_CACHE`, Node and namespaces.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, needs};
use crate::tty::Tty;

/// One run of a client, yet to be started.
pub(crate) struct Client<'a> {
    sandbox: &'a Sandbox,
    name: &'a str,
    project: &'a Path,
    replies: Value,
    options: Vec<String>,
    args: Vec<String>,
}

impl<'a> Client<'a> {
    /// A client that `tests/rig/run_client.py` knows, in a folder under the sandbox's home.
    pub(crate) fn new(
        sandbox: &'a Sandbox,
        name: &'a str,
        project: &'a (impl AsRef<Path> + ?Sized),
    ) -> Self {
        let (project, replies) = (project.as_ref(), json!([{ "text": "done" }]));
        Self { sandbox, name, project, replies, options: Vec::new(), args: Vec::new() }
    }

    /// What the model answers, as described in `tests/rig/mock_model.py`.
    pub(crate) fn replies(self, replies: Value) -> Self {
        Self { replies, ..self }
    }

    /// Arguments for the client itself.
    pub(crate) fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(ToString::to_string));
        self
    }

    /// Options for the rig, such as `--linger 5` or `--env NAME=VALUE`.
    pub(crate) fn options(mut self, options: &[&str]) -> Self {
        self.options.extend(options.iter().map(ToString::to_string));
        self
    }

    /// Runs the client headless until it has answered `prompt`; with `-`, only with its arguments.
    ///
    /// Panics unless it succeeds.
    pub(crate) fn ask(self, prompt: &str) -> Conversation {
        let files = tempfile::tempdir().unwrap();
        let output = self.command(prompt, files.path()).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{} {}:\n{printed}\n{errors}", self.name, output.status);
        Conversation { printed, errors, requests: requests(files.path()) }
    }

    /// Runs the client with only its arguments, on a terminal, until the screen meets a condition.
    #[track_caller]
    pub(crate) fn interact(self, is_done: impl Fn(&str) -> bool) -> Conversation {
        self.skip_first_run();
        let files = tempfile::tempdir().unwrap();
        let client = self.options(&["--timeout", "240"]);
        let mut command = client.command("-", files.path());
        command.envs(["HOME", "PATH"].map(|name| (name, env::var_os(name).unwrap_or_default())));
        let printed = Tty::run(client.sandbox, &command).until(is_done);
        Conversation { printed, errors: String::new(), requests: requests(files.path()) }
    }

    /// Answers what a client asks when it is first started in a folder.
    fn skip_first_run(&self) {
        let project = self.sandbox.home.join(self.project).display().to_string();
        let (file, answers) = match self.name {
            "claude" => {
                let answers = json!({
                    "hasCompletedOnboarding": true,
                    "customApiKeyResponses": {"approved": ["dummy-key"]},
                    "projects": {project: {"hasTrustDialogAccepted": true}},
                });
                (".claude.json", answers.to_string())
            }
            "codex" => {
                (".codex/config.toml", format!("projects.'{project}'.trust_level = 'trusted'"))
            }
            "gemini" => {
                (".gemini/trustedFolders.json", json!({project: "TRUST_FOLDER"}).to_string())
            }
            "copilot" => (".copilot/config.json", json!({"trustedFolders": [project]}).to_string()),
            _ => return,
        };
        self.sandbox.write(file, answers);
    }

    /// The rig's command, whose replies and requests are in the folder `files`.
    fn command(&self, prompt: &str, files: &Path) -> Command {
        fs::write(files.join("replies"), self.replies.to_string()).unwrap();
        let home = &self.sandbox.home;
        let keepwell = Path::new(env!("CARGO_BIN_EXE_keepwell"));

        // The rig clears the environment itself, once it has used it to install the client.
        let mut rig = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rig/run_client.py"));
        rig.env("CLIENTS_CACHE", needs("CLIENTS_CACHE"))
            .arg(self.name)
            .args([home, &home.join(self.project)])
            .arg(prompt)
            .arg(files.join("replies"))
            .args([Path::new("--requests"), &files.join("requests")])
            .args([Path::new("--path"), keepwell.parent().unwrap()])
            .arg(format!("--env=KEEPWELL_SYSTEM_CONFIG={}/system.toml", home.display()))
            .args(&self.options)
            .arg("--")
            .args(&self.args);
        rig
    }
}

/// The bodies that the model has logged. A client that was stopped may have left half a line.
fn requests(files: &Path) -> Vec<Value> {
    let log = fs::read_to_string(files.join("requests")).unwrap();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["body"].take()).collect()
}

/// What came of a run.
pub(crate) struct Conversation {
    /// The client's standard output.
    pub(crate) printed: String,
    /// Its standard error.
    pub(crate) errors: String,
    /// The body of each request that the model received, in order.
    pub(crate) requests: Vec<Value>,
}

impl Conversation {
    /// Whether `text` reached the model, in any string of any request.
    pub(crate) fn model_received(&self, text: &str) -> bool {
        fn holds(value: &Value, text: &str) -> bool {
            match value {
                Value::String(string) => string.contains(text),
                Value::Array(items) => items.iter().any(|item| holds(item, text)),
                Value::Object(members) => members.values().any(|member| holds(member, text)),
                _ => false,
            }
        }
        self.requests.iter().any(|request| holds(request, text))
    }
}

#[test]
#[ignore = "needs the real clients"]
fn every_client_talks_to_the_scripted_model() {
    for name in ["claude", "codex", "gemini", "opencode", "copilot"] {
        let sandbox = Sandbox::new();
        let conversation = Client::new(&sandbox, name, "shop")
            .replies(json!([{ "text": "In cents." }]))
            .args(if name == "gemini" { &["--skip-trust"] } else { &[] })
            .options(&["--timeout", "240"])
            .ask("How is money stored?");
        assert!(conversation.model_received("How is money stored?"), "{name}");
        assert!(conversation.printed.contains("In cents."), "{name}: {}", conversation.printed);
    }
}
