//! The one way out: who asks, and so which rows exist for them.
//!
//! Every view that reads sessions or records takes an [`Access`], and selects from the tables as
//! that shows them. No caller filters what it is given.

use std::path::PathBuf;

use keepwell_model::ProjectId;

/// Who asks, and what they may see.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access {
    agent: Option<String>,
    hidden_projects: Vec<ProjectId>,
    hidden_folders: Vec<PathBuf>,
    local: bool,
}

impl Access {
    /// Every row, for work on the store itself, such as indexing and purging. Nothing that is read
    /// with it may be served.
    pub const ALL: &Self = &Self::user(Vec::new(), Vec::new());

    /// The user, who sees all but these projects and what was done in these folders.
    pub const fn user(hidden_projects: Vec<ProjectId>, hidden_folders: Vec<PathBuf>) -> Self {
        Self { agent: None, hidden_projects, hidden_folders, local: true }
    }

    /// The same for an agent, which of the memories in the agent scope sees only its own.
    #[must_use]
    pub fn for_agent(&self, name: Option<&str>) -> Self {
        Self { agent: Some(name.unwrap_or_default().to_owned()), ..self.clone() }
    }

    /// The same for a remote or a URL, which gets nothing whose audience is `local`.
    #[must_use]
    pub fn off_machine(&self) -> Self {
        Self { local: false, ..self.clone() }
    }

    /// The same with nothing excluded, to tell what is excluded from what does not exist.
    #[must_use]
    pub fn ignoring_exclusions(&self) -> Self {
        Self { hidden_projects: Vec::new(), hidden_folders: Vec::new(), ..self.clone() }
    }

    /// The projects of which it sees nothing.
    pub fn hidden_projects(&self) -> &[ProjectId] {
        &self.hidden_projects
    }

    /// `sessions`, as it is seen. Here and below, `schema` is what stands before a table's name.
    pub(crate) fn sessions(&self, schema: &str) -> String {
        narrowed(schema, "sessions", self.session_tests())
    }

    /// A table whose rows each belong to a `session`.
    pub(crate) fn of_sessions(&self, table: &str) -> String {
        let sessions = self.sessions("");
        let test = format!("EXISTS (SELECT 1 FROM {sessions} WHERE num = t.session)");
        narrowed("", table, Vec::from_iter((!self.session_tests().is_empty()).then_some(test)))
    }

    /// `memories`, `entities` or `relations`.
    pub(crate) fn records(&self, schema: &str, table: &str) -> String {
        narrowed(schema, table, self.record_tests(schema, table))
    }

    /// `revisions`: those of the records that are seen, less any that was itself written for
    /// another agent or for a hidden project.
    pub(crate) fn revisions(&self) -> String {
        let mut tests = Vec::from_iter(self.project_test("t.project"));
        tests.extend((!self.local).then(|| "t.audience != 'local'".into()));
        tests.extend(self.agent_test("t.body ->> 'scope'", "t.body ->> 'agent'"));
        for table in ["memories", "entities", "relations"] {
            if !self.record_tests("", table).is_empty() {
                tests.push(format!(
                    "(NOT EXISTS (SELECT 1 FROM {table} WHERE id = t.record)
                      OR EXISTS (SELECT 1 FROM {} WHERE id = t.record))",
                    self.records("", table)
                ));
            }
        }
        narrowed("", "revisions", tests)
    }

    /// `projects`.
    pub(crate) fn projects(&self, schema: &str) -> String {
        narrowed(schema, "projects", Vec::from_iter(self.project_test("t.id")))
    }

    fn session_tests(&self) -> Vec<String> {
        let folder = self.folder_test("coalesce(t.folder, t.cwd)");
        self.project_test("t.project").into_iter().chain(folder).collect()
    }

    fn record_tests(&self, schema: &str, table: &str) -> Vec<String> {
        let folder = format!("(SELECT folder FROM {schema}filings WHERE record = t.id)");
        let mut tests = Vec::from_iter(self.project_test("t.project"));
        tests.extend(self.folder_test(&folder));
        if table == "memories" {
            tests.extend(self.agent_test("t.scope", "t.agent"));
            tests.extend((!self.local).then(|| "t.audience != 'local'".into()));
        }
        tests
    }

    fn agent_test(&self, scope: &str, agent: &str) -> Option<String> {
        Some(format!("({scope} IS NOT 'agent' OR {agent} = {})", literal(self.agent.as_ref()?)))
    }

    fn project_test(&self, column: &str) -> Option<String> {
        let ids: Vec<_> = self.hidden_projects.iter().map(|id| literal(id.as_str())).collect();
        (!ids.is_empty()).then(|| format!("coalesce({column}, '') NOT IN ({})", ids.join(", ")))
    }

    fn folder_test(&self, column: &str) -> Option<String> {
        let outside = |folder: &PathBuf| {
            let folder = folder.to_string_lossy().replace('\\', "/");
            let start = literal(&format!("{}/", folder.trim_end_matches('/')));
            format!(r"instr(replace(coalesce({column}, '.'), '\', '/') || '/', {start}) != 1")
        };
        let tests: Vec<_> = self.hidden_folders.iter().map(outside).collect();
        (!tests.is_empty()).then(|| tests.join(" AND "))
    }
}

/// The rows of a table, called `t`, that pass all of `tests`. SQLite folds it into the query.
fn narrowed(schema: &str, table: &str, tests: Vec<String>) -> String {
    if tests.is_empty() {
        format!("{schema}{table}")
    } else {
        format!("(SELECT * FROM {schema}{table} t WHERE {})", tests.join(" AND "))
    }
}

/// Text in hexadecimal, where no character of it can end the literal. A view takes no parameters.
fn literal(text: &str) -> String {
    let digits: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("CAST(x'{digits}' AS TEXT)")
}
