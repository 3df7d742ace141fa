//! The suite that every backend passes unchanged. Each function panics at the first fault.
//!
//! The functions may run one after another on one database: each leaves no rows behind.

use keepwell_model::Time;

use crate::rows::{Head, MessageRow, RevisionRow, UsageRow, Within};
use crate::{
    BATCH_BYTES, Digest, Error, Filter, MemberName, PART_BYTES, Remote, Row, SCHEMA_VERSION,
    Schema, Search, Share, Table, Test, Type, Typed, Value,
};

/// Text that some database or format treats specially.
const AWKWARD: &str = "nul \0 \u{fdd0}0 'q' \"d\" \\N \\ \t\r\n $x {a:String} %_ ?1 é 日本 🦀";

const DAY: i64 = 86_400_000;
const MARCH: i64 = 1_772_323_200_123;

/// Tests storing, listing, erasing, searching and adding up, as one member.
///
/// `open` connects to one database, which is empty or has Keepwell's tables and no rows.
pub fn run(open: &dyn Fn() -> Box<dyn Remote>) {
    let remote = &mut *open();
    if remote.greet().unwrap().schema == Schema::Empty {
        assert!(!remote.migrate(true).unwrap().is_empty(), "a dry run says what it would do");
        assert_eq!(remote.greet().unwrap().schema, Schema::Empty, "and does none of it");
        remote.migrate(false).unwrap();
    }
    assert_eq!(open().greet().unwrap().schema, Schema::Version(SCHEMA_VERSION));
    assert_eq!(remote.migrate(false).unwrap(), [""; 0], "there is nothing more to migrate");
    for test in [round_trips, replaces, filters, digests, large_batch, searches, totals] {
        test(remote);
        clear(remote);
    }
    remote.put(Table::Messages, &[message("m", "s", "lasting")]).unwrap();
    assert_eq!(ids(&mut *open(), Table::Messages, &Filter::all()), ["m"]);
    clear(remote);
}

/// Tests that a database with another program's table is recognised and refused.
pub fn foreign(remote: &mut dyn Remote) {
    assert_eq!(remote.greet().unwrap().schema, Schema::Foreign);
    assert_eq!(remote.migrate(false), Err(Error::Foreign));
}

/// Runs [`members`] and [`shares`] on one privileged login that acts for each member.
pub fn hosted(open: &dyn Fn() -> Box<dyn Remote>) {
    let [mut ann, mut ben] = ["ann", "ben"].map(|name| {
        let mut remote = open();
        remote.act_as(Some(&name.parse().unwrap())).unwrap();
        assert_eq!(remote.greet().unwrap().member, name);
        remote
    });
    members(&mut *ann, &mut *ben);
    shares(&mut *ann, &mut *ben);
    ann.act_as(None).unwrap();
    assert_eq!(ann.greet().unwrap().member, open().greet().unwrap().member);
}

/// Tests that two members see only what is for the team, and cannot touch each other's rows.
pub fn members(ann: &mut dyn Remote, ben: &mut dyn Remote) {
    let name = ann.greet().unwrap().member;
    for table in synced() {
        let for_team = |id| with(table, filled(table, id), "reader", "".into());
        ann.put(table, &[filled(table, "own")]).unwrap();
        let open_to_team = table.visibility() == crate::Visibility::Team;
        if open_to_team {
            ann.put(table, &[for_team("team")]).unwrap();
        }
        let seen = if open_to_team { &["team"][..] } else { &[] };
        assert_eq!(ids(ben, table, &Filter::all()), seen, "{table}");
        assert_eq!(ben.get(table, &Filter::all()).unwrap().len(), seen.len(), "{table}");
        assert_eq!(ben.digests(&[table], &Filter::all()).unwrap().len(), seen.len(), "{table}");

        let hers = Filter::all().is("author", &*name);
        let before = sorted(ann.list(table, &hers).unwrap());
        let forged = ["own", "team"].map(|id| with(table, for_team(id), "author", (&*name).into()));
        ben.put(table, &forged.map(|row| with(table, row, "hash", 1_i64.into()))).unwrap();
        assert_eq!(sorted(ann.list(table, &hers).unwrap()), before, "{table} was forged");
        ben.erase(table, &Filter::all()).unwrap();
        assert_eq!(sorted(ann.list(table, &hers).unwrap()), before, "{table} was erased");
    }
    assert_eq!(found(ben, Table::Messages, &["nul"], 9), [""; 0]);
    assert_eq!(found(ben, Table::Revisions, &["nul"], 9), ["team"]);
    assert_eq!(ben.totals(Table::Usage, &Filter::all(), &[]).unwrap(), []);
    assert!(ben.greet().unwrap().others);
    clear(ann);
}

/// Tests that a share opens what it names and no more, or else is refused.
pub fn shares(ann: &mut dyn Remote, ben: &mut dyn Remote) {
    let name: MemberName = ben.greet().unwrap().member.parse().unwrap();
    let tables = [Table::Sessions, Table::Messages, Table::ToolCalls, Table::Usage];
    for table in tables.into_iter().chain([Table::Chunks]) {
        let row = |id: &str, at: i64| {
            let places = ["project", "root", "host", "editor"];
            let row =
                places.iter().fold(filled(table, id), |row, it| with(table, row, it, id.into()));
            with(table, row, "at", at.into())
        };
        ann.put(table, &[row("a", MARCH), row("b", MARCH + DAY)]).unwrap();
    }
    let (whole, a, next_day) =
        (Share::whole(name.clone()), Some("a".to_owned()), Time::from_millis(MARCH + DAY));
    for (share, seen) in [
        (whole.clone(), &["a", "b"][..]),
        (Share { project: a.clone(), ..whole.clone() }, &["a"]),
        (Share { session: a.clone(), ..whole.clone() }, &["a"]),
        (Share { host: a.clone(), ..whole.clone() }, &["a"]),
        (Share { editor: a.clone(), ..whole.clone() }, &["a"]),
        (Share { until: next_day, ..whole.clone() }, &["a"]),
        (Share { since: next_day, ..whole.clone() }, &["b"]),
        (Share { since: next_day, project: a.clone(), ..whole.clone() }, &[]),
    ] {
        match ann.team().unwrap().share(&share) {
            Err(Error::Unsupported(_)) if share.is_limited() => continue,
            other => other.unwrap(),
        }
        assert_eq!(ann.team().unwrap().shares().unwrap(), std::slice::from_ref(&share));
        for table in tables {
            assert_eq!(ids(ben, table, &Filter::all()), seen, "{table} under {share:?}");
        }
        assert_eq!(ids(ben, Table::Chunks, &Filter::all()), [""; 0], "sources are never shared");
        assert_eq!(found(ben, Table::Messages, &["nul"], 9), seen);
        let totals = ben.totals(Table::Usage, &Filter::all(), &[]).unwrap();
        assert_eq!(totals.iter().map(|it| it.rows).sum::<i64>(), seen.len() as i64);
        ann.team().unwrap().revoke(&name).unwrap();
        assert_eq!(ids(ben, Table::Messages, &Filter::all()), [""; 0], "after a revoke");
    }
    clear(ann);
}

fn round_trips(remote: &mut dyn Remote) {
    let greeting = remote.greet().unwrap();
    for table in synced() {
        let mut sparse = filled(table, "sparse");
        for (value, _) in sparse.0.iter_mut().zip(table.columns()).filter(|(_, it)| it.nullable) {
            *value = Value::Null;
        }
        let sent = [filled(table, "full"), sparse];
        remote.put(table, &sent).unwrap();
        let mut got = remote.get(table, &Filter::all()).unwrap();
        got.sort_by(|a, b| a.id().cmp(b.id()));
        let expected = sent.map(|row| with(table, row, "author", greeting.member.as_str().into()));
        let plain = |row: &Row| with(table, row.clone(), "embedding", Value::Null);
        let [got, want] = [&got[..], &expected].map(|it| it.iter().map(plain).collect::<Vec<_>>());
        assert_eq!(got, want, "{table}");
        let listed = sorted(remote.list(table, &Filter::all()).unwrap());
        assert_eq!(listed, expected.map(|row| row.entry()), "{table}");
    }
    let row = remote.get(Table::Messages, &Filter::all()).unwrap().remove(0);
    assert_eq!(MessageRow::from_row(row).unwrap().text, AWKWARD);
}

fn replaces(remote: &mut dyn Remote) {
    let text = |remote: &mut dyn Remote| -> Vec<_> {
        let rows = remote.get(Table::Messages, &Filter::all()).unwrap();
        rows.into_iter().map(|row| MessageRow::from_row(row).unwrap().text).collect()
    };
    for (session, words) in [("s", "first"), ("s", "first"), ("t", "second"), ("s", "first")] {
        remote.put(Table::Messages, &[message("m", session, words)]).unwrap();
        assert_eq!(text(remote), [words]);
    }
    assert_eq!(ids(remote, Table::Messages, &Filter::all().is("session", "t")), [""; 0]);
    assert_eq!(found(remote, Table::Messages, &["second"], 9), [""; 0]);
    remote.erase(Table::Messages, &Filter::all().is("id", "m")).unwrap();
    assert_eq!(text(remote), [""; 0]);
    assert_eq!(found(remote, Table::Messages, &["first"], 9), [""; 0]);
    remote.put(Table::Messages, &[message("m", "s", "first")]).unwrap();
    assert_eq!(text(remote), ["first"], "what was erased can be stored again");
    remote.put(Table::Messages, &[]).unwrap();

    let table = Table::Revisions;
    for reader in ["", "me", ""] {
        remote.put(table, &[with(table, filled(table, "r"), "reader", reader.into())]).unwrap();
        assert_eq!(ids(remote, table, &Filter::all()), ["r"]);
    }
}

fn filters(remote: &mut dyn Remote) {
    let table = Table::Messages;
    let at = |row, time: i64| with(table, row, "at", time.into());
    let rows = [
        at(message("a", AWKWARD, ""), MARCH),
        at(with(table, message("b", "s", ""), "failed", true.into()), MARCH + 1),
        message("c", "s", ""),
    ];
    remote.put(table, &rows).unwrap();
    let many = (0..2000).map(|number| format!("{number:040}")).chain(["c".to_owned()]);
    for (filter, passing) in [
        (Filter::all().is("session", AWKWARD), &["a"][..]),
        (Filter::all().any("id", many), &["c"]),
        (Filter::all().any("id", [""; 0]), &[]),
        (Filter::all().is("failed", true), &["b"]),
        (Filter::all().any("turn", [0_i64, 7]), &["a", "b", "c"]),
        (Filter::all().and("at", Test::AtLeast(MARCH + 1)), &["b"]),
        (Filter::all().and("at", Test::Below(MARCH + 1)), &["a"]),
        (Filter::all().is("session", "s").is("failed", false), &["c"]),
    ] {
        assert_eq!(ids(remote, table, &filter), passing, "{filter:?}");
    }
    assert!(remote.list(table, &Filter::all().is("1 OR 1", 1_i64)).is_err());
    assert!(remote.totals(table, &Filter::all(), &["1 OR 1".into()]).is_err());
    remote.erase(table, &Filter::all().any("id", [""; 0])).unwrap();
    remote.erase(table, &Filter::all().is("session", "s")).unwrap();
    assert_eq!(ids(remote, table, &Filter::all()), ["a"]);
}

fn digests(remote: &mut dyn Remote) {
    let revision = |number: usize| {
        let reader = ["", "me", "you"][number % 3].into();
        let head = Head { id: number.to_string(), reader, ..Head::default() };
        RevisionRow { head, ..RevisionRow::default() }.into_row()
    };
    let rows: Vec<_> = (0..900).map(revision).collect();
    for _ in 0..2 {
        remote.put(Table::Revisions, &rows).unwrap();
    }
    let mut buckets = std::collections::BTreeMap::new();
    for row in rows.iter().filter(|row| row.get(Table::Revisions, "reader").as_str() != Some("you"))
    {
        let (table, crate::Entry { bucket, hash, .. }) = (Table::Revisions, row.entry());
        let digest = buckets.entry(bucket).or_insert(Digest { table, bucket, rows: 0, sum: 0 });
        digest.rows += 1;
        digest.sum += hash;
    }
    let got = remote.digests(Table::COMPARED, &Filter::all().any("reader", ["", "me"])).unwrap();
    assert_eq!(sorted(got), buckets.into_values().collect::<Vec<_>>());
}

fn large_batch(remote: &mut dyn Remote) {
    let words = (0..).map(|number| format!("w{number:06} ")).take(PART_BYTES / 8);
    let texts = [words.collect(), "x".repeat(PART_BYTES), "\u{1}".repeat(PART_BYTES)];
    let row = |number: usize| message(&number.to_string(), "s", &texts[number % 3]);
    let rows: Vec<_> = (0..=BATCH_BYTES / PART_BYTES).map(row).collect();
    remote.put(Table::Messages, &rows).unwrap();
    let got = remote.get(Table::Messages, &Filter::all()).unwrap();
    assert_eq!(got.len(), rows.len());
    assert!(got.iter().all(|it| it.unsigned() == row(it.id().parse().unwrap()).unsigned()));
}

fn searches(remote: &mut dyn Remote) {
    let mut rows: Vec<_> = (0..40).map(|it| message(&format!("n{it}"), "s", "a webhook")).collect();
    rows.insert(20, message("both", "s", "The Stripe webhook, twice."));
    rows.extend([message("one", "t", "stripe: 4242"), message("none", "t", "pinstripes")]);
    remote.put(Table::Messages, &rows).unwrap();
    assert_eq!(found(remote, Table::Messages, &["stripe", "absent"], 9), ["both", "one"]);
    assert_eq!(found(remote, Table::Messages, &["4242"], 9), ["one"]);
    assert_eq!(found(remote, Table::Messages, &[], 9), [""; 0]);
    let few = found(remote, Table::Messages, &["stripe", "webhook"], 3);
    assert!(few.len() == 3 && few.contains(&"both".into()), "{few:?}");
    let search = Search { words: vec!["stripe".into()], near: None, limit: 9 };
    let rows = remote.search(Table::Messages, &Filter::all().is("session", "t"), &search).unwrap();
    assert_eq!(rows.iter().map(Row::id).collect::<Vec<_>>(), ["one"]);

    let revision = |id: &str, embedder: &str, embedding: &[f32]| RevisionRow {
        head: Head { id: id.into(), ..Head::default() },
        text: format!("about {id}"),
        embedder: Some(embedder.into()),
        embedding: Some(embedding.into()),
        ..RevisionRow::default()
    };
    let rows = [
        revision("north", "flat", &[0.0, 1.0]),
        revision("east", "flat", &[1.0, 0.0]),
        revision("up", "solid", &[0.0, 0.0, 1.0]),
    ];
    remote.put(Table::Revisions, &rows.map(Typed::into_row)).unwrap();
    let near = Some(("flat".into(), vec![0.9, 0.1]));
    let search = Search { words: vec!["north".into()], near, limit: 1 };
    let rows = remote.search(Table::Revisions, &Filter::all(), &search).unwrap();
    let expected =
        if remote.greet().unwrap().vectors { &["east", "north"][..] } else { &["north"] };
    assert_eq!(sorted(rows.iter().map(Row::id).collect()), expected);
}

fn totals(remote: &mut dyn Remote) {
    assert_eq!(remote.totals(Table::Usage, &Filter::all(), &[]).unwrap(), []);
    let request = |id: &str, root: &str, model: Option<&str>, reported_usd| UsageRow {
        head: Head { id: id.into(), ..Head::default() },
        within: Within { root: root.into(), ..Within::default() },
        model: model.map(Into::into),
        input: 1 << 40,
        output: 3,
        reported_usd,
        ..UsageRow::default()
    };
    let rows = [
        request("1", "s", Some("m"), Some(0.5)),
        request("2", "s", Some("m"), None),
        request("3", "t", Some("m"), None),
        request("4", "t", None, None),
    ];
    for _ in 0..2 {
        remote.put(Table::Usage, &rows.clone().map(Typed::into_row)).unwrap();
    }
    let by = ["model", "summed", "band"].map(String::from);
    let mut got = remote.totals(Table::Usage, &Filter::all(), &by).unwrap();
    got.sort_by_key(|total| total.rows);
    let total = |model: Value, rows: i64, sessions, usd| crate::Total {
        keys: vec![model, false.into(), 0_i64.into()],
        rows,
        sessions,
        sums: vec![(rows << 40) as f64, rows as f64 * 3.0, 0.0, 0.0, 0.0, 0.0, 0.0, usd],
    };
    assert_eq!(got, [total(Value::Null, 1, 1, 0.0), total("m".into(), 3, 2, 0.5)]);
    let all = remote.totals(Table::Usage, &Filter::all().is("root", "t"), &[]).unwrap();
    assert_eq!((all.len(), all[0].rows, all[0].sessions), (1, 2, 1));

    remote.put(Table::Sessions, &[filled(Table::Sessions, "s")]).unwrap();
    let got = remote.totals(Table::Sessions, &Filter::all(), &["author".into()]).unwrap();
    let keys = vec![remote.greet().unwrap().member.into()];
    assert_eq!(got, [crate::Total { keys, rows: 1, sessions: 1, sums: Vec::new() }]);
}

/// The tables that a client reads and writes.
fn synced() -> impl Iterator<Item = Table> {
    Table::COMPARED.iter().chain(Table::BODIES).copied()
}

fn clear(remote: &mut dyn Remote) {
    for table in synced() {
        remote.erase(table, &Filter::all()).unwrap();
    }
    let tables: Vec<_> = synced().collect();
    assert_eq!(remote.digests(&tables, &Filter::all()).unwrap(), []);
}

/// A row with a different value in every column that can have one.
fn filled(table: Table, id: &str) -> Row {
    let value = |(position, column): (usize, &crate::Column)| match (column.name, column.kind) {
        ("id", _) => id.into(),
        ("text", _) => AWKWARD.into(),
        ("checksum" | "fingerprint", _) => Value::Int(i64::MIN + 1),
        (name, Type::Text) => format!("{name} {AWKWARD}").into(),
        (_, Type::Bool) => (position % 2 == 0).into(),
        (_, Type::Int) => (position as i64).into(),
        (_, Type::Real) => 0.1.into(),
        (_, Type::Time) => (MARCH + position as i64).into(),
        (_, Type::Blob) => (0..=u8::MAX).collect::<Vec<_>>().into(),
        (_, Type::Vector) => vec![0.5_f32, -1.0].into(),
    };
    Row(table.columns().iter().enumerate().map(value).collect())
}

fn with(table: Table, mut row: Row, column: &str, value: Value) -> Row {
    if let Some(position) = table.columns().iter().position(|it| it.name == column) {
        row.0[position] = value;
    }
    row
}

fn message(id: &str, session: &str, text: &str) -> Row {
    let head = Head { id: id.into(), reader: "me".into(), ..Head::default() };
    let within = Within { session: session.into(), ..Within::default() };
    MessageRow { head, within, text: text.into(), ..MessageRow::default() }.into_row()
}

fn ids(remote: &mut dyn Remote, table: Table, filter: &Filter) -> Vec<String> {
    sorted(remote.list(table, filter).unwrap().into_iter().map(|entry| entry.id).collect())
}

fn found(remote: &mut dyn Remote, table: Table, words: &[&str], limit: usize) -> Vec<String> {
    let search = Search { words: words.iter().map(|&it| it.into()).collect(), near: None, limit };
    let rows = remote.search(table, &Filter::all(), &search).unwrap();
    sorted(rows.iter().map(|row| row.id().to_owned()).collect())
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
