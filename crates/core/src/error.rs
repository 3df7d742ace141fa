//! Why an operation of the library failed.

keepwell_workspace::room_errors! {
    /// Why an operation of the library failed.
    from {
        Archive(keepwell_archive::Error),
        Memory(keepwell_memory::Error),
        Provider(keepwell_providers::Error),
        Recall(keepwell_recall::Error),
        Remote(keepwell_remotes::Error),
        Search(keepwell_search::Error),
        Sync(keepwell_sync::Error),
        Transfer(keepwell_transfer::Error),
    }
    IsAnExport { path: String } = "is_an_export", Invalid,
        "{path} is an export; `keepwell import` reads it";
    BackupDamaged { path: String, fault: String } = "backup_damaged", Invalid,
        "{path} is damaged: {fault}";
    StoreInUse = "store_in_use", Invalid,
        "the store is in use; close your agents and `keepwell serve`, and run `keepwell stop`";
    NoSuchSuccessor { given: String, able: String } = "no_such_successor", Invalid,
        "work cannot be continued in {given:?}, only in {able}";
    NotInstalled { program: String } = "not_installed", NotFound,
        "the editor is not installed: there is no `{program}` on the PATH";
    FolderGone { folder: String } = "folder_gone", NotFound,
        "the editor cannot be started in {folder}, which is not on this machine";
    EditorFailed { program: String, why: String } = "editor_failed", Failed,
        "`{program}` failed: {why}";
    WebhookFailed { id: String, error: String } = "webhook_failed", Invalid,
        "webhook {id}: {error}";
    BadWebhook(String) = "bad_webhook", Invalid, "{0}";
    NoRandomness(String) = "no_randomness", Invalid, "{0}";
    TooManyWebhooks { most_webhooks: String } = "too_many_webhooks", Invalid,
        "there can be at most {most_webhooks} webhooks";
    UnfitValue(keepwell_model::UnfitValue) = "unfit_value", Invalid, "{0}";
    PurgeOfTurn(String) = "purge_of_turn", Invalid, "{0}";
    BadChannel { channel: String } = "bad_channel", Invalid,
        "{channel:?} is no channel; try stable or beta";
    WrongDownload { said: String, wanted: String } = "wrong_download", Invalid,
        "the download is {said:?}, not {wanted}";
    BuiltBinary { instead: String } = "built_binary", Invalid,
        "{instead}, after `keepwell backup`";
    NoUpdateUrl = "no_update_url", Invalid,
        "no release address is set; `keepwell config set update.url URL` sets one";
    NoUpdateKey = "no_update_key", Invalid,
        "no key is known to check a release by; `keepwell config set update.key KEY` sets its publisher's";
    UnsafeUpdateUrl = "unsafe_update_url", Invalid,
        "update.url must be an https:// address, or on loopback";
    UpdateFailed { failure: String, why: String } = "update_failed", Invalid, "{failure}: {why}";
    WatcherStuck { which: String } = "watcher_stuck", Invalid, "the watcher{which} does not stop";
    WatcherRunning = "watcher_running", Invalid,
        "a watcher is running already; `keepwell stop` ends it";
    WatcherNotStarted = "watcher_not_started", Invalid,
        "the watcher did not start; `keepwell ingest --watch` shows why";
    IngestFailed(String) = "ingest_failed", Invalid, "{0}";
    NoService { instead: String } = "no_service", Invalid,
        "there is no service for Windows; {instead}";
    BadServiceValue { odd: String } = "bad_service_value", Invalid,
        "a service cannot be given {odd:?}";
    ServiceFailed { command: String, why: String, instead: String } = "service_failed", Invalid,
        "`{command}` failed: {why}; {instead}";
}
