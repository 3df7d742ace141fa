//! The tables, and the policies by which the server itself keeps members apart.

use super::values::stored;
use crate::{Column, SCHEMA_VERSION, Table, Type, Visibility};

/// The comment on the schema is this and its version. Unlike a table, any login can read it.
pub(super) const MARK: &str = "Keepwell schema ";

/// The login, worked out once in a statement. `current_user` would change with `SET ROLE`.
pub(super) const LOGIN: &str = "(SELECT session_user::text)";

/// The statements that make everything.
pub(super) fn definition() -> Vec<String> {
    let tables = || Table::ALL.iter().copied();
    let mut steps = vec!["CREATE SCHEMA keepwell".to_owned()];
    steps.extend(tables().flat_map(table));
    steps.extend(tables().flat_map(policies));
    steps.extend(tables().filter(|table| table.searched().is_some()).flat_map(text_index));
    steps.push(if_possible("CREATE EXTENSION IF NOT EXISTS vector"));
    steps.push(format!("COMMENT ON SCHEMA keepwell IS '{MARK}{SCHEMA_VERSION}'"));
    steps
}

/// The condition that the member `me` may read the row `t`.
pub(super) fn visible(table: Table, t: &str, me: &str) -> String {
    match table.visibility() {
        Visibility::Private => format!("{t}.author = {me}"),
        Visibility::Team => format!("({t}.author = {me} OR {t}.reader = '')"),
        // The first line adds nothing but a way in by the index, past everyone else's rows.
        Visibility::Shared => format!(
            "{t}.author = ANY (ARRAY(SELECT author FROM keepwell.shares WHERE member = {me}) || {me})
  AND ({t}.author = {me} OR EXISTS (
    SELECT FROM keepwell.shares s WHERE s.author = {t}.author AND s.member = {me}
    AND (s.only_project IS NULL OR s.only_project = {t}.project)
    AND (s.only_session IS NULL OR s.only_session = {t}.root)
    AND (s.only_host IS NULL OR s.only_host = {t}.host)
    AND (s.only_editor IS NULL OR s.only_editor = {t}.editor)
    AND (s.since IS NULL OR {t}.at >= s.since) AND (s.until IS NULL OR {t}.at < s.until)))"
        ),
    }
}

fn table(table: Table) -> Vec<String> {
    let mut parts: Vec<_> = table.columns().iter().map(|it| column(table, it)).collect();
    parts.extend(table.searched().map(|_| "words tsvector".into()));
    // A team's rows are asked for whoever wrote them; any others, of a few authors at a time.
    let for_team = table.visibility() == Visibility::Team;
    parts.push(format!("PRIMARY KEY ({})", if for_team { "id, author" } else { "author, id" }));
    let mut steps = vec![format!("CREATE TABLE keepwell.{table} (\n  {}\n)", parts.join(",\n  "))];
    for name in table.indexed() {
        // Without `author`, a planner that has no statistics yet reads the whole primary key too.
        // With the rest, the digests never read a row.
        let more = if *name == "bucket" { " INCLUDE (reader, hash)" } else { "" };
        steps.push(format!("CREATE INDEX ON keepwell.{table} ({name}, author){more}"));
    }
    for Column { name, .. } in table.columns().iter().filter(|it| it.kind == Type::Blob) {
        // It is compressed already.
        steps.push(format!("ALTER TABLE keepwell.{table} ALTER {name} SET STORAGE EXTERNAL"));
    }
    steps
}

/// The checks keep one member's odd row from failing a sum or a distance for all who can read it.
fn column(table: Table, &Column { name, kind, nullable }: &Column) -> String {
    let more = match (name, kind) {
        ("author", _) => " COLLATE \"C\" DEFAULT session_user".into(),
        ("bucket", _) => " CHECK (bucket BETWEEN 0 AND 255)".into(),
        ("hash", _) => " CHECK (hash >> 40 = 0)".into(),
        (_, Type::Text) if name == "id" || table.indexed().contains(&name) => {
            " COLLATE \"C\"".into()
        }
        (_, Type::Vector) => format!(
            " CHECK ({name} IS NULL OR (array_ndims({name}) = 1 \
             AND '-Infinity' < ALL ({name}) AND 'Infinity' > ALL ({name})) IS TRUE)"
        ),
        _ => String::new(),
    };
    format!("\"{name}\" {}{more}{}", stored(kind), if nullable { "" } else { " NOT NULL" })
}

/// The owner of the tables is exempt from these, which is what lets a server act for a member.
fn policies(table: Table) -> [String; 3] {
    let own = format!("author = {LOGIN}");
    let read = match table {
        // The policies of the archive look here with the reader's rights.
        Table::Shares => format!("member = {LOGIN}"),
        _ => visible(table, &format!("\"{table}\""), LOGIN),
    };
    [
        format!("ALTER TABLE keepwell.{table} ENABLE ROW LEVEL SECURITY"),
        format!("CREATE POLICY own ON keepwell.{table} USING ({own}) WITH CHECK ({own})"),
        format!("CREATE POLICY readable ON keepwell.{table} FOR SELECT USING ({read})"),
    ]
}

/// The index of a table's words, and the function through which members reach it.
///
/// Under row security the planner will not use such an index, because `@@` is not leakproof. So a
/// function with the owner's rights finds the rows, and gives only the places of those that its
/// caller may read. A word counts for 1, and for a little more the rarer it is among them.
fn text_index(table: Table) -> [String; 3] {
    let text = table.searched().unwrap_or_default();
    [
        format!(
            "CREATE INDEX ON keepwell.{table} USING gin (words) WITH (gin_pending_list_limit = 16384)"
        ),
        format!(
            "CREATE FUNCTION keepwell.{table}_with(asker text, stems text[])
RETURNS TABLE (place tid, score double precision) LANGUAGE sql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off SET work_mem = '64MB'
AS $$
SELECT hit.place, sum(1 + 1 / (cardinality(stems) * ln(hit.among + 2.0::float8)))
FROM unnest(stems) stem, LATERAL (
  SELECT t.ctid AS place, count(*) OVER () AS among FROM keepwell.{table} t
  WHERE t.words @@ quote_literal(stem)::tsquery AND ({}) IS TRUE
) hit
WHERE asker = session_user OR pg_has_role(session_user, current_user, 'USAGE')
GROUP BY hit.place
$$",
            visible(table, "t", "asker")
        ),
        if_possible(&format!(
            "ALTER TABLE keepwell.{table} ALTER {text} SET COMPRESSION lz4, \
             ALTER words SET COMPRESSION lz4"
        )),
    ]
}

/// A step that is passed over where the server lacks the feature, or the login the right.
fn if_possible(step: &str) -> String {
    format!(
        "DO $$ BEGIN {step};
EXCEPTION WHEN feature_not_supported OR undefined_file OR insufficient_privilege THEN NULL; END $$"
    )
}
