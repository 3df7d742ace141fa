//! The rooms of memory.

use keepwell_model::Redactor;
use keepwell_store::{Access, Store};
use keepwell_workspace::{Config, Home};

keepwell_workspace::room! {
    /// The memories and tasks: saving, changing and reading them.
    Memories { store: Store, access: Access, home: Home, redactor: Redactor }
}

keepwell_workspace::room! {
    /// The entities, and the relations among entities and memories.
    Graph { store: Store, access: Access, redactor: Redactor }
}

keepwell_workspace::room! {
    /// What only a person can decide about memories.
    Review { store: Store, access: Access }
}

keepwell_workspace::room! {
    /// Tidying and pruning memories, in batches that can be undone.
    Cleanup { store: Store, access: Access }
}

keepwell_workspace::room! {
    /// The named agents that save memories.
    Agents { store: Store, access: Access }
}

keepwell_workspace::room! {
    /// Learning from sessions, with a language model.
    Capture { store: Store, access: Access, home: Home, config: Config, redactor: Redactor }
}

keepwell_workspace::room! {
    /// The language model, and the daily cap on what it spends.
    LanguageModel { store: Store, config: Config, redactor: Redactor }
}
