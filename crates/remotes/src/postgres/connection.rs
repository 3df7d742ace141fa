//! One connection, made when it is first needed and again after it is lost.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, iter};

use futures_util::future::join3;
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::config::{ChannelBinding, Host, SslMode, SslNegotiation};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, RemoteUrl, Result};

const CONNECTING: Duration = Duration::from_secs(20);
const ANSWERING: Duration = Duration::from_secs(300);

/// Turns off the compiling of statements, which the policies' subqueries would set off, and which
/// takes longer than the statements themselves; and makes room to merge a text index's pending
/// entries in one go.
const BEGIN: &str = "BEGIN; SET LOCAL jit = off; SET LOCAL work_mem = '32MB'";

/// How PgBouncer and Supavisor turn a login away. Their codes say only that something failed.
const POOLER_REFUSALS: [&str; 5] =
    ["authentication failed", "no such user", "tenant/user", "user not found", "wrong password"];

/// Drives every connection. It is never dropped, so a connection may be dropped on any thread.
static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

pub(super) struct Connection {
    config: Config,
    /// The file of authorities to trust in place of the system's.
    authorities: Option<String>,
    client: Option<Client>,
}

impl Connection {
    /// Reads a URL as libpq does, but for TLS: it is on unless the server is this machine, and the
    /// certificate is always verified.
    pub(super) fn new(url: &RemoteUrl) -> Result<Self> {
        let (mut mode, mut authorities, mut others) = (None, None, Vec::new());
        for pair in url.query().split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", name)) => mode = Some(ssl_mode(name)?),
                Some(("sslrootcert", "system")) => {}
                Some(("sslrootcert", path)) => {
                    authorities = Some(percent_decode_str(path).decode_utf8_lossy().into_owned());
                }
                // Supabase adds these for Prisma and Vercel. A pooler needs nothing special here.
                Some(("pgbouncer" | "supa", _)) => {}
                _ => others.push(pair),
            }
        }
        let place = format!("postgres://{}?{}", url.hosts(), others.join("&"));
        let mut config: Config = place.parse().map_err(|why| Error::Url(describe(&why)))?;
        if !url.path().is_empty() || config.get_dbname().is_none() {
            config.dbname(url.database());
        }
        if let Some(user) = url.user() {
            config.user(user);
        }
        if let Some(password) = url.password() {
            config.password(password);
        }
        let needs_tls = authorities.is_some()
            || config.get_channel_binding() == ChannelBinding::Require
            || config.get_ssl_negotiation() == SslNegotiation::Direct;
        let plain = !needs_tls && is_local(&config);
        config.ssl_mode(mode.unwrap_or(if plain { SslMode::Disable } else { SslMode::Require }));
        config.application_name("keepwell");
        Ok(Self { config, authorities, client: None })
    }

    /// The same login on the database that every server has, from which others are created.
    pub(super) fn to_maintenance(&self) -> Self {
        let mut config = self.config.clone();
        config.dbname("postgres");
        Self { config, authorities: self.authorities.clone(), client: None }
    }

    pub(super) fn database(&self) -> &str {
        self.config.get_dbname().unwrap_or_default()
    }

    pub(super) fn user(&self) -> &str {
        self.config.get_user().unwrap_or_default()
    }

    /// Waits for `call`. A connection that fails is let go, and the next call makes another.
    pub(super) fn run<T>(&mut self, call: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let client = match self.client.take().filter(|client| !client.is_closed()) {
            Some(client) => client,
            None => {
                let aside = format!(
                    "; a pooler also gives none if there is no database {:?}",
                    self.database()
                );
                wait(self.connect_timeout(), &aside, self.connect())?
            }
        };
        let answer = wait(ANSWERING, "", call(&client));
        if !matches!(answer, Err(Error::Unreachable(_))) {
            self.client = Some(client);
        }
        answer
    }

    /// Waits for `call`, which must send all its statements at once, within a transaction.
    ///
    /// A pooler lends a connection for one transaction, so settings go with each. They take no round
    /// trip of their own. Supavisor would lose an answer if two transactions were sent together.
    pub(super) fn transact<T>(
        &mut self,
        call: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        self.run(async |client| {
            let (begun, answer, committed) =
                join3(client.batch_execute(BEGIN), call(client), client.batch_execute("COMMIT"))
                    .await;
            begun?;
            let answer = answer?;
            committed?;
            Ok(answer)
        })
    }

    /// Runs statements in one transaction.
    pub(super) fn execute(&mut self, statements: &[String]) -> Result<()> {
        self.run(async |client| Ok(client.batch_execute(&statements.join(";\n")).await?))
    }

    /// As in libpq, the URL's `connect_timeout` is for each host, and covers the login too.
    fn connect_timeout(&self) -> Duration {
        let hosts = self.config.get_hosts().len().max(1) as u32;
        self.config.get_connect_timeout().map_or(CONNECTING, |each| each.saturating_mul(hosts))
    }

    async fn connect(&self) -> Result<Client> {
        if self.config.get_ssl_mode() == SslMode::Disable {
            let (client, connection) = self.config.connect(NoTls).await?;
            tokio::spawn(connection);
            return Ok(client);
        }
        let (client, connection) = self.config.connect(MakeRustlsConnect::new(self.tls()?)).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    fn tls(&self) -> Result<ClientConfig> {
        let failed = |cause: rustls::Error| Error::Failed(format!("TLS: {cause}"));
        #[allow(deprecated, reason = "the alternative, aws-lc, takes minutes to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().map_err(failed)?;
        let builder = match &self.authorities {
            Some(path) => builder.with_root_certificates(authorities(path)?),
            None => builder.with_platform_verifier().map_err(failed)?,
        };
        let mut tls = builder.with_no_client_auth();
        if self.config.get_ssl_negotiation() == SslNegotiation::Direct {
            tls.alpn_protocols = vec![b"postgresql".to_vec()];
        }
        Ok(tls)
    }
}

/// Waits for `work`. If it takes too long, the error ends with `aside`.
fn wait<T>(timeout: Duration, aside: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = RUNTIME.as_ref().map_err(|cause| Error::Failed(cause.to_string()))?;
    let answer = runtime.block_on(async { tokio::time::timeout(timeout, work).await });
    answer
        .map_err(|_| Error::Unreachable(format!("no answer in {} s{aside}", timeout.as_secs())))?
}

fn ssl_mode(name: &str) -> Result<SslMode> {
    match name {
        "disable" => Ok(SslMode::Disable),
        "allow" | "prefer" => Ok(SslMode::Prefer),
        "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
        _ => Err(Error::Url("sslmode must be disable, prefer, require or verify-full".into())),
    }
}

fn is_local(config: &Config) -> bool {
    let local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        }
        #[allow(unreachable_patterns, reason = "the driver has no Unix sockets on Windows")]
        _ => true,
    };
    config.get_hosts().iter().all(local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn authorities(path: &str) -> Result<RootCertStore> {
    let unusable = |why: String| Error::Url(format!("sslrootcert {path}: {why}"));
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(found.map_err(|why| unusable(why.to_string()))?);
    if store.is_empty() { Err(unusable("it holds no certificate".into())) } else { Ok(store) }
}

/// An error of the driver, with its causes.
fn describe(error: &tokio_postgres::Error) -> String {
    let causes = iter::successors(error.source(), |&cause| cause.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            // The driver tells the kinds of its own errors apart only in words.
            let text = describe(&error);
            return if text.contains("TLS handshake") {
                Self::Unreachable(format!(
                    "{text}; add ?sslrootcert=FILE to the URL to trust the server's own \
                     authority, or ?sslmode=disable to go without TLS"
                ))
            } else if text.contains("password missing") {
                Self::Login("the server wants a password".into())
            } else if text.contains("did not use channel binding") {
                Self::Login(
                    "the URL has channel_binding=require, which this server or its pooler does \
                     not offer"
                        .into(),
                )
            } else if error.is_closed() || error.source().is_some_and(|it| it.is::<io::Error>()) {
                Self::Unreachable(text)
            } else {
                Self::Failed(text)
            };
        };
        // The detail is left out, for it may quote a row.
        refused(refusal.code().code(), refusal.message().to_owned())
    }
}

/// What a server or a pooler means by an error.
fn refused(code: &str, message: String) -> Error {
    let says = |words: &&str| message.to_lowercase().contains(words);
    match code {
        "3D000" | "3F000" | "42P01" => Error::Empty,
        "42501" | "25006" => Error::Denied(message),
        "08P01" | "XX000" if POOLER_REFUSALS.iter().any(says) => Error::Login(message),
        "XX000" if says(&"(emaxconn") => Error::Unreachable(message),
        "08P01" if says(&"no such database") => Error::Failed(message),
        code if code.starts_with("28") => Error::Login(message),
        code if ["08", "57P", "53300"].iter().any(|class| code.starts_with(class)) => {
            Error::Unreachable(message)
        }
        _ => Error::Failed(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> Result<Config> {
        Ok(Connection::new(&url.parse()?)?.config)
    }

    #[test]
    fn only_this_machine_is_spoken_to_in_the_clear_unasked() {
        for (place, mode) in [
            ("localhost", SslMode::Disable),
            ("[::1]:5433/db", SslMode::Disable),
            ("localhost?sslmode=verify-full", SslMode::Require),
            ("localhost?sslrootcert=ca.pem", SslMode::Require),
            ("localhost?channel_binding=require", SslMode::Require),
            ("localhost?sslnegotiation=direct", SslMode::Require),
            ("localhost,db.example", SslMode::Require),
            ("localhost?hostaddr=192.0.2.1", SslMode::Require),
            ("db.example", SslMode::Require),
            ("db.example?connect_timeout=3&sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(
                read(&format!("postgres://{place}")).unwrap().get_ssl_mode(),
                mode,
                "{place}"
            );
        }
    }

    #[test]
    fn the_urls_of_neon_and_supabase_are_taken_as_they_are_given() {
        let neon = "postgresql://alex:pw@ep-a-1-pooler.us-east-2.aws.neon.tech/neondb\
                    ?sslmode=require&channel_binding=require&options=endpoint%3Dep-a-1";
        let config = read(neon).unwrap();
        assert_eq!(config.get_channel_binding(), ChannelBinding::Require);
        assert_eq!(config.get_options(), Some("endpoint=ep-a-1"));
        let supabase = "postgres://postgres.abc:pw@aws-0-us-east-1.pooler.supabase.com:6543/postgres?pgbouncer=true&supa=base-pooler.x";
        let config = read(supabase).unwrap();
        assert_eq!((config.get_user(), config.get_ports()), (Some("postgres.abc"), &[6543][..]));
    }

    #[test]
    fn a_pooler_that_turns_a_login_away_is_not_taken_to_be_offline() {
        for (code, message, meaning) in [
            ("08P01", "SASL authentication failed", Error::Login as fn(String) -> Error),
            ("XX000", "Tenant or user not found", Error::Login),
            ("XX000", "(ENOTFOUND) tenant/user postgres.abc not found", Error::Login),
            ("XX000", "(EMAXCONNSESSION) max clients reached in session mode", Error::Unreachable),
            ("08P01", "no such database: keepwell", Error::Failed),
            ("08P01", "no more connections allowed (max_client_conn)", Error::Unreachable),
        ] {
            assert_eq!(refused(code, message.into()), meaning(message.into()));
        }
    }

    #[test]
    fn a_url_is_decoded_and_an_unknown_option_named() {
        let config = read("postgresql://a%40b:p%2Fw@localhost").unwrap();
        assert_eq!(config.get_user(), Some("a@b"));
        assert_eq!(config.get_password(), Some(&b"p/w"[..]));
        assert_eq!(config.get_dbname(), Some("keepwell"));
        let error = read("postgres://a:hunter2@localhost?colour=red").unwrap_err().to_string();
        assert!(error.contains("colour") && !error.contains("hunter2"), "{error}");
    }
}
