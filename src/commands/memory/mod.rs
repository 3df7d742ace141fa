//! `keepwell memory`

pub(super) mod batch;
pub(super) mod fields;
mod history;
mod list;
mod publish;
pub(super) mod render;
mod review;

use anyhow::Result;
use keepwell_core::model::{Audience, Memory, Scope, State};
use keepwell_core::{Draft, Feedback, Field};
use serde_json::json;

use self::fields::{CallerArgs, FieldArgs, read_text};
use crate::context::Context;
use crate::output::Styled;

/// List, change and review memories
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell memory list --kind decision")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    caller: CallerArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    List(Box<list::Args>),
    /// Show a memory, with where it came from and whether it still holds
    Show {
        id: String,
    },
    /// Change a memory; what is not named stays
    Edit {
        id: String,
        /// The new text, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: Option<String>,
        /// Change nothing unless the memory is still at this revision
        #[arg(long, value_name = "REVISION")]
        expect: Option<String>,
        /// Empty a field: key, tags, expires, subsystem, entity, branch or files
        #[arg(long, value_name = "FIELD", value_delimiter = ',')]
        clear: Vec<Field>,
        #[command(flatten)]
        fields: Box<FieldArgs>,
    },
    /// Keep a memory from fading, and move it up in briefings
    Pin {
        id: String,
    },
    /// Let a memory fade again
    Unpin {
        id: String,
    },
    /// Make a memory apply in every project
    Promote {
        id: String,
    },
    /// Say who gets a memory
    Audience {
        id: String,
        /// team, personal or local
        audience: Audience,
    },
    /// Make a memory history, with a newer one in its place
    Replace {
        old: String,
        new: String,
    },
    /// Say that a memory is true as it stands, and make its words your own
    #[command(alias = "accept")]
    Confirm {
        id: String,
        /// Take the change that a teammate has made to one of your standing rules
        #[arg(long)]
        theirs: bool,
    },
    Publish(publish::Args),
    /// Say that a memory or a finding which an agent was told here is wrong, or not useful
    Feedback {
        id: String,
        /// wrong forgets or dismisses it; not-useful keeps it out of briefings and hooks here; useful ends that
        feedback: Feedback,
    },
    /// Ask each member of your team to take one of your rules as their own
    Propose {
        id: String,
    },
    Review(review::Args),
    History(history::Args),
    /// Take back the last change to a memory, such as a forget
    Undo {
        id: String,
        /// Go back to this revision instead
        #[arg(long, value_name = "REVISION")]
        to: Option<String>,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let (keepwell, caller) = (context.open()?, args.caller.caller(context));
    let here = || context.here(&keepwell);
    let done =
        |verb: &str, memory: Memory| context.print(&memory, |out| render::done(out, verb, &memory));
    let edit = |id: &str, expected: Option<&str>, draft: Draft| {
        let saved = keepwell.memories().edit(&here()?, &caller, id, expected, draft)?;
        context.print(&saved, |out| render::saved(out, &saved))
    };
    let same = Draft::default();
    match args.action {
        Action::List(args) => list::run(&args, &caller, &keepwell, context),
        Action::Show { id } => {
            render::show(keepwell.workspace().find_memory_at(&here()?, &id)?, &keepwell, context)
        }
        Action::Edit { id, text, expect, clear, fields } => {
            let text = text.map(read_text).transpose()?.unwrap_or_default();
            edit(&id, expect.as_deref(), Draft { text, clear, ..fields.draft(&keepwell)? })
        }
        Action::Pin { id } => edit(&id, None, Draft { pinned: Some(true), ..same }),
        Action::Unpin { id } => edit(&id, None, Draft { pinned: Some(false), ..same }),
        Action::Promote { id } => edit(&id, None, Draft { scope: Some(Scope::Global), ..same }),
        Action::Audience { id, audience } => {
            edit(&id, None, Draft { audience: Some(audience), ..same })
        }
        Action::Replace { old, new } => {
            let old = keepwell.memories().replace(&caller, &old, &new)?;
            let stands = old.revision.state == State::Current;
            done(if stands { "Overridden here, and standing elsewhere:" } else { "Replaced" }, old)
        }
        Action::Confirm { id, theirs: true } => {
            done("Accepted", keepwell.memories().accept_theirs(&caller, &id)?)
        }
        Action::Confirm { id, .. } => {
            done("Confirmed", keepwell.memories().confirm(&here()?, &caller, &id)?)
        }
        Action::Publish(args) => publish::run(&args, &caller, &keepwell, context),
        Action::Feedback { id, feedback } => {
            let action =
                keepwell.recall().give_feedback(&caller, &here()?.project, &id, feedback)?;
            let receipt = action.map(|it| keepwell.memories().receipt(it)).transpose()?;
            let summary = receipt.map_or("Nothing had to change.".into(), |it| it.summary);
            context.print(&json!({ "id": id, "feedback": feedback, "summary": summary }), |out| {
                Ok(writeln!(out, "{}", summary.safe())?)
            })
        }
        Action::Propose { id } => {
            let memory = keepwell.memories().propose_to_team(&caller, &id)?;
            if let Some(project) = &memory.note.project
                && let Some(why) = keepwell.team().why_unsent(project)?
            {
                context.warn(why);
            }
            done("Proposed to the team:", memory)
        }
        Action::Review(args) => review::run(&args, &caller, &keepwell, context),
        Action::History(args) => history::run(&args, &keepwell, context),
        Action::Undo { id, to } => {
            let memory = keepwell.memories().undo(&caller, &id, to.as_deref())?;
            done(&format!("Now {}:", memory.revision.state), memory)
        }
    }
}
