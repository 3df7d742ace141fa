//! The tools of the `graph` profile.

use keepwell_core::model::text::one_line;
use keepwell_core::model::{Key, Name, Node};
use keepwell_core::{Edge, End, Paging};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::mcp::error::Result;
use crate::mcp::tool::{Call, Tool};

const PAGE: usize = 50;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Entities {
    #[serde(default)]
    cursor: usize,
}

impl Tool for Entities {
    const NAME: &str = "entities";
    const ABOUT: &str = "List the things that memories and relations are about, best known first.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let paging = Paging { offset: self.cursor, limit: PAGE };
        let page = call.keepwell.graph().entities(
            call.project(false).as_ref(),
            Some(call.agent()),
            paging,
        )?;
        let items = page.results.iter().map(|it| format!("{}\n", json!(it)));
        call.list("entities", (self.cursor..).zip(items).map(Ok), page.meta.next)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Relations {
    /// Only those with this label
    label: Option<String>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Relations {
    const NAME: &str = "relations";
    const ABOUT: &str = "List relations among entities and memories, newest first.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let label: Option<Key> = self.label.map(|label| label.parse()).transpose()?;
        let paging = Paging { offset: self.cursor, limit: PAGE };
        let page = call.keepwell.graph().relations(
            call.project(false).as_ref(),
            label.as_ref(),
            paging,
        )?;
        edges(call, &page.results, self.cursor, page.meta.next)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Neighbours {
    /// An entity's name or a memory's id
    node: String,
    /// How many steps to follow; by default 1
    depth: Option<usize>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Neighbours {
    const NAME: &str = "neighbours";
    const ABOUT: &str = "The relations and memories around an entity or a memory, nearest first.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let (node, end) =
            (call.keepwell.graph().node(&self.node)?, self.cursor.saturating_add(PAGE));
        let (project, depth) = (call.project(false), self.depth.unwrap_or(1));
        let around = call.keepwell.graph().neighbours(project.as_ref(), &node, depth, end)?;
        let rest = around.results.get(self.cursor..).unwrap_or_default();
        edges(call, rest, self.cursor, around.more.then_some(end))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Describe {
    name: String,
    /// Like service, library or person
    kind: Option<String>,
    description: Option<String>,
    /// In every project
    #[serde(default)]
    global: bool,
}

impl Tool for Describe {
    const NAME: &str = "describe";
    const ABOUT: &str = "Add an entity, or change what is said of it.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let place = (!self.global).then_some(&call.listener.place);
        let name: Name = self.name.parse()?;
        let entity =
            call.keepwell.graph().describe_entity(place, name, self.kind, self.description)?;
        Ok(call.confirm(format!("Keepwell saved the entity {}", json!(entity.name))))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Relate {
    /// An entity's name or a memory's id
    from: String,
    /// Like depends-on
    label: String,
    to: String,
    /// In every project
    #[serde(default)]
    global: bool,
    /// Take the relation back
    #[serde(default)]
    remove: bool,
}

impl Tool for Relate {
    const NAME: &str = "relate";
    const ABOUT: &str = "State a relation, which reads as a sentence: from, label, to.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let (keepwell, place) = (call.keepwell, &call.listener.place);
        let (from, label, to) = (
            keepwell.graph().node(&self.from)?,
            self.label.parse()?,
            keepwell.graph().node(&self.to)?,
        );
        if self.remove {
            keepwell.graph().unrelate(Some(&place.project), &from, &label, &to)?;
            return Ok(call.confirm("Keepwell took the relation back".into()));
        }
        keepwell.graph().relate((!self.global).then_some(place), from, label, to)?;
        Ok(call.confirm("Keepwell saved the relation".into()))
    }
}

/// The edges that begin at `cursor`.
fn edges(call: &Call<'_>, edges: &[Edge], cursor: usize, next: Option<usize>) -> Result<String> {
    let end = |End { node, text, .. }: &End| {
        let text = json!(one_line(text, 200));
        match node {
            Node::Entity(_) => text.to_string(),
            Node::Memory(id) => format!("[{}] {text}", id.short()),
        }
    };
    let item = |(at, Edge { from, label, to, automatic, .. }): (usize, &Edge)| {
        let automatic = if *automatic { " (automatic)" } else { "" };
        Ok((at, format!("- {} --{label}-> {}{automatic}\n", end(from), end(to))))
    };
    call.list("relations", (cursor..).zip(edges).map(item), next)
}
