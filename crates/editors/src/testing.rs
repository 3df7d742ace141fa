//! A throwaway home, and a sink that reads it as the archive would, for the editors' tests.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use keepwell_model::{Fidelity, Request, Role, SkipKind, Tokens, Transcript};
use tempfile::TempDir;

use crate::{
    Editor, Machine, Os, Part, Reader, Result, Scan, Sink, Stamp, mangling, open_log, resaving,
};

/// A Linux home folder that is deleted when the test ends.
pub(crate) struct Home {
    pub(crate) machine: Machine,
    _folder: TempDir,
}

impl Home {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut machine = Machine::at(folder.path());
        machine.os = Os::Linux;
        Self { machine, _folder: folder }
    }

    /// A path in the home, whose folder exists.
    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        let path = self.machine.home.join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(relative), content).unwrap();
    }

    pub(crate) fn write_lines(&self, relative: &str, records: &[serde_json::Value]) {
        self.write(
            relative,
            records.iter().map(|record| format!("{record}\n")).collect::<String>(),
        );
    }

    /// Runs `sql` in a database, which is made if need be. It stays open while the result lives.
    pub(crate) fn database(&self, relative: &str, sql: &str) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.path(relative)).unwrap();
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
        connection.execute_batch(sql).unwrap();
        connection
    }

    /// What an editor makes of the home, which must be the same however its files are saved.
    pub(crate) fn read(&self, editor: &dyn Editor) -> Found {
        let found = Found::on(&self.machine, editor);
        resaving::each_way(&self.machine.home, |way| {
            let again = Found { is_repeat: true, ..Found::default() }.read(&self.machine, editor);
            assert_eq!(again.sessions(), found.sessions(), "saved {way}");
        });
        found
    }
}

/// What an editor's reader makes of a machine.
#[derive(Debug, Default)]
pub(crate) struct Found {
    /// The fullest copy of each strand, by native id and strand.
    pub(crate) strands: BTreeMap<(String, String), Transcript>,
    /// What was skipped outside any session.
    pub(crate) problems: Vec<(SkipKind, String)>,
    /// Each request once, with the session that it counts for.
    requests: BTreeMap<String, (String, Request)>,
    /// Whether the same text has been read, and mangled, before.
    is_repeat: bool,
}

impl Found {
    pub(crate) fn on(machine: &Machine, editor: &dyn Editor) -> Self {
        Self::default().read(machine, editor)
    }

    fn read(mut self, machine: &Machine, editor: &dyn Editor) -> Self {
        let mut scan = Scan::new(machine);
        for root in editor.roots(machine) {
            editor.scan(&root, &mut scan);
        }
        self.problems.extend(scan.skipped.into_iter().map(|(_, skip)| (skip.kind, skip.detail)));
        for fidelity in Fidelity::ALL.iter().rev() {
            for source in scan.sources.iter().filter(|source| source.fidelity() == *fidelity) {
                if let Err(error) = source.read(machine, &mut self) {
                    self.skip(error.kind(), &error.to_string());
                }
            }
        }
        self
    }

    /// The strands without what was skipped, whose line numbers depend on how they were saved.
    fn sessions(&self) -> Vec<(&(String, String), Transcript)> {
        let bare = |it: &Transcript| Transcript { skipped: Vec::new(), ..it.clone() };
        let strands = self.strands.iter().map(|(key, strand)| (key, bare(strand)));
        strands.filter(|(_, strand)| *strand != Transcript::default()).collect()
    }

    fn mangle(&self, reader: &Reader, text: &str) {
        if !self.is_repeat {
            mangling::survive(reader, text);
        }
    }

    /// The native ids of the sessions that have turns.
    pub(crate) fn ids(&self) -> Vec<&str> {
        let spoken = self.strands.iter().filter(|(_, strand)| !strand.messages.is_empty());
        let mut ids: Vec<_> = spoken.map(|((native, _), _)| native.as_str()).collect();
        ids.dedup();
        ids
    }

    /// The main strand of a session.
    pub(crate) fn session(&self, native: &str) -> &Transcript {
        let found = self.strands.get(&(native.to_owned(), String::new()));
        found.unwrap_or_else(|| panic!("no session {native} in {self:#?}"))
    }

    /// The turns of a session's main strand.
    pub(crate) fn turns(&self, native: &str) -> Vec<(Role, &str)> {
        self.session(native).messages.iter().map(|turn| (turn.role, turn.text.as_str())).collect()
    }

    /// The texts of a session's main strand that were not rewound.
    pub(crate) fn current(&self, native: &str) -> Vec<&str> {
        let Transcript { messages, rewinds, .. } = self.session(native);
        let stands = |index: usize| !rewinds.iter().any(|rewind| rewind.covers(index));
        (0..).zip(messages).filter(|(index, _)| stands(*index)).map(|(_, it)| &*it.text).collect()
    }

    /// What the user said in a session's main strand, rewound or not.
    pub(crate) fn typed(&self, native: &str) -> Vec<&str> {
        self.turns(native).into_iter().filter(|it| it.0 == Role::User).map(|it| it.1).collect()
    }

    /// The tokens that count for a session.
    pub(crate) fn tokens(&self, native: &str) -> Tokens {
        let own = self.requests.values().filter(|(session, _)| session == native);
        own.map(|(_, request)| request.tokens).sum()
    }

    fn add(&mut self, native: String, strand: String, transcript: Transcript) {
        let key = (native, strand);
        if transcript == Transcript::default() || self.strands.contains_key(&key) {
            return;
        }
        for seen in &transcript.requests {
            let first = || (key.0.clone(), seen.clone());
            let (session, kept) = self.requests.entry(seen.key.clone()).or_insert_with(first);
            if seen.tokens.total() > kept.tokens.total() {
                kept.tokens = seen.tokens;
            }
            if seen.claim < kept.claim {
                (*session, kept.claim) = (key.0.clone(), seen.claim);
            }
        }
        self.strands.insert(key, transcript);
    }
}

impl Sink for Found {
    /// Reads a line at a time, saving and reviving the parser in between, as a live log is read.
    fn log(&mut self, path: &Path, part: Part) -> Result<()> {
        let mut bytes = Vec::new();
        open_log(path)?.read_to_end(&mut bytes)?;
        let (mut reader, mut transcript) = (part.reader, Transcript::default());
        let text = String::from_utf8_lossy(&bytes);
        self.mangle(&reader, &text);
        for line in text.split_inclusive('\n') {
            reader = reader.format().reader(&reader.state()?)?;
            reader.parse(line, &mut transcript);
        }
        self.add(part.native, part.strand, transcript);
        Ok(())
    }

    fn snapshot(
        &mut self,
        part: Part,
        _: Option<Stamp>,
        text: &mut dyn FnMut() -> Result<String>,
    ) -> Result<()> {
        let listed = crate::format(part.reader.format().name).expect("the editor lists the format");
        let mut transcript = Transcript::default();
        match text() {
            Ok(text) => {
                self.mangle(&part.reader, &text);
                listed.reader(&part.reader.state()?)?.parse(&text, &mut transcript);
            }
            Err(error) => self.skip(error.kind(), &error.to_string()),
        }
        self.add(part.native, part.strand, transcript);
        Ok(())
    }

    fn skip(&mut self, kind: SkipKind, detail: &str) {
        self.problems.push((kind, detail.to_owned()));
    }
}
