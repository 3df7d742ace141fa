//! Why the archive could not be filled, read or priced.

keepwell_workspace::room_errors! {
    /// Why the archive could not be filled, read or priced.
    from {
        Remote(keepwell_remotes::Error),
    }
    CannotReread { session: keepwell_model::SessionId, cause: keepwell_editors::Error } = "cannot_reread", Failed, "cannot reread {session}: {cause}";
    NotAFile { path: String } = "not_a_file", Invalid, "{path} is a folder, not a file";
    NoLines { path: String, why: &'static str } = "no_lines", Invalid,
        "{path} is {why}, so its lines are not traced";
    NoSuchLine { path: String, count: usize, line: usize } = "no_such_line", Invalid,
        "line {line} is past the end of {path}, whose last line is {count}";
    OutsideCheckout { path: String } = "outside_checkout", Forbidden,
        "{path} is outside the project's checkout, or git ignores it";
    UnknownRevision { name: String, cause: &'static str } = "unknown_revision", NotFound,
        "unknown revision {name:?}: {cause}, and no archived session made it";
    NoThreads(String) = "no_threads", Invalid, "{0}";
    BadPrice(String) = "bad_price", Invalid, "{0}";
    IncompletePrice { model: String } = "incomplete_price", Invalid,
        "{model} needs both an input and an output rate";
    BadPriceTable { file: String, why: String } = "bad_price_table", Invalid,
        "cannot merge {file}: {why}";
    TeammatesSession { id: String, teammate: String } = "teammates_session", Invalid,
        "{id} is {teammate}'s; `keepwell show` prints it";
    ParentNotArchived { id: String, parent: String } = "parent_not_archived", Invalid,
        "{id} is a subagent of {parent}, which is not archived";
    CannotResume { problem: String, id: String } = "cannot_resume", Invalid,
        "{problem}; `keepwell resume {id} --in EDITOR` continues its work";
    CannotRestore { editor: String, able: String } = "cannot_restore", Invalid,
        "sessions of {editor} cannot be restored, only those of {able}";
    NothingToRestore { id: String, kept: String } = "nothing_to_restore", Invalid,
        "{id} cannot be restored: the archive has {kept}";
    ContinuedHere { id: String, file: String } = "continued_here", Invalid,
        "{id} is another machine's continuation, and this one's is in {file}; move that away first";
    BaseMissing { end: String } = "base_missing", Invalid,
        "the session goes on from {end}, which is gone and was never archived";
    NoSuchTurn { id: String, last: String, turn: String } = "no_such_turn", Invalid,
        "{id} has turns 1 to {last}, and no turn {turn}";
    NoSuchEpoch { id: String, last: String, epoch: String } = "no_such_epoch", Invalid,
        "{id} has epochs 1 to {last}, and no epoch {epoch}";
    SqlTooLong { limit: String } = "sql_too_long", Invalid,
        "the query is longer than the limit of {limit} bytes";
    SqlHasNul = "sql_has_nul", Invalid, "the query holds a NUL; is it UTF-16?";
    RemoteByBranch = "remote_by_branch", Invalid, "a remote cannot add up by branch";
    RemoteLacksDetail = "remote_lacks_detail", Invalid,
        "a remote cannot add up by window, nor for one model, host or tool";
}
