//! The commands that define an author's collections, and the views through which others read them.

use mongodb::bson::{Document, doc};

use super::documents::validator;
use crate::roster::{ROSTER, Standing, table_of};
use crate::{Table, Visibility};

/// The `_id` of the roster's document that holds the version of the schema.
pub(super) const VERSION: &str = "schema";

/// The name of the vector index, where an author's revisions have one.
pub(super) const VECTOR_INDEX: &str = "meaning";

/// The limits of a share that are met by being equal, each with the field that it limits.
pub(super) const LIMITS: [(&str, &str); 4] = [
    ("only_project", "project"),
    ("only_session", "root"),
    ("only_host", "host"),
    ("only_editor", "editor"),
];

/// Raises the version. Version 0 claims the database, as one that is yet to be migrated.
pub(super) fn stamp(version: u32) -> Document {
    upsert(VERSION, doc! { "$max": { "version": i64::from(version) } })
}

pub(super) fn list(author: &str, standing: Standing) -> Document {
    upsert(&format!("author {author}"), doc! { "name": author, "standing": standing.as_str() })
}

fn upsert(id: &str, change: Document) -> Document {
    doc! { "update": ROSTER, "updates": [{ "q": { "_id": id }, "u": change, "upsert": true }] }
}

/// Makes an author's collections, with their indexes. Each command may be run again.
pub(super) fn define(author: &str) -> Vec<Document> {
    let mut commands = Vec::new();
    for &table in Table::ALL {
        let name = table_of(author, table);
        commands.push(doc! { "create": &name, "validator": validator(author, table) });
        let mut indexes: Vec<_> = table.indexed().iter().copied().map(index).collect();
        indexes.extend(table.searched().map(|field| {
            // No language: stemming and stop words would suit English alone.
            doc! { "name": "words", "key": { field: "text" }, "default_language": "none" }
        }));
        if !indexes.is_empty() {
            commands.push(doc! { "createIndexes": name, "indexes": indexes });
        }
    }
    commands
}

fn index(field: &str) -> Document {
    let key = match field {
        // With these, the digests need not read a document.
        "bucket" => doc! { "bucket": 1, "reader": 1, "author": 1, "hash": 1 },
        _ => doc! { field: 1 },
    };
    doc! { "name": format!("by_{field}"), "key": key }
}

/// The command that lets Atlas search an author's revisions by vector.
pub(super) fn vector_index(author: &str, dimensions: usize) -> Document {
    let dimensions = i64::try_from(dimensions).unwrap_or(i64::MAX);
    let fields = [
        doc! { "type": "vector", "path": "embedding", "numDimensions": dimensions, "similarity": "cosine" },
        doc! { "type": "filter", "path": "embedder" },
    ];
    let index = doc! { "name": VECTOR_INDEX, "type": "vectorSearch", "definition": { "fields": fields.to_vec() } };
    doc! { "createSearchIndexes": table_of(author, Table::Revisions), "indexes": [index] }
}

pub(super) fn view_of(author: &str, table: Table) -> String {
    table_of(author, table) + ".shared"
}

/// The tables that have a view.
pub(super) fn viewed() -> impl Iterator<Item = Table> {
    let is_viewed = |it: &Table| it.visibility() != Visibility::Private || *it == Table::Shares;
    Table::ALL.iter().copied().filter(is_viewed)
}

/// Makes the view that shows each member what they may read of one of an author's collections.
///
/// A member is known by their role, whose full name is `roles` and then their own.
pub(super) fn view(author: &str, table: Table, roles: &str) -> Document {
    let role = doc! { "$concat": [{ "$literal": roles }, "$member"] };
    let mine = doc! { "$match": { "$expr": { "$in": [role, "$$USER_ROLES._id"] } } };
    let mut pipeline = match table.visibility() {
        Visibility::Team => vec![doc! { "$match": { "reader": "" } }],
        Visibility::Private => vec![mine],
        Visibility::Shared => {
            let from = table_of(author, Table::Shares);
            let opens = doc! { "$map": { "input": "$_shares", "in": { "$and": within_limits() } } };
            vec![
                doc! { "$lookup": { "from": from, "pipeline": [mine], "as": "_shares" } },
                doc! { "$match": { "$expr": { "$anyElementTrue": [opens] } } },
                doc! { "$unset": "_shares" },
            ]
        }
    };
    // No stage is moved ahead of a limit. Without it, a reader's own `$match` would be tried on
    // the hidden documents too, and could quote them in an error.
    pipeline.push(doc! { "$limit": 1_i64 << 52 });
    doc! { "create": view_of(author, table), "viewOn": table_of(author, table), "pipeline": pipeline }
}

/// Whether the document at hand is within each limit of the share `$$this`.
fn within_limits() -> Vec<Document> {
    let unless_absent = |limit: &str, test: &str, field: &str| {
        let (limit, field) = (format!("$$this.{limit}"), format!("${field}"));
        // A missing field is less than any date, so it is ruled out first.
        let holds = doc! { "$and": [&field, { test: [&field, &limit] }] };
        doc! { "$or": [{ "$not": [limit] }, holds] }
    };
    let equal = LIMITS.iter().map(|(limit, field)| unless_absent(limit, "$eq", field));
    equal
        .chain([unless_absent("since", "$gte", "at"), unless_absent("until", "$lt", "at")])
        .collect()
}
