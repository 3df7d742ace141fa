//! Why a briefing or a recall failed.

keepwell_workspace::room_errors! {
    /// Why a briefing or a recall failed.
    from {
        Memory(keepwell_memory::Error),
    }
    BudgetTooSmall { least_tokens: String, budget: String } = "budget_too_small", Invalid,
        "a briefing needs at least {least_tokens} tokens, not {budget}";
}
