//! Why a briefing or a recall failed.

keepwell_workspace::room_errors! {
    /// Why a briefing or a recall failed.
    from {
        Memory(keepwell_memory::Error),
    }
    BudgetTooSmall { least_tokens: String, budget: String } = "budget_too_small", Invalid,
        "a briefing needs at least {least_tokens} tokens, not {budget}";
    NoSessionHere { place: String } = "no_session_here", NotFound,
        "no session is archived for {place}; `keepwell sessions --all-projects` lists the others";
    NoSuchFinding { id: String } = "no_such_finding", NotFound,
        "there is no finding {id:?} here; `keepwell findings` lists them";
    AmbiguousFinding { id: String } = "ambiguous_finding", Invalid,
        "the ids of several findings begin with {id:?}";
}
