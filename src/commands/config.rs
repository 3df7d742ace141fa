//! `keepwell config`

use anyhow::Result;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{DIM, Styled, Table};

/// Read and change settings
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell config set timezone Europe/Paris")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print one setting as it is in effect, or all of them
    Get { key: Option<String> },
    /// Change a setting; a list is JSON or separated by commas
    Set { key: String, value: String },
    /// Go back to a setting's default
    Unset { key: String },
    /// Print the path of the settings file
    Path,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let home = &context.home;
    let key = match args.action {
        Some(Action::Get { key: Some(key) }) => key,
        Some(Action::Set { key, value }) => home.set_from_text(&key, &value).map(|()| key)?,
        Some(Action::Unset { key }) => {
            home.set(&key, Value::Null)?;
            return show(&home.config()?.value(&key).unwrap_or_default(), context);
        }
        Some(Action::Path) => {
            let path = home.config_file();
            return context
                .print(&json!({ "path": path }), |out| Ok(writeln!(out, "{}", path.display())?));
        }
        Some(Action::Get { key: None }) | None => {
            let values = home.config()?.values();
            return context.print(&values, |out| {
                let mut table = Table::default();
                values.iter().for_each(|(key, value)| table.row([key.clone(), plain(value)]));
                Ok(table.write(out)?)
            });
        }
    };
    if key == "redact.patterns" {
        context.warn("memories, and sessions whose files are gone, lose the matches only by `keepwell redact --again`");
    }
    show(&home.config()?.value(&key)?, context)
}

fn show(value: &Value, context: &Context) -> Result<()> {
    context.print(value, |out| Ok(writeln!(out, "{}", plain(value))?))
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "not set".styled(DIM),
        Value::String(text) => text.safe().into_owned(),
        other => other.to_string(),
    }
}
