//! Why a remote, a team or a server could not be used.

keepwell_workspace::room_errors! {
    /// Why a remote, a team or a server could not be used.
    from {
        Record(keepwell_model::Invalid),
        Remote(keepwell_remotes::Error),
        Search(keepwell_search::Error),
    }
    NoRemote = "no_remote", Failed, "no remote is in use", "`keepwell use URL` chooses one";
    DeployFailed { cause: String, program: String, name: String } = "deploy_failed", Invalid,
        "{cause}; `{program} logs {name}` may say why";
    NoContainerEngine { faults: String } = "no_container_engine", Invalid,
        "this needs docker or podman: {faults}";
    EngineFailed { program: String, command: String, why: String } = "engine_failed", Invalid,
        "`{program} {command}` failed: {why}";
    KeyExists { name: String } = "key_exists", Invalid, "there is a key called {name:?} already";
    OwnLogin { login: String } = "own_login", Invalid,
        "{login} is the server's own login, not a member";
    OwnersName { name: String } = "owners_name", Invalid,
        "{name} is the server's owner, whose keys need no --member", "`keepwell keys owner NAME` renames the owner";
    NameTaken { name: String } = "name_taken", Invalid, "{name} is a member's name";
    TotalsNeedServer = "totals_need_server", Invalid,
        "only a Keepwell server can give totals without the sessions behind them";
    NotFetched { first: String, why: String } = "not_fetched", Invalid,
        "{first} is from another machine, and was not fetched: {why}";
    TotalIncomplete { missing: String } = "total_incomplete", Invalid,
        "the total would lack {missing}", "have the carrier download the whole folder";
    NoServerKey { url: String, variable: String, service: String, file: String } = "no_server_key", Invalid,
        "there is no key for {url} in --key, in {variable}, in the keychain (service {service}, account {url}) or in {file}";
    NoFolderKey { folder: String, variable: String } = "no_folder_key", Invalid,
        "{folder} is encrypted; give its key in {variable} or --key",
        "`keepwell remote key` shows it on a machine that syncs with the folder";
    NotAFolder { url: String } = "not_a_folder", Invalid, "{url} is no folder, and so has no key";
    TwoKeys { other: String } = "two_keys", Conflict,
        "another machine started this folder with a key of its own, so the two do not see each other; \
         its files are in {other}",
        "run `keepwell remote key` on one of them, and `keepwell use --key KEY` on the other; \
         nothing is lost";
    KeychainLocked { url: String } = "keychain_locked", Failed,
        "the keychain did not give the password of {url}",
        "unlock it, or give the password again with `keepwell use URL`";
    AuthorChanged { person: String, now: String } = "author_changed", Invalid,
        "you are {person} on this remote, but the setting `author` says {now}; stay who you were with `keepwell config set author {person}`, or start anew with `keepwell use`";
    SameRemote { old: String } = "same_remote", Invalid, "{old} is the remote in use already";
    PickProjectsFirst { url: String } = "pick_projects_first", Invalid,
        "{url} has other members; first pick what they may get, with `keepwell use --project NAME`";
    MoveIncomplete { missing: String, table: String } = "move_incomplete", Invalid,
        "{missing} rows of {table} did not arrive, so the old remote stays in use; try again";
    NoLocalModel(String) = "no_local_model", Invalid, "{0}";
    NotAnInvitation { file: String } = "not_an_invitation", Invalid,
        "{file} is not a Keepwell invitation";
    BadPassword = "bad_password", Invalid, "a password must be one line of text";
    FileExists { file: String } = "file_exists", Invalid, "{file} exists; name a new file";
    NoMembers = "no_members", Invalid, "this kind of remote has no members";
    OwnName { name: String } = "own_name", Invalid, "{name} is you; name another member";
    RepeatedLimit(String) = "repeated_limit", Invalid, "{0}";
    EmptyPeriod = "empty_period", Invalid, "`since` must be earlier than `until`";
    SubagentShared { id: String, parent: String } = "subagent_shared", Invalid,
        "{id} is a subagent, and is shared only with its session, {parent}";
}
