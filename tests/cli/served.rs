//! A running server, and a client of it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use ureq::http::Request;

use crate::sandbox::Sandbox;

/// A server on a free port of loopback, which stops when this is dropped.
pub(crate) struct Served {
    process: Child,
    pub(crate) url: String,
}

impl Served {
    pub(crate) fn by(mut serve: Command) -> Self {
        let mut process = serve.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let said: Value = serde_json::from_str(&line).expect("the server should have started");
        Self { process, url: said["url"].as_str().unwrap().into() }
    }

    pub(crate) fn client(&self, key: &str) -> Client {
        Client::new(&self.url, key)
    }

    /// What `use` takes to sync with it.
    pub(crate) fn remote(&self, key: &str) -> String {
        self.url.replace("://", &format!("://{key}@"))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Sandbox {
    pub(crate) fn serve(&self) -> Served {
        Served::by(self.command("", &["serve", "--port", "0", "--json"]))
    }

    /// The text of a key that `keys create` makes with these arguments.
    pub(crate) fn key(&self, args: &[&str]) -> String {
        self.json(&[&["keys", "create"], args].concat())["key"].as_str().unwrap().into()
    }
}

pub(crate) struct Client {
    agent: ureq::Agent,
    url: String,
    key: String,
}

impl Client {
    /// With an empty key it sends none.
    pub(crate) fn new(url: &str, key: &str) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { agent: config.max_redirects(0).build().into(), url: url.into(), key: key.into() }
    }

    /// The status and the body that a line such as `GET /health` gets.
    pub(crate) fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if !self.key.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.key));
        }
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let mut response = match method {
            "GET" | "DELETE" => self.agent.run(request.body(()).unwrap()).unwrap(),
            _ => self.agent.run(request.body(body).unwrap()).unwrap(),
        };
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str, body: Value) -> Value {
        let (status, text) = self.send(line, &[], &body.to_string());
        assert_eq!(status, 200, "{line}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)
    }

    /// The message of a failure, which must have this status and the one shape.
    #[track_caller]
    pub(crate) fn fails(&self, line: &str, body: &str, expected: u16) -> String {
        let (status, text) = self.send(line, &[], body);
        assert_eq!(status, expected, "{line}: {text}");
        let error = &serde_json::from_str::<Value>(&text).unwrap()["error"];
        assert!(error["code"].is_string(), "{text}");
        error["message"].as_str().unwrap().into()
    }

    /// The answer of the MCP server at `path` to one request.
    #[track_caller]
    pub(crate) fn mcp(&self, path: &str, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let headers = [
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", "2025-06-18"),
        ];
        let (_, text) = self.send(&format!("POST {path}"), &headers, &request.to_string());
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{method}: {text}"))
    }

    /// All that a tool of the MCP server at `path` answers, failure or not.
    #[track_caller]
    pub(crate) fn tool(&self, path: &str, name: &str, arguments: Value) -> String {
        self.mcp(path, "tools/call", json!({"name": name, "arguments": arguments})).to_string()
    }
}

/// One field of each result of a page.
pub(crate) fn each(page: &Value, field: &str) -> Vec<Value> {
    page["results"].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
