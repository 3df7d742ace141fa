//! The views that a query sees, each with its documentation.

use schemars::JsonSchema;
use serde::Serialize;

use crate::checksums::intact;
use crate::{Access, EXCLUDED};

/// A view that queries can read.
#[derive(Debug, Serialize, JsonSchema)]
pub struct View {
    /// Its name.
    pub name: &'static str,
    /// What one of its rows is.
    pub about: &'static str,
    /// Its columns.
    pub columns: &'static [Column],
    /// Its query from `FROM` on, with `store.` before each table.
    #[serde(skip)]
    from: &'static str,
}

/// A column of a [`View`].
#[derive(Debug, Serialize, JsonSchema)]
pub struct Column {
    /// Its name.
    pub name: &'static str,
    /// What it holds, unless the name says it all.
    pub about: &'static str,
    #[serde(skip)]
    value: &'static str,
}

impl View {
    /// The statement that makes this view over the tables of the attached database `schema`.
    pub(super) fn definition(&self, schema: &str, access: &Access) -> String {
        let column = |column: &Column| format!("{} AS \"{}\"", column.value, column.name);
        let columns = self.columns.iter().map(column).collect::<Vec<_>>().join(", ");
        let schema = &format!("{schema}.");
        let whole = |table| intact(&format!("{schema}{table}"), table) + " ";
        let select = format!("SELECT {columns} FROM {}", self.from)
            .replace("store.sessions", &intact(&access.sessions(schema), "sessions"))
            .replace("store.memories", &intact(&access.records(schema, "memories"), "memories"))
            .replace("store.messages", &whole("messages"))
            .replace("store.tool_calls", &whole("tool_calls"))
            .replace("store.touches", &whole("touches"))
            .replace("store.usage ", &whole("usage"))
            .replace("store.projects", &access.projects(schema))
            .replace("store.", schema)
            .replace(":excluded", &format!("'{EXCLUDED}'"));
        format!("CREATE TEMP VIEW {} AS {select}", self.name)
    }
}

const fn column(name: &'static str, value: &'static str, about: &'static str) -> Column {
    Column { name, about, value }
}

const SESSION: Column = column("session", "s.id", "sessions.id");
const PROJECT: Column = column("project", "s.project", "projects.id");
const EDITOR: Column = column("editor", "s.editor", "");
const TURN: Column = column("turn", "m.turn", "");
const TURN_TIME: Column =
    column("at", "datetime(m.at / 1000, 'unixepoch')", "NULL where the editor records no time");
const COST: &str = "cost(u.model, u.input, u.output, u.cache_read, u.cache_write, u.cache_write_1h,
                         u.tier, u.region, u.web_searches, u.summed, coalesce(u.at, s.updated))";

/// Every view. Each has the name of the table that it hides.
pub const VIEWS: &[View] = &[
    View {
        name: "sessions",
        about: "A conversation with an agent, or a subagent's.",
        columns: &[
            column("id", "s.id", "EDITOR:NATIVE_ID"),
            column("editor", "s.editor", "such as claude-code"),
            PROJECT,
            column("title", "coalesce(s.title, s.opening)", "the editor's, else the first prompt"),
            column("started", "datetime(s.started / 1000, 'unixepoch')", ""),
            column("updated", "datetime(s.updated / 1000, 'unixepoch')", ""),
            column("cwd", "s.cwd", "the folder that it began in"),
            column("branch", "s.branch", "the last one"),
            column("parent", "s.parent", "for a subagent, the session that started it"),
            column("agent", "s.agent", "for a subagent, its type"),
            column("forked_from", "s.forked_from", ""),
            column("partial", "s.fidelity = 'partial'", "1 if only its prompts were recovered"),
            column("host", "(SELECT id FROM store.hosts WHERE num = s.host)", "hosts.id"),
        ],
        from: "store.sessions s WHERE (s.last_turn > 0 OR EXISTS (SELECT 1 FROM store.usage WHERE session = s.num))",
    },
    View {
        name: "messages",
        about: "A turn of a session. A fork repeats the turns of its parent.",
        columns: &[
            SESSION,
            column("turn", "m.turn", "its order; cite it as session || '#' || turn"),
            column(
                "role",
                "m.role",
                "user, assistant, thinking, tool-call, tool-result, summary or injected",
            ),
            TURN_TIME,
            column("model", "m.model", ""),
            column("tool", "m.tool", "for a tool-call or a tool-result"),
            column("text", "iif(m.withheld, :excluded, coalesce(m.text, unpack(m.packed)))", ""),
            EDITOR,
            PROJECT,
        ],
        from: "store.messages m JOIN store.sessions s ON s.num = m.session
               WHERE m.replaced_in IS NULL",
    },
    View {
        name: "tool_calls",
        about: "A call of a tool, with its result.",
        columns: &[
            SESSION,
            TURN,
            TURN_TIME,
            column("tool", "c.name", "as the editor names it"),
            column(
                "input",
                "iif(m.withheld, :excluded, m.text)",
                "usually JSON; test with json_valid(input)",
            ),
            column(
                "output",
                "iif(r.withheld, :excluded, coalesce(r.text, unpack(r.packed)))",
                "NULL if none was recorded",
            ),
            column("failed", "r.failed", "1, 0, or NULL without an output"),
            EDITOR,
            PROJECT,
        ],
        from: "store.tool_calls c JOIN store.sessions s ON s.num = c.session
               JOIN store.messages m ON m.session = c.session AND m.turn = c.turn
               LEFT JOIN store.messages r ON r.session = c.session AND r.turn = c.result_turn
               WHERE m.replaced_in IS NULL",
    },
    View {
        name: "touches",
        about: "A file that a tool call names. What shell commands touch is not known.",
        columns: &[
            SESSION,
            TURN,
            TURN_TIME,
            column("path", "t.path", "as given: absolute, or relative to sessions.cwd"),
            column("changed", "t.changed", "1 if the tool set out to change it, 0 to read it"),
            EDITOR,
            PROJECT,
        ],
        from: "store.touches t JOIN store.sessions s ON s.num = t.session
               JOIN store.messages m ON m.session = t.session AND m.turn = t.turn
               WHERE m.replaced_in IS NULL AND NOT m.withheld",
    },
    View {
        name: "usage",
        about: "A model request, counted once however often it was copied or undone.",
        columns: &[
            SESSION,
            column("turn", "u.turn", "the turn that it wrote, where the editor's file shows that"),
            column("at", "datetime(u.at / 1000, 'unixepoch')", ""),
            column("branch", "u.branch", "the git branch that it was made on"),
            column("model", "u.model", ""),
            column("input", "u.input", "tokens, without the cached ones"),
            column("output", "u.output", "tokens, with the reasoning"),
            column("cache_read", "u.cache_read", ""),
            column("cache_write", "u.cache_write", ""),
            column("reasoning", "u.reasoning", "the part of output reported as such"),
            column("cost_usd", COST, "at list prices; NULL without a price or without tokens"),
            column("summed", "u.summed", "1 if the row adds up several requests"),
            column("reported_usd", "u.reported_usd", "the editor's own estimate, if it has one"),
            EDITOR,
            PROJECT,
        ],
        from: "store.usage u JOIN store.sessions s ON s.num = u.session
               WHERE u.counted",
    },
    View {
        name: "memories",
        about: "A current memory or task: not replaced, forgotten or expired.",
        columns: &[
            column("id", "m.id", ""),
            column("text", "m.text", ""),
            column("kind", "m.kind", "such as decision, gotcha or task"),
            column("status", "m.status", "of a task or a decision"),
            column("scope", "m.scope", "project, global, agent or working"),
            column("audience", "m.audience", "team, personal or local"),
            column("origin", "m.origin", "user, agent, captured or imported"),
            column("project", "m.project", "projects.id"),
            column("key", "m.key", ""),
            column("pinned", "m.pinned", ""),
            column("tags", "m.tags", "a JSON list"),
            column("files", "m.files", "a JSON list"),
            column("created", "datetime(m.created / 1000, 'unixepoch')", ""),
            column("updated", "datetime(m.updated / 1000, 'unixepoch')", ""),
        ],
        from: "store.memories m WHERE m.state = 'current'
               AND (m.expires IS NULL OR m.expires > unixepoch() * 1000)",
    },
    View {
        name: "projects",
        about: "A repository, or a folder outside any.",
        columns: &[
            column("id", "p.id", "host/owner/repo, commit:HASH or a path"),
            column("name", "p.name", ""),
        ],
        from: "store.projects p WHERE p.merged_into IS NULL",
    },
    View {
        name: "hosts",
        about: "An installation of Keepwell.",
        columns: &[column("id", "h.id", ""), column("name", "h.name", "")],
        from: "store.hosts h",
    },
];
