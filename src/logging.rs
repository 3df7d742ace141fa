//! Where the library's `tracing` events go.

use std::io;

use keepwell_core::Home;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::OptionalWriter;
use tracing_subscriber::prelude::*;

/// Shows events on stderr as `-v` or `KEEPWELL_LOG` asks. A process that runs `unwatched` also logs
/// to the home, but never what other crates say, which may quote the user.
pub(crate) fn start(home: &Home, verbose: u8, unwatched: bool) -> anyhow::Result<()> {
    let own = |level| Targets::new().with_target("keepwell", level);
    let asked = home.machine().var("KEEPWELL_LOG").map(|filter| match filter.parse() {
        Ok(level) => Ok(own(level)),
        Err(_) => filter.parse::<Targets>(),
    });
    let shown = match (verbose, &asked) {
        (0, Some(Ok(filter))) => Some(filter.clone()),
        (0, _) => None,
        (1, _) => Some(own(Level::DEBUG)),
        _ => Some(own(Level::TRACE)),
    };
    let stderr =
        shown.map(|it| tracing_subscriber::fmt::layer().with_writer(io::stderr).with_filter(it));
    let home = home.clone();
    let file = unwatched.then(|| {
        let log = move || OptionalWriter::from(home.open_log());
        tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_writer(log)
            .with_filter(own(Level::INFO))
    });
    if stderr.is_some() || file.is_some() {
        tracing_subscriber::registry().with(stderr).with(file).try_init()?;
    }
    match asked {
        Some(Err(error)) if !unwatched => anyhow::bail!("bad filter in KEEPWELL_LOG: {error}"),
        _ => Ok(()),
    }
}
