//! Stopping the server as a container's runtime does.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::sandbox::{Sandbox, succeeds};

const SERVE: [&str; 4] = ["serve", "--port", "0", "--json"];
const BODY: &str = r#"{"text": "Saved while stopping"}"#;

/// Ends the process even if the test fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ended_already = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(30), "{what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A save that the server has begun on, and whose body it waits for.
fn begin_save(address: &str, key: &str) -> TcpStream {
    let (mut connection, mut answer) = (TcpStream::connect(address).unwrap(), [0; 25]);
    let head = format!(
        "POST /v1/memories HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {key}\r\n\
         Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        BODY.len()
    );
    connection.write_all(head.as_bytes()).unwrap();
    connection.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 100 Continue\r\n\r\n");
    connection
}

/// Sends SIGTERM during two saves, of which one is then finished and the other never is.
fn stops_cleanly(sandbox: &Sandbox, serve: &mut Command, server_of: impl Fn(u32) -> String) {
    let key = sandbox.key(&["scripts"]);
    let (mut running, mut line) =
        (Running(serve.stdout(Stdio::piped()).spawn().unwrap()), String::new());
    BufReader::new(running.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let said: Value = serde_json::from_str(&line).unwrap();
    let address = said["url"].as_str().unwrap().trim_start_matches("http://");
    let (mut finished, _stalled) = (begin_save(address, &key), begin_save(address, &key));

    let kill = format!("kill -s TERM {}", server_of(running.0.id()));
    succeeds(sandbox.program("sh", "").args(["-c", &kill]));
    until("it should stop listening", || TcpStream::connect(address).is_err());
    finished.write_all(BODY.as_bytes()).unwrap();
    let answer = std::io::read_to_string(finished).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");

    until("it should end", || running.0.try_wait().unwrap().is_some());
    assert_eq!(running.0.wait().unwrap().code(), Some(0));
    assert_eq!(sandbox.memory_texts(), ["Saved while stopping"]);
}

#[test]
fn on_sigterm_the_server_finishes_what_it_has_begun_and_ends() {
    let sandbox = Sandbox::new();
    stops_cleanly(&sandbox, &mut sandbox.command("", &SERVE), |pid| pid.to_string());
}

#[test]
#[ignore = "needs user namespaces"]
fn it_does_so_as_process_1_too() {
    let sandbox = Sandbox::new();
    let mut serve = sandbox.program("unshare", "");
    serve.args(["--map-root-user", "--pid", "--kill-child", env!("CARGO_BIN_EXE_keepwell")]);
    stops_cleanly(&sandbox, serve.args(SERVE), |unshare| {
        let pid = succeeds(sandbox.program("pgrep", "").args(["-P", &unshare.to_string()]));
        let status = std::fs::read_to_string(format!("/proc/{}/status", pid.trim())).unwrap();
        assert!(
            status.lines().any(|it| it.starts_with("NSpid") && it.ends_with("\t1")),
            "{status}"
        );
        pid
    });
}
