//! A scripted HTTP server on loopback, for tests.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::{ApiKey, Service};

/// A server that records what it is sent. It lives as long as the test's process.
pub struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// What a [`Mock`] was sent.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path and query.
    pub path: String,
    /// The header lines, in lower case.
    pub headers: Vec<String>,
    /// The body; null if it is not JSON.
    pub body: Value,
}

/// What a [`Mock`] answers.
#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    sent: usize,
}

impl Reply {
    /// A 200 with this body.
    pub fn bytes(body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self { status: 200, headers: String::new(), sent: body.len(), body }
    }

    /// A 200 with this JSON.
    pub fn json(body: &Value) -> Self {
        Self::bytes(body.to_string())
    }

    /// The same body under another status.
    #[must_use]
    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// The same with one more header.
    #[must_use]
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// Promises the whole body, and hangs up after this much of it.
    #[must_use]
    pub fn cut_at(self, sent: usize) -> Self {
        Self { sent, ..self }
    }
}

impl Mock {
    /// A server that works out each reply.
    pub fn new(mut answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound port"));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Ok(request) = read(&stream) else { continue };
                let Reply { status, headers, body, sent } = answer(&request);
                log.lock().expect("no panic under the lock").push(request);
                let head = format!(
                    "HTTP/1.1 {status} \r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n",
                    body.len()
                );
                // A client may hang up on a reply that it refuses.
                let _ = stream.write_all(&[head.as_bytes(), &body[..sent]].concat());
            }
        });
        Self { url, requests }
    }

    /// A server that gives these replies in turn, and the last one from then on.
    pub fn answering(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies: Vec<_> = replies.into_iter().collect();
        Self::new(move |_| if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() })
    }

    /// Its address, with no path.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// This server as the model `test-model`, with the key `test-key`.
    pub fn service(&self) -> Service {
        Service { url: self.url.clone(), model: "test-model".into(), key: ApiKey::new("test-key") }
    }

    /// Every request so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().expect("no panic under the lock").clone()
    }
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path =
        head.next().and_then(|line| Some(line.split(' ').nth(1)?.to_owned())).unwrap_or_default();
    let headers: Vec<_> = head.map(|line| line.to_lowercase()).collect();
    let length =
        headers.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Request { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}
