//! The running app's language server, which alone can decrypt its conversations.
//!
//! Its token is another program's secret. It is sent only to a loopback port that the same process
//! listens on, never through a proxy or after a redirect, and it appears in no error.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use keepwell_model::{Header, SkipKind, limits};
use listeners::{Protocol, SocketState};
use serde_json::{Value, json};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::Devin;
use super::steps::Steps;
use crate::support::{facts, file, json, sqlite};
use crate::{Error, Part, Result, Sink};

const SERVICE: &str = "exa.language_server_pb.LanguageServerService";
const TIMEOUT: Duration = Duration::from_secs(10);

/// What a language server was started with.
struct Launch {
    pid: u32,
    /// The tokens that it may accept, likeliest first.
    tokens: Vec<String>,
    port: Option<u16>,
}

impl Launch {
    /// The channel's language servers among `processes`, as far as they are this user's.
    fn among(processes: ProcessesToUpdate<'_>, channel: Devin) -> io::Result<Vec<Self>> {
        let wanted = ProcessRefreshKind::nothing().without_tasks();
        let wanted = wanted.with_cmd(UpdateKind::Always).with_user(UpdateKind::Always);
        let own = Pid::from_u32(std::process::id());
        let mut system = System::new().map_err(|error| io::Error::other(error.to_string()))?;
        system.refresh_processes_specifics(processes, false, wanted);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, wanted);
        let user = system.process(own).and_then(|own| own.user_id());
        let mut servers: Vec<_> = system.processes().values().collect();
        servers.retain(|process| process.user_id() == user && serves(process.cmd(), channel));
        let servers: Vec<_> = servers.iter().map(|process| process.pid()).collect();

        // Environments hold other secrets, so only these processes' are looked at.
        let wanted = wanted.with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&servers), false, wanted);
        let launch = |process: &sysinfo::Process| {
            let flags = ["--extension_server_csrf_token", "--csrf_token"]
                .map(|name| flag(process.cmd(), name));
            let variables = ["WINDSURF_CSRF_TOKEN", "DEVIN_CSRF_TOKEN"]
                .map(|name| flag(process.environ(), name));
            Self {
                pid: process.pid().as_u32(),
                tokens: flags.into_iter().chain(variables).flatten().map(Into::into).collect(),
                port: flag(process.cmd(), "--server_port").and_then(|port| port.parse().ok()),
            }
        };
        Ok(servers.iter().filter_map(|pid| system.process(*pid)).map(launch).collect())
    }

    /// The port that it was given if it listens there, else all that it listens on.
    fn ports(&self) -> io::Result<BTreeSet<u16>> {
        let sockets = listeners::get_all().map_err(|error| io::Error::other(error.to_string()))?;
        let own = sockets.into_iter().filter(|listener| {
            let address = listener.socket.ip();
            listener.process.pid == self.pid
                && (listener.protocol, listener.state) == (Protocol::TCP, SocketState::Listen)
                && (address == Ipv4Addr::LOCALHOST || address == Ipv4Addr::UNSPECIFIED)
        });
        let ports: BTreeSet<_> = own.map(|listener| listener.socket.port()).collect();
        Ok(self.port.filter(|port| ports.contains(port)).map_or(ports, |port| [port].into()))
    }
}

fn serves(command: &[OsString], channel: Devin) -> bool {
    let ide = flag(command, "--ide_name").and_then(|name| name.strip_suffix(channel.suffix()));
    command.first().is_some_and(|program| program.to_string_lossy().contains("language_server_"))
        && matches!(ide, Some("windsurf" | "devin" | "devin-desktop"))
}

/// The value in `NAME=value`, or the word after `NAME`.
fn flag<'a>(words: &'a [OsString], name: &str) -> Option<&'a str> {
    words.iter().enumerate().find_map(|(at, word)| match word.to_str()?.strip_prefix(name)? {
        "" => words.get(at + 1)?.to_str(),
        rest => rest.strip_prefix('='),
    })
}

/// A language server that has answered.
pub(super) struct App {
    agent: ureq::Agent,
    address: SocketAddr,
    token: String,
    /// Its list of conversations, by id.
    summaries: Value,
}

impl App {
    pub(super) fn find(channel: Devin) -> Result<Self> {
        Self::connect(&Launch::among(ProcessesToUpdate::All, channel)?)
    }

    fn connect(launches: &[Launch]) -> Result<Self> {
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let agent = config.timeout_global(Some(TIMEOUT)).build().new_agent();
        let mut failure =
            io::Error::other("the app is not running, and only it can read these").into();
        for launch in launches {
            for port in launch.ports()? {
                for token in launch.tokens.iter().cloned() {
                    let address = (Ipv4Addr::LOCALHOST, port).into();
                    let app = Self { agent: agent.clone(), address, token, summaries: Value::Null };
                    match app.call("GetAllCascadeTrajectories", &json!({})) {
                        Ok(reply) => {
                            return Ok(Self {
                                summaries: reply["trajectorySummaries"].clone(),
                                ..app
                            });
                        }
                        Err(error) => failure = error,
                    }
                }
            }
        }
        Err(failure)
    }

    fn call(&self, method: &str, body: &Value) -> Result<Value> {
        let reply = (self.agent.post(format!("http://{}/{SERVICE}/{method}", self.address)))
            .header("Content-Type", "application/json")
            .header("x-codeium-csrf-token", &self.token)
            .send(body.to_string())
            .and_then(|mut reply| {
                reply.body_mut().with_config().limit(limits::RECORD_BYTES as u64).read_to_string()
            })
            .map_err(|error| {
                io::Error::other(format!("the app did not answer {method}: {error}"))
            })?;
        Ok(json::parse(&reply)?)
    }

    /// Hands over the conversations that the app lists, and those of the `encrypted` files.
    pub(super) fn read(&self, encrypted: &[PathBuf], sink: &mut dyn Sink) -> Result<()> {
        let listed = self.summaries.as_object().into_iter().flatten();
        let mut changed: BTreeMap<_, _> = listed.map(|(id, _)| (id.as_str(), None)).collect();
        changed.extend(encrypted.iter().map(|path| (file::stem(path), file::modified(path))));
        for (id, changed) in changed {
            let summary = &self.summaries[id];
            let uri = summary["workspaces"][0]["workspaceFolderAbsoluteUri"].as_str();
            let cwd = uri.map(file::from_uri);
            let part = Part::main(id, Steps { cwd: cwd.clone(), written: None });
            let mut whole = true;
            sink.snapshot(part, Some(sqlite::stamp(&json!([summary, changed]))), &mut || {
                let steps = self.steps(id, json::count(&summary["stepCount"]), &mut whole)?;
                Ok(steps.iter().map(|step| format!("{step}\n")).collect())
            })?;
            if !whole {
                sink.skip(
                    SkipKind::Oversized,
                    "the app gave only the start of a long conversation",
                );
            }
            let header = Header {
                cwd,
                title: json::filled(&summary["summary"]),
                started: json::time(&summary["createdTime"]),
                updated: json::time(&summary["lastModifiedTime"]),
                ..Header::default()
            };
            facts::send(sink, id, "summary", header, Vec::new())?;
        }
        Ok(())
    }

    /// A conversation's steps. Where they fall short of `expected`, `whole` is cleared.
    fn steps(&self, id: &str, expected: u64, whole: &mut bool) -> Result<Vec<Value>> {
        let request = json!({"cascadeId": id});
        let reply = self.call("GetCascadeTrajectorySteps", &request);
        let mut steps =
            reply.map_or_else(|_| Vec::new(), |reply| json::items(&reply["steps"]).to_vec());
        if !steps.is_empty() && steps.len() as u64 >= expected {
            return Ok(steps);
        }
        let trajectory = match self.call("GetCascadeTrajectory", &request) {
            Err(error) if steps.is_empty() => return Err(error),
            reply => {
                reply.unwrap_or_default().get_mut("trajectory").map(Value::take).unwrap_or_default()
            }
        };
        if steps.is_empty() {
            steps = json::items(&trajectory["steps"]).to_vec();
        }
        if steps.is_empty() && expected > 0 {
            return Err(Error::SchemaChanged("the app's answer has no steps".into()));
        }
        if (steps.len() as u64) < expected {
            let tail = tail(&steps, &trajectory);
            *whole = !tail.is_empty();
            steps.extend(tail);
        }
        Ok(steps)
    }
}

/// The prompts and answers after `steps`, from the conversation as it was last sent to the model.
fn tail(steps: &[Value], trajectory: &Value) -> Vec<Value> {
    let calls = json::items(&trajectory["generatorMetadata"]).iter().rev();
    let mut sent = calls.map(|call| json::items(&call["chatModel"]["messagePrompts"]));
    let sent = sent.find(|messages| !messages.is_empty()).unwrap_or_default();
    let last_said = steps.iter().rev().find_map(|step| {
        json::filled(&step["plannerResponse"]["response"])
            .or(json::filled(&step["userInput"]["userResponse"]))
    });
    let repeats = |message: &Value| {
        last_said.as_ref().is_some_and(|said| json::string(&message["prompt"]).contains(said))
    };
    let Some(known) = sent.iter().position(repeats) else { return Vec::new() };
    let step = |message: &Value| match json::string(&message["source"]) {
        "CHAT_MESSAGE_SOURCE_USER" => {
            Some(json!({"type": "user_input", "user_input": {"user_response": message["prompt"]}}))
        }
        "CHAT_MESSAGE_SOURCE_SYSTEM" => Some(
            json!({"type": "planner_response", "planner_response": {"response": message["prompt"]}}),
        ),
        _ => None,
    };
    sent[known + 1..].iter().filter_map(step).collect()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    use keepwell_model::Role;

    use super::*;
    use crate::testing::Found;

    /// Starts a server that gives these replies to the token `right`, and returns its port.
    fn mock(replies: Value) -> u16 {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let mut stream = BufReader::new(stream.unwrap());
                let lines = stream.by_ref().lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let header =
                    |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap();
                stream
                    .read_exact(&mut vec![0; header("content-length: ").parse().unwrap()])
                    .unwrap();
                let method = header(&format!("POST /{SERVICE}/")).split(' ').next().unwrap();
                let (status, body) = match replies.get(method) {
                    _ if header("x-codeium-csrf-token: ") != "right" => (401, String::new()),
                    Some(reply) => (200, reply.to_string()),
                    None => (404, String::new()),
                };
                let reply = format!(
                    "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                stream.get_mut().write_all(reply.as_bytes()).unwrap();
            }
        });
        port
    }

    fn connect(port: u16, tokens: &[&str]) -> Result<App> {
        let tokens = tokens.iter().map(|&token| token.into()).collect();
        App::connect(&[Launch { pid: std::process::id(), tokens, port: Some(port) }])
    }

    #[test]
    fn a_conversation_that_is_cut_short_is_completed_from_the_last_prompt() {
        let summary = json!({"summary": "A build", "stepCount": 9, "workspaces": [{"workspaceFolderAbsoluteUri": "file:///shop"}]});
        let sent = [("USER", "<req>build</req>"), ("TOOL", "ok"), ("SYSTEM", "Built.")]
            .map(|(source, prompt)| json!({"source": format!("CHAT_MESSAGE_SOURCE_{source}"), "prompt": prompt}));
        let port = mock(json!({
            "GetAllCascadeTrajectories": {"trajectorySummaries": {"a": summary}},
            "GetCascadeTrajectorySteps": {"steps": [
                {"type": "CORTEX_STEP_TYPE_USER_INPUT", "userInput": {"userResponse": "build"}},
                {"type": "CORTEX_STEP_TYPE_RUN_COMMAND", "runCommand": {"commandLine": "make", "combinedOutput": {"full": "ok"}}}]},
            "GetCascadeTrajectory": {"trajectory": {"generatorMetadata": [{"chatModel": {"messagePrompts": sent}}]}},
        }));
        let mut found = Found::default();
        connect(port, &["wrong", "right"]).unwrap().read(&[], &mut found).unwrap();
        assert_eq!(
            found.turns("a"),
            [
                (Role::User, "build"),
                (Role::ToolCall, r#"{"commandLine":"make"}"#),
                (Role::ToolResult, "ok"),
                (Role::Assistant, "Built.")
            ]
        );
        assert_eq!(found.session("a").header.cwd.as_deref(), Some("/shop"));
        assert_eq!(found.problems, []);
    }

    #[test]
    fn a_closed_or_refusing_app_is_an_error_that_does_not_show_the_token() {
        let why = |result: Result<App>| result.err().unwrap().to_string();
        assert!(why(App::connect(&[])).contains("not running"));
        let refusal = why(connect(mock(json!({})), &["hush-hush"]));
        assert!(refusal.contains("401") && !refusal.contains("hush"), "{refusal}");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_server_is_known_by_its_command_and_never_given_a_port_that_is_anothers() {
        use std::os::unix::process::CommandExt;
        use std::process::{Command, Stdio};

        let port = mock(json!({}));
        let mut server = Command::new("/bin/sh")
            .arg0("/opt/language_server_linux_x64")
            .args(["-c", "echo; read line", "--ide_name", "devin-next", "--csrf_token=one"])
            .arg(format!("--server_port={port}"))
            .env_clear()
            .env("DEVIN_CSRF_TOKEN", "two")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        server.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let pids = [Pid::from_u32(server.id())];
        let found = |channel| Launch::among(ProcessesToUpdate::Some(&pids), channel).unwrap();
        assert!(found(Devin::Stable).is_empty());
        let [launch] = &found(Devin::Next)[..] else { panic!("the server was not found") };
        assert_eq!((&launch.tokens, launch.port), (&vec!["one".into(), "two".into()], Some(port)));
        assert!(launch.ports().unwrap().is_empty());
        server.wait().unwrap();
    }
}
