//! `keepwell start`

use anyhow::{Result, bail};
use keepwell_core::Watching;

use crate::context::Context;

/// Archive sessions as they change, in the background
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell start --serve")]
pub(crate) struct Args {
    /// Run the server too, as the settings under `server` say
    #[arg(long)]
    serve: bool,
}

pub(crate) fn run(Args { serve }: Args, context: &Context) -> Result<()> {
    if serve {
        super::serve::check_can_serve(context)?;
    }
    let watcher = Watching::new(&context.home).start(&context.lasting_binary()?, serve)?;
    if serve && watcher.url.is_none() {
        let service = Watching::new(&context.home)
            .service_file()
            .map(|_| "`keepwell service install --serve`");
        let instead = service.unwrap_or("`keepwell stop`, then this again");
        bail!("the watcher is running without the server; run {instead}");
    }
    let link = watcher.url.as_deref().map(|url| super::serve::link(url, context)).transpose()?;
    context.print(&watcher, |out| {
        writeln!(out, "Watching, as process {}. `keepwell stop` ends it.", watcher.pid)?;
        Ok(link.map_or(Ok(()), |link| writeln!(out, "This link opens the dashboard: {link}"))?)
    })
}
