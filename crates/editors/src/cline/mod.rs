//! Cline and its fork Roo Code: extensions of VS Code with a folder for each task, and Cline's CLI.

mod session;
mod talk;
mod task;

use std::path::{Path, PathBuf};

use crate::parser::Parser;
use crate::{Checked, Editor, Format, Machine, Resume, Scan};

/// The editors that the extensions are installed in, as their settings' folders are named.
const HOSTS: &[&str] = &["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf", "Devin"];

/// Where those editors keep their settings on a machine that they reach over SSH or in WSL.
const SERVERS: &[&str] = &[".vscode-server", ".vscode-server-insiders", ".cursor-server"];

pub(crate) struct Cline;

impl Editor for Cline {
    fn id(&self) -> &'static str {
        "cline"
    }

    fn name(&self) -> &'static str {
        "Cline"
    }

    fn checked(&self) -> Checked {
        Checked::MadeUpFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["CLINE_DIR", "CLINE_DATA_DIR", "CLINE_SESSION_DATA_DIR"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let usual = || machine.dir("CLINE_DIR", ".cline").join("data");
        let mut roots = storage(machine, "saoudrizwan.claude-dev");
        roots.push(machine.path_var("CLINE_DATA_DIR").unwrap_or_else(usual));
        roots.extend(machine.path_var("CLINE_SESSION_DATA_DIR"));
        roots
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        if scan.machine.path_var("CLINE_SESSION_DATA_DIR").is_some_and(|moved| moved == root) {
            return session::scan(root, scan);
        }
        task::scan(root, task::Extension::Cline, scan);
        session::scan(&root.join("sessions"), scan);
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<task::Task>(), Format::of::<session::Session>()]
    }

    fn resume(&self, native: &str, format: &str) -> Resume {
        match format {
            session::Session::FORMAT => Resume::unverified(&["cline", "--id", native]),
            _ => Resume::Impossible,
        }
    }
}

pub(crate) struct Roo;

impl Editor for Roo {
    fn id(&self) -> &'static str {
        "roo"
    }

    fn name(&self) -> &'static str {
        "Roo Code"
    }

    fn checked(&self) -> Checked {
        Checked::MadeUpFiles
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        storage(machine, "rooveterinaryinc.roo-cline")
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        task::scan(root, task::Extension::Roo, scan);
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<task::Task>()]
    }
}

/// An extension's folder in every editor that it may be installed in.
pub(crate) fn storage(machine: &Machine, extension: &str) -> Vec<PathBuf> {
    let local = HOSTS.iter().map(|host| machine.app_dir().join(host));
    let remote = SERVERS.iter().map(|server| machine.home.join(server).join("data"));
    local.chain(remote).map(|host| host.join("User/globalStorage").join(extension)).collect()
}
