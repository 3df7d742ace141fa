//! Why an import, an export, a vault or a backup failed.

keepwell_workspace::room_errors! {
    /// Why an import, an export, a vault or a backup failed.
    from {
        Archive(keepwell_archive::Error),
        Remote(keepwell_remotes::Error),
    }
    NotAnExport { path: String } = "not_an_export", Invalid,
        "{path} exists and is not an earlier export";
    IsABackup { path: String } = "is_a_backup", Invalid,
        "{path} is a backup; `keepwell restore` puts it back";
    NothingToImport { path: String, tools: String } = "nothing_to_import", Invalid,
        "{path} holds nothing that can be imported; expected an export of Keepwell, or the database, export or files of {tools}";
    NoImport = "no_import", Invalid, "there is no import to undo";
    UnreadableSource { path: String, error: String } = "unreadable_source", Invalid,
        "cannot read {path}: {error}";
    ExportTooNew { file: String, format: String } = "export_too_new", Invalid,
        "{file} is an export of format {format}, and this Keepwell reads up to {format}";
    NotAVault { folder: String, marker: String, instead: String } = "not_a_vault", Invalid,
        "{folder} has other files and no {marker}; name a new folder, such as {instead}";
}
