//! `keepwell serve`

use std::net::IpAddr;

use anyhow::Result;
use keepwell_web::Server;
use serde_json::json;

use crate::context::Context;
use crate::output::{ID, Styled};

/// Open the dashboard, and serve REST and MCP over HTTP
#[derive(clap::Args)]
#[command(after_help = "Example:\n  keepwell serve --port 8080 --no-open")]
pub(crate) struct Args {
    /// The port; 0 takes any that is free [default: the setting server.port, else 7437]
    #[arg(long, short)]
    port: Option<u16>,
    /// The address to listen on; any but loopback needs a key to exist [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<IpAddr>,
    /// A name by which the server may be called, besides localhost and its addresses
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Print the link without opening it
    #[arg(long)]
    no_open: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut config = context.home.config()?.server;
    config.port = args.port.unwrap_or(config.port);
    config.bind = args.bind.unwrap_or(config.bind);
    config.hosts.extend(args.allow_host);
    let server = Server::bind(context.home.clone(), config)?;
    let (url, link) = (server.url(), server.link());
    context.print(&json!({ "url": url, "link": link }), |out| {
        writeln!(out, "Serving on {url} until Ctrl-C. This link signs you in:")?;
        Ok(writeln!(out, "{}", link.styled(ID))?)
    })?;
    if !args.no_open && context.is_interactive() {
        // Where there is no browser, the link has been printed.
        let _ = open::that_detached(&link);
    }
    Ok(server.run()?)
}
