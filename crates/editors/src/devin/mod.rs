//! Devin, which was Windsurf, and its preview channel.
//!
//! The desktop app encrypts its conversations. They can be read from the transcripts that one of
//! its hooks writes, or, if the user allows it, by asking the running app. The CLI's are plain.

mod app;
mod cli;
mod steps;

use std::path::{Path, PathBuf};

use keepwell_model::{Fidelity, SkipKind};

use self::steps::Steps;
use crate::parser::Parser;
use crate::support::facts::Facts;
use crate::support::file;
use crate::{Checked, Editor, Format, IdScope, Machine, Os, Part, Resume, Scan, Source};

/// A release channel, each of which has its own app and folders.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Devin {
    Stable,
    Next,
}

impl Devin {
    /// What the channel adds to the names of its folders and its app.
    fn suffix(self) -> &'static str {
        match self {
            Self::Stable => "",
            Self::Next => "-next",
        }
    }

    fn transcripts(self, machine: &Machine) -> PathBuf {
        machine.home.join(format!(".windsurf{}/transcripts", self.suffix()))
    }

    fn scan_encrypted(self, folder: &Path, encrypted: Vec<PathBuf>, scan: &mut Scan<'_>) {
        if scan.machine.devin_rpc {
            let all = encrypted.clone();
            let source = Source::new(folder.into(), move |_, _, sink| {
                app::App::find(self)?.read(&encrypted, sink)
            });
            return scan.add(source.watching(all).holding(Fidelity::Secondary));
        }
        let transcripts = self.transcripts(scan.machine);
        for path in encrypted {
            if !transcripts.join(file::name(&path)).with_extension("jsonl").exists() {
                let why = "an encrypted conversation with no transcript; see the setting devin.rpc";
                scan.skip(&path, SkipKind::Unsupported, why);
            }
        }
    }
}

impl Editor for Devin {
    fn id(&self) -> &'static str {
        match self {
            Self::Stable => "devin",
            Self::Next => "devin-next",
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Stable => "Devin",
            Self::Next => "Devin Next",
        }
    }

    fn checked(&self) -> Checked {
        match self {
            Self::Stable => Checked::RealFiles,
            Self::Next => Checked::Description,
        }
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let encrypted = machine.home.join(format!(".codeium/windsurf{}/cascade", self.suffix()));
        let mut roots = vec![self.transcripts(machine), encrypted];
        if *self == Self::Stable {
            roots.push(machine.data_dir().join("devin/cli"));
            roots.extend((machine.os != Os::Linux).then(|| machine.app_dir().join("devin/cli")));
        }
        roots
    }

    /// Each store is known by its files, so that a root which the user chose may be any of them.
    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        if cli::scan(root, scan) {
            return;
        }
        let files = scan.expect(root, 1, |name| name.ends_with(".jsonl") || name.ends_with(".pb"));
        let (encrypted, transcripts): (Vec<_>, _) =
            files.into_iter().partition(|path| file::name(path).ends_with(".pb"));
        for path in transcripts {
            scan.add(Source::new(path, |path, _, sink| {
                let steps = Steps { cwd: None, written: file::modified(path) };
                sink.snapshot(Part::main(file::stem(path), steps), None, &mut || {
                    file::whole_lines(path)
                })
            }));
        }
        if !encrypted.is_empty() {
            self.scan_encrypted(root, encrypted, scan);
        }
    }

    fn id_scope(&self, native: &str, format: &str) -> IdScope {
        let of_cli = [cli::Nodes::FORMAT, cli::Trajectory::FORMAT].contains(&format);
        if of_cli { IdScope::Mostly.unless_random(native) } else { IdScope::Everywhere }
    }

    fn formats(&self) -> Vec<Format> {
        vec![
            Format::of::<Steps>(),
            Format::of::<cli::Nodes>(),
            Format::of::<cli::Trajectory>(),
            Format::of::<Facts>(),
        ]
    }

    fn resume(&self, native: &str, format: &str) -> Resume {
        match format {
            cli::Nodes::FORMAT => Resume::unverified(&["devin", "--resume", native]),
            cli::Trajectory::FORMAT => Resume::Unknown,
            _ => Resume::Impossible,
        }
    }
}
