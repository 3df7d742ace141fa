//! Why a memory could not be saved, changed or learned.

keepwell_workspace::room_errors! {
    /// Why a memory could not be saved, changed or learned.
    from {
        Record(keepwell_model::Invalid),
        Archive(keepwell_archive::Error),
        Search(keepwell_search::Error),
        Provider(keepwell_providers::Error),
    }
    CaptureOff = "capture_off", Conflict, "capture is off", "`keepwell capture enable` turns it on";
    Capture(String) = "capture_failed", Failed, "{0}; the session is kept for another try";
    DailyCap(u64) = "daily_cap", Failed, "that would pass the daily cap of {0} tokens", "the setting llm.daily_tokens raises it";
    AgentExists { new: String } = "agent_exists", Invalid,
        "there is an agent {new:?} already; merge them instead";
    SameAgent = "same_agent", Invalid, "that is one agent, not two";
    ChangedMeanwhile { id: String } = "changed_meanwhile", Invalid,
        "nothing was changed: {id} has changed meanwhile";
    NothingToUndo { name: String } = "nothing_to_undo", Invalid,
        "there is no `{name}` to undo here";
    AlreadyUndone = "already_undone", Conflict, "that has been undone already";
    ChangedSince { id: String } = "changed_since", Conflict,
        "nothing was undone: {id} has been changed again since",
        "its history has every version, and each can be gone back to";
    PlanChanged = "plan_changed", Conflict,
        "nothing was changed: the memories are no longer as they were in the preview";
    GlobalHasProject = "global_has_project", Invalid, "a global memory has no project";
    AgentUnnamed = "agent_unnamed", Invalid,
        "the agent scope needs a name: --agent or KEEPWELL_AGENT";
    ExpiryPast = "expiry_past", Invalid, "the expiry is in the past";
    WrongKind { what: String, kind: String } = "wrong_kind", Invalid,
        "only {what}, and the kind of this is {kind}";
    ReplacesItself = "replaces_itself", Invalid, "a memory cannot replace itself";
    SaysTheSame { id: String } = "says_the_same", Invalid,
        "{id} says that already, so there is nothing to replace",
        "to change its reason or another field, edit it";
    UserOnly = "user_only", Invalid, "only the user can change a standing rule so";
    AwaitsReview { id: String } = "awaits_review", Conflict,
        "only the user makes or changes a standing rule, so {id} is as it was and the change waits in review",
        "the user settles it with `keepwell memory review`";
    NothingWaiting { id: String } = "nothing_waiting", Invalid,
        "no teammate's change to {id} is waiting";
    NotARule { id: String } = "not_a_rule", Invalid, "{id} is no standing rule of yours",
        "a rule is a convention, a preference or a pinned memory that you saved or accepted";
    StaleRevision { id: String, now: String, expected: String } = "stale_revision", Invalid,
        "{id} is at revision {now}, not {expected}, so nothing was changed; read it again first";
    EntityElsewhere { name: String, elsewhere: String } = "entity_elsewhere", Invalid,
        "{name} {elsewhere}";
    Unpublishable(String) = "unpublishable", Invalid, "that memory cannot be published: {0}";
    NoRepository = "no_repository", Invalid, "that memory's project has no git repository on this machine",
        "run this in a clone of it";
    AlreadyPublished(std::path::PathBuf) = "already_published", Conflict,
        "{0} exists, and says something else", "edit or delete the file";
    SameEnds = "same_ends", Invalid, "a relation needs two different ends";
    RelatesExpired = "relates_expired", Invalid, "a memory that has expired cannot be related";
    SameMemory = "same_memory", Invalid, "that is one memory, not two";
    Replaced { id: String, by: String } = "replaced", Invalid, "{id} was replaced by {by}";
    NotCurrent { id: String, state: String } = "not_current", Invalid,
        "{id} is {state}; `keepwell memory undo {id}` brings it back";
    KeyTaken { key: String, holder: String } = "key_taken", Invalid,
        "the key {key} belongs to {holder}";
    ReflectionRefused { refusal: String } = "reflection_refused", Invalid,
        "nothing was changed: {refusal}";
    AdviceRejected { why: String } = "advice_rejected", Invalid,
        "the model's advice was rejected: {why}";
    BadChoice { id: String, choices: String } = "bad_choice", Invalid,
        "the choices for {id} are {choices}";
    ModelUnnamed { backend: String } = "model_unnamed", Invalid,
        "name a model: {backend} has no default";
}
