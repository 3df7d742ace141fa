//! Another machine's Keepwell as a remote. The user's own `ssh` starts it, as git does, and the two
//! talk over its input and output.

mod process;
mod serving;
mod wire;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use keepwell_model::text::one_line;
use serde::de::DeserializeOwned;

use self::process::{Process, Target};
pub use self::serving::{OtherEnd, serve};
use self::wire::Request;
use crate::{
    Call, ConnectOptions, Digest, Entry, Error, Filter, Greeting, Remote, RemoteUrl, Result, Row,
    Search, Table, Total,
};

/// How long logging in, or one call, may take. `ssh` itself notices a dead line far sooner.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// The same for the calls in which the other end syncs its store, at first all of it.
const SYNC_TIMEOUT: Duration = Duration::from_secs(3600);

/// The most that is read of a first line.
const MAX_LINE_BYTES: u64 = 200;

struct Ssh {
    host: String,
    /// Dropping this closes the other end's input, and so it comes before `process`.
    requests: Option<Sender<Vec<u8>>>,
    replies: Receiver<Vec<u8>>,
    process: Option<Process>,
}

pub(crate) fn open(url: &RemoteUrl, options: &ConnectOptions) -> Result<Box<dyn Remote>> {
    let target = Target::of(url)?;
    let (process, input, output) = Process::start(&target, options)?;
    Ssh::over(target.host, input, output, Some(process)).introduced(target.home)
}

/// Connects to a [`serve`] that is reached in some other way.
pub fn connect(
    input: impl Read + Send + 'static,
    output: impl Write + Send + 'static,
) -> Result<Box<dyn Remote>> {
    Ssh::over("the other end".into(), input, output, None).introduced(None)
}

impl Ssh {
    /// A thread does the talking, as a pipe cannot be told to give up.
    fn over(
        host: String,
        input: impl Read + Send + 'static,
        mut output: impl Write + Send + 'static,
        process: Option<Process>,
    ) -> Self {
        let ((requests, to_send), (received, replies)) =
            (mpsc::channel::<Vec<u8>>(), mpsc::channel());
        thread::spawn(move || {
            let (mut input, mut line) = (BufReader::new(input), Vec::new());
            input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
            received.send(line).map_err(io::Error::other)?;
            to_send.iter().try_for_each(|request| {
                wire::send(&mut output, &request)?;
                received.send(wire::receive(&mut input)?).map_err(io::Error::other)
            })
        });
        Self { host, requests: Some(requests), replies, process }
    }

    fn introduced(mut self, home: Option<String>) -> Result<Box<dyn Remote>> {
        let line = String::from_utf8_lossy(&self.reply(CALL_TIMEOUT)?).into_owned();
        let (host, ours) = (&self.host, wire::version());
        match line.trim_end().strip_prefix(wire::NAME) {
            Some(theirs) if theirs == ours => {}
            Some(theirs) => {
                let theirs = one_line(theirs, 20);
                return Err(Error::Failed(format!(
                    "the Keepwell on {host} speaks version {theirs}, and this one {ours}; \
                     upgrade the older"
                )));
            }
            None if line.is_empty() => return Err(self.failure()),
            None => {
                return Err(Error::Failed(format!(
                    "the login shell on {host} printed {:?} before Keepwell could answer; have \
                     its start-up files print nothing unless it is interactive",
                    line.split(wire::NAME).next().unwrap_or_default().trim_end()
                )));
            }
        }
        self.ask::<()>(&Request::Open { home })?;
        Ok(Box::new(self))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let malformed = |why: serde_json::Error| Error::Malformed(why.to_string());
        let json = serde_json::to_vec(request).map_err(malformed)?;
        if self.requests.as_ref().is_none_or(|requests| requests.send(json).is_err()) {
            return Err(self.failure());
        }
        let syncs = matches!(request, Request::Greet | Request::Finish);
        let reply = self.reply(if syncs { SYNC_TIMEOUT } else { CALL_TIMEOUT })?;
        serde_json::from_slice::<Result<T>>(&reply)
            .map_err(|why| Error::Failed(format!("{} gave no sound answer: {why}", self.host)))?
    }

    fn call<T: DeserializeOwned>(&mut self, call: Call) -> Result<T> {
        self.ask(&Request::Call(call))
    }

    fn reply(&mut self, timeout: Duration) -> Result<Vec<u8>> {
        self.replies.recv_timeout(timeout).map_err(|why| match why {
            RecvTimeoutError::Disconnected => self.failure(),
            RecvTimeoutError::Timeout => {
                // A late reply must not be taken for that to the next request.
                self.requests = None;
                Error::Unreachable(format!("{} does not answer", self.host))
            }
        })
    }

    fn failure(&mut self) -> Error {
        self.requests = None;
        match &mut self.process {
            Some(process) => process.failure(&self.host),
            None => Error::Unreachable(format!("{} has hung up", self.host)),
        }
    }
}

impl Remote for Ssh {
    fn greet(&mut self) -> Result<Greeting> {
        self.ask(&Request::Greet)
    }

    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>> {
        self.ask(&Request::Migrate { dry_run })
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        self.call(Call::Digests { tables: tables.into(), filter: filter.clone() })
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        self.call(Call::List { table, filter: filter.clone() })
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        self.call(Call::Get { table, filter: filter.clone() })
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        self.call(Call::Put { table, rows: rows.into() })
    }

    fn stage(&mut self, table: Table, rows: Vec<Row>) -> Result<()> {
        self.ask(&Request::Stage { table, rows })
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        self.erase_all(&[table], filter)
    }

    fn erase_all(&mut self, tables: &[Table], filter: &Filter) -> Result<()> {
        self.ask(&Request::EraseAll { tables: tables.into(), filter: filter.clone() })
    }

    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        self.call(Call::Search { table, filter: filter.clone(), search: search.clone() })
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        self.call(Call::Totals { table, filter: filter.clone(), by: by.into() })
    }

    fn finish(&mut self) -> Result<Vec<String>> {
        self.ask(&Request::Finish)
    }

    /// Whoever can log in reads the whole store there, so there is nobody to keep apart.
    fn is_personal(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{conformance, folder};

    /// An end with no store, whose own rows the suite would not expect.
    impl OtherEnd for Box<dyn Remote> {
        fn remote(&mut self) -> &mut dyn Remote {
            &mut **self
        }

        fn sync(&mut self) -> Result<Vec<String>> {
            Ok(Vec::new())
        }
    }

    #[test]
    fn it_conforms() {
        let home = tempfile::tempdir().unwrap();
        conformance::run(&|| {
            let [(asked, ask), (answered, answer)] = [(); 2].map(|()| io::pipe().unwrap());
            let path = home.path().join("ssh");
            thread::spawn(move || serve(asked, answer, |_| folder::open_plain(&path)));
            connect(answered, ask).unwrap()
        });
    }
}
