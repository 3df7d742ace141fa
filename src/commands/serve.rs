//! `keepwell serve`

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::thread;

use anyhow::Result;
use keepwell_core::{Hosting, ServerConfig, Watching};
use keepwell_system::StopSignals;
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
    #[command(flatten)]
    database: DatabaseArgs,
    /// Print the link without opening it
    #[arg(long)]
    no_open: bool,
    /// Only print a new sign-in link, for the server that is running
    #[arg(long, conflicts_with = "openapi")]
    link: bool,
    /// Only print the OpenAPI document
    #[arg(long)]
    openapi: bool,
}

#[derive(clap::Args)]
pub(super) struct DatabaseArgs {
    /// Where keys and members' data are kept [default: the setting server.database, else a file]
    #[arg(long, value_name = "URL", global = true)]
    database: Option<String>,
}

impl DatabaseArgs {
    pub(super) fn config(self, context: &Context) -> Result<ServerConfig> {
        let mut config = context.home.config()?.server;
        config.database = self.database.or(config.database);
        Ok(config)
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    if args.openapi {
        let document = keepwell_web::openapi();
        return context.print(&document, |out| Ok(writeln!(out, "{document:#}")?));
    }
    let mut config = args.database.config(context)?;
    config.port = args.port.unwrap_or(config.port);
    config.bind = args.bind.unwrap_or(config.bind);
    config.hosts.extend(args.allow_host);
    if args.link {
        let address =
            if config.bind.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { config.bind };
        let watcher = Watching::new(&context.home).watcher()?.filter(|_| args.port.is_none());
        let url = watcher.and_then(|watcher| watcher.url);
        let url =
            url.unwrap_or_else(|| format!("http://{}", SocketAddr::new(address, config.port)));
        let link = link(&url, context)?;
        return context
            .print(&json!({ "url": url, "link": link }), |out| Ok(writeln!(out, "{link}")?));
    }
    let server = bind(config, context)?;
    let (url, signals) = (server.url(), StopSignals::catch()?);
    let link = link(&url, context)?;
    context.print(&json!({ "url": url, "link": link }), |out| {
        writeln!(out, "Serving on {url} until Ctrl-C. This link signs you in, once:")?;
        Ok(writeln!(out, "{}", link.styled(ID))?)
    })?;
    if !args.no_open && context.is_interactive() {
        // Where there is no browser, the link has been printed.
        let _ = open::that_detached(&link);
    }
    Ok(server.run_until(|| signals.wait())?)
}

/// Serves on another thread for as long as the process lives, and says where.
pub(super) fn in_background(context: &Context) -> Result<String> {
    let server = bind(context.home.config()?.server, context)?;
    let (url, context) = (server.url(), context.clone());
    thread::spawn(move || server.run().map_err(|why| context.warn(format!("cannot serve: {why}"))));
    Ok(url)
}

/// Fails now for whatever would keep a watcher from serving, where nobody would see it.
pub(super) fn check_can_serve(context: &Context) -> Result<()> {
    if Watching::new(&context.home).watcher()?.is_none_or(|watcher| watcher.url.is_none()) {
        bind(context.home.config()?.server, context)?;
    }
    Ok(())
}

/// A link that signs one browser in as the owner of the server at `url`.
pub(super) fn link(url: &str, context: &Context) -> Result<String> {
    Ok(format!("{url}/sign-in?code={}", Hosting::new(&context.home).new_sign_in_code()?))
}

fn bind(config: ServerConfig, context: &Context) -> Result<Server> {
    Ok(Server::bind(context.home.clone(), config, context.binary()?)?)
}
