//! The check of the wiring, for `doctor`: what clients' files say, and whether the commands in them answer.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use keepwell_core::Check;
use keepwell_model::text::one_line;
use serde_json::{Value, json};

use super::{State, Status};
use crate::clients::{CLIENTS, Client};
use crate::protocol::{Event, PROBE};
use crate::settings::{Setup, Shell};

/// How long a command has to answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// A finding for each client that is on this machine or has been wired, and one for their MCP server.
pub fn examine(setup: &Setup) -> Vec<Check> {
    let statuses: Vec<_> =
        CLIENTS.iter().map(|client| (*client, Status::of(*client, setup))).collect();
    let is_served = statuses.iter().any(|(_, status)| status.state == State::Wired);
    let clients = statuses.into_iter().filter_map(|(client, status)| check(client, status, setup));
    clients.chain(is_served.then(|| check_server(setup))).collect()
}

fn check(client: &dyn Client, status: Status, setup: &Setup) -> Option<Check> {
    let Status { id, found, state, problems, .. } = status;
    let (name, install) = (&format!("{id} wiring"), format!("`keepwell clients install {id}`"));
    Some(match state {
        _ if !problems.is_empty() => {
            Check::warn(name, problems.join("; "), format!("fix the file, then {install}"))
        }
        State::Unwired if client.has_plugin(setup) => Check::pass(name, "it has Keepwell's plugin"),
        _ if client.has_plugin(setup) => Check::warn(
            name,
            "wired by both its settings and the plugin, so its tools may be listed twice",
            format!("`keepwell clients remove {id}`"),
        ),
        State::Wired if client.hooks().is_empty() => Check::pass(name, "its settings lead here"),
        State::Wired => match (call_hook(client, setup), client.obstacle(setup)) {
            (Err(fault), _) => Check::warn(name, format!("its hook fails: {fault}"), MEND),
            (Ok(()), Some(fix)) => Check::warn(name, "wired, but it does not run its hooks", fix),
            (Ok(()), None) => Check::pass(name, "its settings lead here, and its hook answered"),
        },
        State::Outdated => {
            Check::warn(name, "wired in part, or to another binary or home", install)
        }
        State::Unwired if found => Check::warn(name, "not wired for all projects", install),
        State::Unwired => return None,
    })
}

const MEND: &str = "fix any check above, or install Keepwell again and run `keepwell init`";

/// Runs a client's start hook as the client does: by its command line, in a shell.
fn call_hook(client: &dyn Client, setup: &Setup) -> io::Result<()> {
    let (program, flag) = match setup.shell() {
        Shell::Posix | Shell::PosixGroup => ("/bin/sh", "-c"),
        Shell::PowerShell | Shell::AnyOfWindows => ("powershell", "-Command"),
    };
    let line = setup.hook_command(client.id(), Event::SessionStart, setup.shell());
    let answer = exchange(
        keepwell_system::command(program).args([flag, &line]),
        &[json!({PROBE: true})],
        None,
    )?
    .to_string();
    if answer.contains(PROBE) { Ok(()) } else { Err(io::Error::other(one_line(&answer, 300))) }
}

fn check_server(setup: &Setup) -> Check {
    let client = json!({"name": "keepwell-doctor", "version": env!("CARGO_PKG_VERSION")});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}),
    ];
    let words = setup.mcp_command();
    let tools = exchange(keepwell_system::command(&words[0]).args(&words[1..]), &messages, Some(2))
        .and_then(|answer| {
            let tools = answer["result"]["tools"].as_array();
            tools.map(Vec::len).ok_or_else(|| io::Error::other(one_line(&answer.to_string(), 300)))
        });
    match tools {
        Ok(tools) => Check::pass("MCP server", format!("it started and listed {tools} tools")),
        Err(fault) => Check::warn("MCP server", format!("it fails: {fault}"), MEND),
    }
}

/// Sends lines of JSON to a command, and gives its answer to the request `id`. Without one, its input
/// is closed and its first line is the answer.
fn exchange(command: &mut Command, messages: &[Value], id: Option<u64>) -> io::Result<Value> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
    // A command that has gone is known by its silence.
    let _ = messages.iter().try_for_each(|message| writeln!(input, "{message}"));
    let _open = id.map(|_| input);

    let (sender, answer) = mpsc::channel();
    thread::spawn(move || {
        let lines = BufReader::new(output).lines().map_while(Result::ok);
        let mut answers = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        sender.send(answers.find(|answer| answer["id"].as_u64() == id))
    });
    let answer = answer.recv_timeout(ANSWER_TIMEOUT).ok().flatten();
    child.kill().and_then(|()| child.wait())?;
    answer.ok_or_else(|| io::Error::other("it gave no answer"))
}

#[cfg(test)]
mod tests {
    use keepwell_core::{Machine, Verdict};

    use super::*;
    use crate::clients::client;
    use crate::install::Plan;

    #[test]
    fn wiring_that_is_right_on_paper_fails_if_nothing_answers() {
        let home = tempfile::tempdir().unwrap();
        let setup =
            Setup::new(Machine::at(home.path()), &home.path().join("gone/keepwell"), home.path())
                .unwrap();
        Plan::install(&[client("gemini").unwrap()], &setup)[0].apply(&setup);
        let [hook, server] = &examine(&setup)[..] else { panic!("not two checks") };
        assert_eq!(
            (hook.verdict, &*hook.detail),
            (Verdict::Warn, "its hook fails: it gave no answer")
        );
        assert_eq!(server.verdict, Verdict::Warn);
    }
}
