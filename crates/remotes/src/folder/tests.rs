use tempfile::TempDir;

use super::*;
use crate::carrier::{decrypted, files_in};
use crate::rows::{ChunkRow, Head, MessageRow, RevisionRow, Within};
use crate::{Typed, conformance};

/// Copies of one folder, each on a machine of its own, with nothing to carry them.
struct Copies {
    root: TempDir,
    key: String,
}

impl Copies {
    fn new() -> Self {
        Self { root: TempDir::new().unwrap(), key: new_key() }
    }

    fn path(&self, machine: &str) -> PathBuf {
        self.root.path().join(machine)
    }

    fn connect(&self, machine: &str) -> Box<dyn Remote> {
        let url: RemoteUrl = format!("folder:{}", self.path(machine).display()).parse().unwrap();
        let options = ConnectOptions { cache: Some(self.path("cache")), ..Default::default() };
        crate::open_with(&url.with_password(Some(&self.key)), &options).unwrap()
    }

    fn open(&self, machine: &str) -> Box<dyn Remote> {
        let mut remote = self.connect(machine);
        remote.migrate(false).unwrap();
        remote
    }

    /// Stores a turn, and gives the file that this made.
    fn say(&self, machine: &str, id: &str, text: &str) -> PathBuf {
        let before = files_in(&self.path(machine));
        self.open(machine).put(Table::Messages, &[message(id, "s", text)]).unwrap();
        files_in(&self.path(machine)).into_iter().find(|it| !before.contains(it)).unwrap()
    }

    fn deliver(&self, file: &Path, machine: &str) -> PathBuf {
        let within = file.strip_prefix(file.ancestors().nth(2).unwrap()).unwrap();
        let to = self.path(machine).join(within);
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(file, &to).unwrap();
        to
    }

    fn deliver_all(&self, from: &str, to: &str) {
        files_in(&self.path(from)).iter().for_each(|file| drop(self.deliver(file, to)));
    }

    fn said(&self, machine: &str) -> Vec<String> {
        let mut rows = self.open(machine).get(Table::Messages, &Filter::all()).unwrap();
        rows.sort_by(|a, b| a.id().cmp(b.id()));
        rows.into_iter().map(|row| MessageRow::from_row(row).unwrap().text).collect()
    }

    fn holds(&self, machine: &str, text: &str) -> bool {
        decrypted(&self.path(machine), &self.key).contains(text)
    }
}

fn head(id: &str) -> Head {
    Head { id: id.into(), ..Head::default() }
}

fn within(session: &str) -> Within {
    Within { session: session.into(), ..Within::default() }
}

fn message(id: &str, session: &str, text: &str) -> Row {
    MessageRow { head: head(id), within: within(session), text: text.into(), ..Default::default() }
        .into_row()
}

fn revision(id: &str, text: &str) -> Row {
    RevisionRow { head: head(id), text: text.into(), ..RevisionRow::default() }.into_row()
}

#[test]
fn it_conforms() {
    let copies = Copies::new();
    conformance::run(&|| copies.connect("a"));
    conformance::run(&|| open_plain(&copies.path("plain")));
    fs::write(copies.path("file"), "a shopping list").unwrap();
    conformance::foreign(&mut *copies.connect("file"));
}

#[test]
fn an_addition_waits_for_all_that_it_adds_to() {
    let copies = Copies::new();
    let [one, two, three] = ["1", "2", "3"].map(|id| copies.say("a", id, id));
    copies.deliver(&three, "b");
    assert_eq!(copies.said("b"), [""; 0]);
    copies.deliver(&one, "b");
    let (late, whole) = (copies.deliver(&two, "b"), fs::read(&two).unwrap());
    let mut holed = whole.clone();
    holed[whole.len() - 30] ^= 1;
    for bytes in [&[], &whole[..whole.len() - 1], &holed[..]] {
        fs::write(&late, bytes).unwrap();
        assert_eq!(copies.said("b"), ["1"]);
        assert!(copies.open("b").finish().unwrap()[0].contains("has not arrived whole"));
    }
    fs::write(&late, whole).unwrap();
    assert_eq!(copies.said("b"), ["1", "2", "3"]);
}

#[test]
fn two_continuations_are_never_mixed() {
    let copies = Copies::new();
    copies.deliver(&copies.say("a", "1", "start"), "b");
    for id in ["0", "2"] {
        copies.say("a", id, "a");
    }
    for id in ["2", "3", "4"] {
        copies.say("b", id, "b");
    }
    copies.deliver_all("a", "b");
    copies.deliver_all("b", "a");
    assert_eq!([copies.said("a"), copies.said("b")], [["start", "b", "b", "b"]; 2]);
}

#[test]
fn a_placeholder_hides_no_row_and_gives_no_part_of_a_session() {
    let copies = Copies::new();
    let first = copies.say("a", "1", "1");
    let placeholder = first.with_extension("age.icloud");
    fs::rename(&first, &placeholder).unwrap();
    copies.say("a", "2", "2");
    assert_eq!(copies.open("a").list(Table::Messages, &Filter::all()).unwrap().len(), 2);
    assert_eq!(copies.said("a"), [""; 0]);
    fs::rename(&placeholder, &first).unwrap();
    assert_eq!(copies.said("a"), ["1", "2"]);
}

#[test]
fn a_file_that_is_damaged_later_counts_as_lost() {
    let copies = Copies::new();
    let file = copies.say("a", "1", "1");
    let mut bytes = fs::read(&file).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&file, bytes).unwrap();
    let read = copies.open("a").get(Table::Messages, &Filter::all());
    assert!(matches!(read, Err(Error::Unreachable(_))), "{read:?}");
    assert_eq!(copies.open("a").list(Table::Messages, &Filter::all()).unwrap(), []);
}

#[test]
fn what_is_erased_goes_from_every_copy_that_turns_up() {
    let copies = Copies::new();
    let mut remote = copies.open("a");
    remote.stage(Table::Messages, vec![message("m", "t", "heron")]).unwrap();
    remote.put(Table::Revisions, &[revision("q", "quokka"), revision("k", "kept")]).unwrap();
    let first = copies.say("a", "1", "zebrafish");
    let whole = fs::read(&first).unwrap();
    copies.deliver_all("a", "b");
    copies.say("b", "2", "zebrafish again");
    assert!(copies.holds("a", "quokka") && copies.holds("a", "zebrafish"));

    fs::write(first.with_file_name(format!("{:032}.partial", 0)), &whole).unwrap();
    let mut remote = copies.open("a");
    remote.erase(Table::Revisions, &Filter::all().is("id", "q")).unwrap();
    remote.erase_all(Table::BODIES, &Filter::all().is("session", "s")).unwrap();
    for _ in 0..2 {
        assert!(!copies.holds("a", "quokka") && !copies.holds("a", "zebrafish"));
        assert!(copies.holds("a", "kept"));
        copies.deliver_all("b", "a");
        fs::write(first.with_file_name("Copy of it.age"), &whole).unwrap();
        fs::write(first.with_extension("tmp"), &whole[..50]).unwrap();
        assert_eq!(copies.said("a"), ["heron"]);
        assert_eq!(copies.open("a").finish().unwrap(), [""; 0]);
    }
    assert!(!copies.holds("a", "zebrafish") && !first.with_extension("tmp").exists());
}

#[test]
fn small_files_are_merged_even_by_two_machines_at_once() {
    let copies = Copies::new();
    let (mut remote, mut texts) = (copies.open("a"), Vec::new());
    for number in 0..120 {
        let text = format!("{number:03}");
        match number {
            ..20 => remote.put(Table::Messages, &[message(&text, "s", &text)]).unwrap(),
            _ => remote.put(Table::Revisions, &[revision(&text, "")]).unwrap(),
        }
        texts.extend((number < 20).then_some(text));
        if number % 16 == 15 {
            copies.deliver_all("a", "b");
            copies.open("b").finish().unwrap();
            remote.finish().unwrap();
            copies.deliver_all("b", "a");
            fs::remove_dir_all(copies.path("b")).unwrap();
            remote.greet().unwrap();
        }
    }
    assert!(files_in(&copies.path("a")).len() < 50, "{}", files_in(&copies.path("a")).len());
    assert_eq!(copies.said("a"), texts);
    assert_eq!(copies.open("a").get(Table::Revisions, &Filter::all()).unwrap().len(), 100);

    let url: RemoteUrl = format!("folder:{}", copies.path("a").display()).parse().unwrap();
    let url = url.with_password(Some(&copies.key));
    let mut packs = Packs::new(directory(&url, &ConnectOptions::default()).unwrap());
    packs.load().unwrap();
    assert_eq!(packs.view.sessions["s"].chain.len(), 1, "a rested session is one segment");
}

#[test]
fn turns_take_little_room_beside_their_source() {
    let line = |number: u64| format!("\"{:x}\"\n", xxh3_64(&number.to_le_bytes()));
    let text: String = (0..10_000).map(line).collect();
    let frame = zstd::bulk::compress(serde_json::json!([text]).to_string().as_bytes(), 3).unwrap();
    let parts = [&b"{}"[..]].into_iter().chain(frame.chunks(50_000)).enumerate();
    let chunk = |(part, data): (usize, &[u8])| {
        let (head, within) = (head(&part.to_string()), within("s"));
        ChunkRow { head, within, data: data.into(), ..ChunkRow::default() }.into_row()
    };
    let (copies, chunks) = (Copies::new(), Vec::from_iter(parts.map(chunk)));
    let mut remote = copies.open("a");
    remote.stage(Table::Chunks, chunks.clone()).unwrap();
    remote.put(Table::Messages, &[message("m", "s", &text)]).unwrap();

    let size: u64 = files_in(&copies.path("a")).iter().map(|it| it.metadata().unwrap().len()).sum();
    assert!(size < frame.len() as u64 * 11 / 10, "{size} for {}", frame.len());
    assert_eq!(copies.said("a"), [text]);
    let got = copies.open("a").get(Table::Chunks, &Filter::all()).unwrap();
    assert!(got.iter().map(Row::unsigned).eq(chunks.iter().map(Row::unsigned)));
}
