//! Listening.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{io, thread};

use axum::serve::ListenerExt;
use keepwell_core::{Home, Keys, ServerConfig};
use tokio::sync::oneshot;
use tokio::time::timeout_at;

use crate::app::{App, Shared};
use crate::routes;

/// The most operations that run at once, of all members together. Each may have a connection to
/// the database, and PostgreSQL allows 100 unless told otherwise.
const WORKERS: usize = 64;

/// How long a server that is told to stop goes on. Docker kills it after ten seconds.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another program has the port.
    #[error("port {0} is taken; `serve --port` or the setting server.port chooses another")]
    Taken(u16),
    /// Other machines could connect, but none could come in.
    #[error("{0} is open to other machines, and there is no key yet; run `keepwell keys create`")]
    NoKey(SocketAddr),
    /// The system refused.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// The store or the database could not be opened.
    #[error(transparent)]
    Store(#[from] keepwell_core::Error),
}

/// A server that has its port, and answers once it is run.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    app: App,
}

impl Server {
    /// Opens the store in `home`, reaches the database and takes the port.
    ///
    /// `binary` is Keepwell's, which is run for the background work that follows a change.
    pub fn bind(home: Home, config: ServerConfig, binary: PathBuf) -> Result<Self, Error> {
        let wanted = SocketAddr::new(config.bind, config.port);
        let app = Shared::new(home, config, binary)?;
        if Keys(&app.database).keys().map_err(keepwell_core::Error::from)?.is_empty()
            && !wanted.ip().is_loopback()
        {
            return Err(Error::NoKey(wanted));
        }
        let refused = |cause: io::Error| match cause.kind() {
            io::ErrorKind::AddrInUse => Error::Taken(wanted.port()),
            _ => Error::Listen(wanted, cause),
        };
        let listener = TcpListener::bind(wanted).map_err(refused)?;
        listener.set_nonblocking(true).map_err(refused)?;
        Ok(Self { address: listener.local_addr().map_err(refused)?, listener, app })
    }

    /// Where this machine reaches it, such as `http://127.0.0.1:7437`.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}")
    }

    /// Answers requests for as long as the process lives.
    pub fn run(self) -> io::Result<()> {
        self.run_until(|| {
            loop {
                thread::park();
            }
        })
    }

    /// Answers requests until `wait` returns. Those under way then have a few seconds to finish.
    pub fn run_until(self, wait: impl FnOnce()) -> io::Result<()> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.enable_all().max_blocking_threads(WORKERS).build()?;
        let listener =
            runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) })?;
        // A connection that cannot be told not to wait is only slower.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let (stop, stopped) = oneshot::channel::<()>();
        let app = self.app.clone();
        let serving = runtime.spawn(async move {
            tokio::spawn(app.clone().keep_current());
            let serve = axum::serve(listener, routes::router(app));
            serve.with_graceful_shutdown(async move { _ = stopped.await }).await
        });

        wait();
        drop(stop);
        let deadline = Instant::now() + STOP_TIMEOUT;
        // What is cut off has not been answered, and loses no more than it would by a kill.
        let _cut_off = runtime.block_on(async { timeout_at(deadline.into(), serving).await });
        runtime.shutdown_timeout(deadline.saturating_duration_since(Instant::now()));
        Ok(())
    }
}
