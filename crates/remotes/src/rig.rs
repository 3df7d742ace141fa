//! Throwaway database servers for tests, run by the repository's `tests/rig/start-backend`.
//!
//! A test that uses this is ignored by default: the first start installs the server.

use std::path::Path;
use std::process::Output;

use tempfile::TempDir;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/rig/start-backend");

/// A server on loopback, which is stopped and deleted when this is dropped.
#[derive(Debug)]
pub struct Server {
    kind: &'static str,
    folder: TempDir,
    url: String,
}

impl Server {
    /// Starts an empty `postgres`, `pgbouncer`, `mongodb`, `clickhouse` or `clickhouse-18`, or panics.
    pub fn start(kind: &'static str) -> Self {
        let mut server = Self { kind, folder: TempDir::new().unwrap(), url: String::new() };
        server.url = server.must(kind);
        server
    }

    /// An administrator's URL, password included.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The folder that holds its data, settings and `log`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Begins an outage.
    pub fn stop(&self) {
        self.must("stop");
    }

    /// Ends an outage, with the same data and URL.
    pub fn resume(&self) {
        self.must(self.kind);
    }

    fn run(&self, verb: &str) -> std::io::Result<Output> {
        keepwell_system::command(SCRIPT).arg(verb).arg(self.folder()).output()
    }

    fn must(&self, verb: &str) -> String {
        let output = self.run(verb).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A second panic would hide the test's own.
        self.run("stop").ok();
    }
}
