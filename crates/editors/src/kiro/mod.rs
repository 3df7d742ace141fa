//! Kiro: three generations of the IDE's store and two of the CLI's.
//!
//! Kiro bills in credits and records no tokens, so none of them yields a request.

mod chat;
mod cli;
mod database;
mod ide;
mod workspace;

use std::path::{Path, PathBuf};

use crate::parser::Parser;
use crate::support::facts::Facts;
use crate::support::file;
use crate::{Checked, Editor, Format, Machine, Os, Resume, Scan};

pub(crate) struct Kiro;

impl Editor for Kiro {
    fn id(&self) -> &'static str {
        "kiro"
    }

    fn name(&self) -> &'static str {
        "Kiro"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["KIRO_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        const EXTENSION: &str = "User/globalStorage/kiro.kiroagent";
        let data = match machine.os {
            Os::Linux => machine.data_dir(),
            Os::Mac => machine.app_dir(),
            Os::Windows => machine.dir("LOCALAPPDATA", "AppData/Local"),
        };
        vec![
            machine.dir("KIRO_HOME", ".kiro").join("sessions"),
            data.join("kiro-cli"),
            machine.app_dir().join("Kiro").join(EXTENSION),
            machine.home.join(".kiro-server/data").join(EXTENSION),
        ]
    }

    /// Each store is known by its files, so that a root which the user chose may be any of them.
    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        cli::scan(&root.join("cli"), scan);
        database::scan(root, scan);
        let mut workspaces = scan.subfolders(root);
        workspaces.retain(|folder| file::name(folder).bytes().all(|byte| byte.is_ascii_hexdigit()));
        for folder in &workspaces {
            ide::scan(folder, scan);
            chat::scan(folder, scan);
        }
        workspace::scan(root, &workspaces, scan);
    }

    fn formats(&self) -> Vec<Format> {
        vec![
            Format::of::<cli::Log>(),
            Format::of::<database::Conversation>(),
            Format::of::<ide::Log>(),
            Format::of::<workspace::Session>(),
            Format::of::<chat::Chat>(),
            Format::of::<Facts>(),
        ]
    }

    fn resume(&self, native: &str, format: &str) -> Resume {
        match format {
            cli::Log::FORMAT | database::Conversation::FORMAT => {
                Resume::unverified(&["kiro-cli", "chat", "--resume-id", native])
            }
            _ => Resume::Impossible,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_has_its_own_folder_for_the_database() {
        for (os, folder) in [
            (Os::Linux, "/h/.local/share/kiro-cli"),
            (Os::Mac, "/h/Library/Application Support/kiro-cli"),
            (Os::Windows, "/h/AppData/Local/kiro-cli"),
        ] {
            let mut machine = Machine::at("/h");
            machine.os = os;
            assert!(Kiro.roots(&machine).contains(&folder.into()), "{os:?}");
        }
    }
}
