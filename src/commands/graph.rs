//! `keepwell graph`

use std::io::Write;

use anyhow::Result;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Key, Name, Node};
use keepwell_core::{Edge, End, Neighbours, Subject};
use serde_json::json;

use super::memory::render;
use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs};
use crate::output::{BOLD, DIM, Styled, Table, count, more};

/// List and relate entities, and see what lies around one or around a memory
///
/// A node is the name of an entity or the id of a memory. `remember --entity NAME` says what a
/// memory is about.
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Example: keepwell graph link checkout depends-on payments"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    page: PageArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the relations and memories around a node
    #[command(alias = "neighbours", alias = "neighbors")]
    Show {
        node: String,
        /// How many steps to follow
        #[arg(long, value_name = "N", default_value_t = 1)]
        depth: usize,
        /// The most relations to give
        #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        project: ProjectArgs,
    },
    /// List relations, newest first
    Relations {
        /// Only those with this label
        label: Option<Key>,
        #[command(flatten)]
        project: ProjectArgs,
        #[command(flatten)]
        page: PageArgs,
    },
    /// Add an entity, or change what is said of it
    Add {
        name: Name,
        /// What sort of thing it is, in any words
        #[arg(long, short)]
        kind: Option<String>,
        /// What it is
        #[arg(long, short, value_name = "TEXT")]
        description: Option<String>,
        /// In every project
        #[arg(long)]
        global: bool,
    },
    /// Forget an entity and its relations; the memories about it stay
    Forget {
        name: Name,
        /// The global one
        #[arg(long)]
        global: bool,
    },
    /// State a relation, to be read as a sentence
    Link {
        from: String,
        label: Key,
        to: String,
        /// In every project
        #[arg(long)]
        global: bool,
    },
    /// Take a relation back
    Unlink { from: String, label: Key, to: String },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let here = context.here(&keepwell)?;
    let place = |global: bool| (!global).then_some(&here);
    let done = |verb: &str, it: Subject| {
        context.print(&it, |out| Ok(writeln!(out, "{verb} {}", it.name.as_str().styled(BOLD))?))
    };
    match args.action {
        None => {
            let page = keepwell.graph().entities(
                args.project.or_at(&here, &keepwell)?.as_ref(),
                None,
                args.page.paging(),
            )?;
            context.print(&page, |out| {
                entities(out, &page.results)?;
                Ok(more(out, page.meta)?)
            })
        }
        Some(Action::Show { node, depth, limit, project }) => {
            let project = project.or_at(&here, &keepwell)?;
            let around = keepwell.graph().neighbours(
                project.as_ref(),
                &keepwell.graph().node(&node)?,
                depth,
                limit,
            )?;
            context.print(&around, |out| neighbours(out, &around))
        }
        Some(Action::Relations { label, project, page }) => {
            let page = keepwell.graph().relations(
                project.or_at(&here, &keepwell)?.as_ref(),
                label.as_ref(),
                page.paging(),
            )?;
            context.print(&page, |out| {
                if page.meta.total == 0 {
                    writeln!(out, "No relations. `keepwell graph link FROM LABEL TO` states one.")?;
                }
                page.results.iter().try_for_each(|edge| writeln!(out, "{}", sentence(edge)))?;
                Ok(more(out, page.meta)?)
            })
        }
        Some(Action::Add { name, kind, description, global }) => {
            done("Saved", keepwell.graph().describe_entity(place(global), name, kind, description)?)
        }
        Some(Action::Forget { name, global }) => {
            done("Forgot", keepwell.graph().forget_entity(place(global), &name)?)
        }
        Some(Action::Link { from, label, to, global }) => {
            let edge = keepwell.graph().relate(
                place(global),
                keepwell.graph().node(&from)?,
                label,
                keepwell.graph().node(&to)?,
            )?;
            context.print(&edge, |out| Ok(writeln!(out, "{}", sentence(&edge))?))
        }
        Some(Action::Unlink { from, label, to }) => {
            let (from, to) = (keepwell.graph().node(&from)?, keepwell.graph().node(&to)?);
            keepwell.graph().unrelate(Some(&here.project), &from, &label, &to)?;
            context.print(&json!({ "from": from, "label": label, "to": to }), |out| {
                Ok(writeln!(out, "Unlinked.")?)
            })
        }
    }
}

fn entities(out: &mut dyn Write, entities: &[Subject]) -> Result<()> {
    if entities.is_empty() {
        return Ok(writeln!(
            out,
            "No entities. `keepwell remember TEXT --entity NAME` makes one."
        )?);
    }
    let cell =
        |text: &Option<String>, width| one_line(&text.as_deref().unwrap_or("").safe(), width);
    let mut table =
        Table::headed(&["Entity", "Kind", "Memories", "Relations", "Description"]).numbers([2, 3]);
    for it in entities {
        table.row([
            it.name.as_str().safe().into_owned(),
            cell(&it.kind, 24),
            it.memories.to_string(),
            it.relations.to_string(),
            cell(&it.description, 60),
        ]);
    }
    Ok(table.write(out)?)
}

fn neighbours(out: &mut dyn Write, around: &Neighbours) -> Result<()> {
    writeln!(out, "{}", end(&around.centre))?;
    for words in around.entity.iter().flat_map(|it| it.kind.iter().chain(&it.description)) {
        writeln!(out, "{}", words.styled(DIM))?;
    }
    around.results.iter().try_for_each(|edge| writeln!(out, "  {}", sentence(edge)))?;
    if around.more {
        writeln!(
            out,
            "{}",
            format!("Cut short at {}: raise --limit", count(around.results.len(), "relation"))
                .styled(DIM)
        )?;
    }
    Ok(())
}

fn sentence(edge: &Edge) -> String {
    let automatic = if edge.automatic { " (automatic)".styled(DIM) } else { String::new() };
    format!(
        "{} {} {}{automatic}",
        end(&edge.from),
        format!("--{}->", edge.label).styled(DIM),
        end(&edge.to)
    )
}

fn end(end: &End) -> String {
    match end.node {
        Node::Memory(id) => render::line(id, &one_line(&end.text, 60)),
        Node::Entity(_) => end.text.styled(BOLD),
    }
}
