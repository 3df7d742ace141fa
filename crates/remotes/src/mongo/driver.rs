//! The driver, behind two blocking calls that take and give plain documents.

use std::sync::LazyLock;
use std::time::Duration;

use mongodb::bson::{Document, RawDocumentBuf, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, ServerMonitoringMode};
use tokio::runtime::{Builder, Runtime};

use crate::{Error, RemoteUrl, Result};

/// How long a call may take. The driver itself would wait for ever on a silent connection.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// How long a server is looked for, unless the URL says. Being offline must show soon.
const SEARCH: Duration = Duration::from_secs(10);

pub(super) struct Driver {
    client: mongodb::Client,
    /// The database that holds the collections.
    pub(super) database: String,
}

impl Driver {
    pub(super) fn new(url: &RemoteUrl) -> Result<Self> {
        let client = wait(async {
            let mut options = ClientOptions::parse(url.expose()).await?;
            options.server_selection_timeout.get_or_insert(SEARCH);
            // A sync is over too soon to gain from the second connection that streaming takes.
            options.server_monitoring_mode.get_or_insert(ServerMonitoringMode::Poll);
            options.app_name.get_or_insert_with(|| "keepwell".into());
            mongodb::Client::with_options(options)
        })?;
        Ok(Self { client, database: url.database() })
    }

    pub(super) fn command(&self, command: Document) -> Result<Document> {
        self.command_on(&self.database, command)
    }

    /// Runs a command. One that writes can succeed with `writeErrors`, which are the caller's.
    pub(super) fn command_on(&self, database: &str, command: Document) -> Result<Document> {
        let reply = wait(async { self.client.database(database).run_command(command).await })?;
        reply.get_document("writeConcernError").map_or(Ok(()), |error| Err(refusal(error)))?;
        Ok(reply)
    }

    /// Runs a command that writes documents, all of which must be accepted.
    pub(super) fn write(&self, command: Document) -> Result<()> {
        write_errors(&self.command(durable(command))?).next().map_or(Ok(()), |it| Err(refusal(it)))
    }

    /// Runs a command that answers with a cursor, and reads that to its end.
    pub(super) fn cursor(&self, command: Document) -> Result<Vec<RawDocumentBuf>> {
        wait(async {
            let database = self.client.database(&self.database);
            let (mut cursor, mut found) = (database.run_cursor_command(command).await?, Vec::new());
            while cursor.advance().await? {
                found.push(cursor.current().to_owned());
            }
            Ok(found)
        })
    }

    pub(super) fn aggregate(
        &self,
        from: &str,
        stages: Vec<Document>,
    ) -> Result<Vec<RawDocumentBuf>> {
        // Otherwise the first batch has 101 documents, and most answers take a second trip.
        let cursor = doc! { "batchSize": i32::MAX };
        self.cursor(doc! { "aggregate": from, "pipeline": stages, "cursor": cursor })
    }
}

/// A write that is acknowledged only once a change of primary cannot undo it.
pub(super) fn durable(mut command: Document) -> Document {
    command.insert("writeConcern", doc! { "w": "majority" });
    command
}

pub(super) fn write_errors(reply: &Document) -> impl Iterator<Item = &Document> {
    reply.get_array("writeErrors").into_iter().flatten().filter_map(|error| error.as_document())
}

/// An error that came within a reply.
pub(super) fn refusal(error: &Document) -> Error {
    classify(error.get_i32("code").unwrap_or(0), error.get_str("errmsg").unwrap_or("no reason"))
}

fn classify(code: i32, message: &str) -> Error {
    match code {
        // The rest is the command, with the user's text in it.
        13 => Error::Denied(message.split(" { ").next().unwrap_or(message).into()),
        18 => Error::Login(message.into()),
        // Shutting down, or no longer the primary.
        91 | 189 | 10107 | 11600 | 11602 | 13435 => Error::Unreachable(message.into()),
        _ => Error::Failed(message.into()),
    }
}

fn wait<T>(call: impl Future<Output = mongodb::error::Result<T>>) -> Result<T> {
    // It has a thread so that the driver can watch its servers between calls.
    static RUNTIME: LazyLock<std::io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());
    let runtime = RUNTIME.as_ref().map_err(|cause| Error::Failed(cause.to_string()))?;
    let outcome = runtime.block_on(async { tokio::time::timeout(CALL_TIMEOUT, call).await });
    outcome.map_err(|_| Error::Unreachable("it did not answer in time".into()))?.map_err(explain)
}

fn explain(error: mongodb::error::Error) -> Error {
    let message = error.kind.to_string();
    match *error.kind {
        ErrorKind::Command(error) => classify(error.code, &error.message),
        ErrorKind::Authentication { .. } => Error::Login(message),
        ErrorKind::InvalidArgument { .. } | ErrorKind::InvalidTlsConfig { .. } => {
            Error::Url(message)
        }
        ErrorKind::ServerSelection { .. } => {
            // The whole is a description of each server. Its last error says enough.
            let cause =
                message.rsplit_once("Kind: ").and_then(|(_, it)| it.split(", labels").next());
            Error::Unreachable(cause.unwrap_or("no server answered").into())
        }
        ErrorKind::Io(_)
        | ErrorKind::ConnectionPoolCleared { .. }
        | ErrorKind::DnsResolve { .. } => Error::Unreachable(message),
        _ => Error::Failed(message),
    }
}
