//! Real coding clients, run offline against a scripted model by the scripts in `tests/rig`.
//!
//! A test that uses this is ignored by default: it needs `CLIENTS_CACHE`, Node and namespaces.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, needs};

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
        let (replies, requests) = (files.path().join("replies"), files.path().join("requests"));
        fs::write(&replies, self.replies.to_string()).unwrap();
        let home = &self.sandbox.home;
        let keepwell = Path::new(env!("CARGO_BIN_EXE_keepwell"));

        // The rig clears the environment itself, once it has used it to install the client.
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rig/run_client.py"))
            .env("CLIENTS_CACHE", needs("CLIENTS_CACHE"))
            .arg(self.name)
            .args([home, &home.join(self.project)])
            .arg(prompt)
            .arg(replies)
            .args([Path::new("--requests"), &requests])
            .args([Path::new("--path"), keepwell.parent().unwrap()])
            .arg(format!("--env=KEEPWELL_SYSTEM_CONFIG={}/system.toml", home.display()))
            .args(self.options)
            .arg("--")
            .args(self.args)
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{} {}:\n{printed}\n{errors}", self.name, output.status);

        let log = fs::read_to_string(requests).unwrap();
        let body = |line| serde_json::from_str::<Value>(line).unwrap()["body"].take();
        Conversation { printed, errors, requests: log.lines().map(body).collect() }
    }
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
