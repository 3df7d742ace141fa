//! The rig's engine knows one login, `default`. To test it as a member, it is restarted with the
//! grants that Keepwell would issue.

use keepwell_providers::mock::{Mock, Reply};

use super::*;
use crate::rig::Server;
use crate::rows::{Head, MessageRow, RevisionRow, Within};
use crate::{Share, Typed, conformance};

fn url(server: &Server, database: &str) -> RemoteUrl {
    format!("clickhouse+{}{database}", server.url()).parse().unwrap()
}

fn message(id: &str) -> Row {
    let head = Head { id: id.into(), ..Head::default() };
    let within = Within { session: id.into(), ..Within::default() };
    MessageRow { head, within, text: format!("secret {id}"), ..MessageRow::default() }.into_row()
}

fn column(http: &Http, what: &str, from: &str) -> Result<Vec<String>> {
    let rows = http.select(&[TEXT], what, &format!("FROM {from} ORDER BY 2"))?;
    Ok(rows.iter().map(|row| row.0[0].as_str().unwrap().into()).collect())
}

#[test]
#[ignore = "needs ClickHouse"]
fn it_conforms() {
    let server = Server::start("clickhouse");
    let open = || crate::open(&url(&server, "it's%20%60odd")).unwrap();
    conformance::run(&open);
    conformance::hosted(&open);
}

#[test]
#[ignore = "needs ClickHouse"]
fn bad_input_is_refused_and_an_outage_passes() {
    let server = Server::start("clickhouse");
    let http = Http::new(&url(&server, "")).unwrap();
    http.execute("CREATE DATABASE shop").unwrap();
    http.execute("CREATE TABLE shop.keepwell (a Int8) ENGINE = Log").unwrap();
    conformance::foreign(&mut *open(&url(&server, "shop")).unwrap());
    assert_eq!(column(&http, "name", "system.tables WHERE database = 'shop'").unwrap(), [ROSTER]);

    let wrong =
        open(&url(&server, "").with_password(Some("hunter2"))).unwrap().greet().unwrap_err();
    assert!(matches!(&wrong, Error::Login(why) if !why.contains("hunter2")), "{wrong}");

    // A migration that was cut short.
    let (remote, database) = (&mut *open(&url(&server, "")).unwrap(), Database("keepwell".into()));
    database.claim().iter().for_each(|step| http.execute(step).unwrap());
    assert_eq!(remote.greet().unwrap().schema.check(), Err(Error::Older(0)));
    remote.migrate(false).unwrap();
    let misfit = remote.put(Table::Messages, &[Row(vec![Value::Null, "m".into()])]);
    assert!(matches!(misfit, Err(Error::Malformed(_))), "{misfit:?}");

    // Erasing leaves neither a masked row nor an earlier version, which does not pass the filter.
    let own = database.table("default", Table::Messages);
    let mut moved = message("b");
    moved.0[1] = "a".into();
    for row in [message("a"), message("c"), moved] {
        remote.put(Table::Messages, &[row]).unwrap();
    }
    remote.erase(Table::Messages, &Filter::all().is("session", "b")).unwrap();
    let left = http.select(&[TEXT], "id", &format!("FROM {own} SETTINGS apply_deleted_mask = 0"));
    assert_eq!(left.unwrap(), [Row(vec!["c".into()])]);

    // Text that is not UTF-8 spoils its own row alone.
    http.execute(format!("INSERT INTO {own} (author, id, role) VALUES ('default', 'z', x'ff')"))
        .unwrap();
    let rows = remote.get(Table::Messages, &Filter::all()).unwrap();
    let faults: Vec<_> = rows.iter().filter_map(|row| row.check(Table::Messages).err()).collect();
    assert_eq!(faults, [Error::Malformed(r#"the row "z" of messages has a wrong role"#.into())]);

    server.stop();
    assert!(matches!(remote.greet(), Err(Error::Unreachable(_))));
    server.resume();
    assert_eq!(remote.list(Table::Messages, &Filter::all()).unwrap().len(), 2);
    http.execute(database.stamp(SCHEMA_VERSION + 1)).unwrap();
    assert_eq!(remote.migrate(false), Err(Error::Newer(SCHEMA_VERSION + 1)));
}

#[test]
#[ignore = "needs ClickHouse"]
fn a_search_ranks_the_latest_version_of_each_authors_row() {
    let server = Server::start("clickhouse");
    let remote = &mut *open(&url(&server, "")).unwrap();
    remote.migrate(false).unwrap();
    Http::new(&url(&server, "")).unwrap().execute("SYSTEM STOP MERGES").unwrap();
    for (author, id, text) in [
        ("ann", "a", "red green blue"),
        ("ann", "a", "red"),
        ("ann", "b", "red green blue"),
        ("ann", "b", "grey"),
        ("ann", "c", "Red, green and blue"),
        ("ben", "a", "red green"),
        ("ben", "c", "grey"),
    ] {
        let head = Head { id: id.into(), ..Head::default() };
        let row = RevisionRow { head, text: text.into(), ..RevisionRow::default() };
        remote.act_as(Some(&author.parse().unwrap())).unwrap();
        remote.put(Table::Revisions, &[row.into_row()]).unwrap();
    }
    let words = ["red", "green", "blue"].map(String::from).into();
    let search = Search { words, near: None, limit: 9 };
    let rows = remote.search(Table::Revisions, &Filter::all(), &search).unwrap();
    let texts = rows.iter().filter_map(|row| row.get(Table::Revisions, "text").as_str());
    assert_eq!(Vec::from_iter(texts), ["Red, green and blue", "red green", "red"]);
}

#[test]
#[ignore = "needs ClickHouse"]
fn grants_hold_a_member_to_what_is_theirs_or_shared() {
    let server = Server::start("clickhouse");
    let (http, database) = (Http::new(&url(&server, "")).unwrap(), Database("keepwell".into()));
    let admin = &mut *open(&url(&server, "")).unwrap();
    admin.migrate(false).unwrap();
    let note = |reader: &str| {
        let head = Head { id: format!("for {reader}"), reader: reader.into(), ..Head::default() };
        RevisionRow { head, ..RevisionRow::default() }.into_row()
    };
    for author in ["ann", "ben"] {
        admin.act_as(Some(&author.parse().unwrap())).unwrap();
        admin.put(Table::Messages, &[message(author)]).unwrap();
        admin.put(Table::Revisions, &[note(""), note("me")]).unwrap();
    }
    let mut statements = admin.team().unwrap().init(true).unwrap();
    statements.extend(database.provision("default"));
    statements.push(format!("GRANT {} TO default", database.archive("ann")));
    for statement in &statements {
        http.select(&[TEXT], &format!("formatQuery({})", text(statement)), "").expect(statement);
    }
    for member in ["default", "ben"] {
        http.execute(database.list(member, Standing::Invited)).unwrap();
    }
    server.stop();
    let grants = statements.iter().filter(|it| it.starts_with("GRANT") && it.contains(" ON "));
    let grants = grants.map(|grant| format!("{}\n", grant.split_once(" TO ").unwrap().0));
    std::fs::write(server.folder().join("grants.sql"), grants.collect::<String>()).unwrap();
    server.resume();

    let [own, anns, bens] = ["default", "ann", "ben"].map(|it| database.table(it, Table::Messages));
    let for_team = database.team_table("ann", Table::Revisions).unwrap();
    assert_eq!(column(&http, "id", &for_team).unwrap(), ["for "]);
    assert_eq!(column(&http, "id", "merge('keepwell', '_messages$')").unwrap(), ["ann"]);
    for forbidden in [
        format!("SELECT * FROM {bens}"),
        format!("EXPLAIN ESTIMATE SELECT * FROM {bens}"),
        format!("SELECT * FROM {}", database.table("ann", Table::Revisions)),
        format!("SELECT * FROM {}", database.table("ann", Table::Chunks)),
        format!("INSERT INTO {anns} (author) VALUES ('ann')"),
        format!("INSERT INTO {for_team} (author) VALUES ('ann')"),
        format!("ALTER TABLE {anns} DELETE WHERE true"),
        format!("ALTER TABLE {own} DROP CONSTRAINT own"),
        format!("ALTER TABLE {own} DELETE WHERE text IN (SELECT text FROM {bens})"),
        database.list("default", Standing::Admin),
    ] {
        let refusal = http.execute(&forbidden);
        assert!(matches!(refusal, Err(Error::Denied(_))), "{forbidden}: {refusal:?}");
    }
    let forged = http.execute(format!("INSERT INTO {own} (author) VALUES ('ann')")).unwrap_err();
    assert!(forged.to_string().contains("Constraint `own`"), "{forged}");

    // The same grants are enough for all that a member does.
    let member = &mut *open(&url(&server, "")).unwrap();
    member.put(Table::Messages, &[message("mine")]).unwrap();
    member.put(Table::Revisions, &[note("")]).unwrap();
    let search = Search { words: vec!["secret".into()], near: None, limit: 9 };
    assert_eq!(member.search(Table::Messages, &Filter::all(), &search).unwrap().len(), 2);
    assert_eq!(member.totals(Table::Messages, &Filter::all(), &[]).unwrap()[0].rows, 2);
    let digests = member.digests(Table::COMPARED, &Filter::all()).unwrap();
    assert_eq!(digests.iter().map(|digest| digest.rows).collect::<Vec<_>>(), [3]);
    member.erase(Table::Messages, &Filter::all()).unwrap();
    assert_eq!(column(&http, "id", "merge('keepwell', '_messages$')").unwrap(), ["ann"]);
    assert!(member.greet().unwrap().others);

    let limited = Share { project: Some("shop".into()), ..Share::whole("ben".parse().unwrap()) };
    let team = member.team().unwrap();
    assert!(matches!(team.share(&limited), Err(Error::Unsupported(_))));
    assert_eq!(team.shares().unwrap(), []);
}

/// The rig's HTTP is its own, so that of a real server is tried on Debian's old one.
#[test]
#[ignore = "needs ClickHouse 18"]
fn a_real_server_s_errors_are_read() {
    let server = Server::start("clickhouse-18");
    let wrong = Http::new(&url(&server, "").with_password(Some("wrong"))).unwrap();
    assert!(matches!(wrong.select_json("SELECT 1"), Err(Error::Login(_))));
    let http = Http::new(&url(&server, "")).unwrap();
    assert_eq!(http.select_json("SELECT 1 AS a").unwrap(), [serde_json::json!({ "a": 1 })]);
    let late = http.select_json("SELECT throwIf(number = 300000) FROM system.numbers").unwrap_err();
    assert!(late.to_string().contains("throwIf"), "{late}");
}

#[test]
fn an_answer_that_ends_badly_gives_no_rows() {
    let row = b"\0\x03ann\x01m\x07\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0".as_slice();
    let old = b"Code: 241, e.displayText() = DB::Exception: Out of memory".as_slice();
    let new = b"\r\n__exception__\r\ntag\r\nCode: 241. DB::Exception: Out of memory\n39 tag\r\n\
                __exception__\r\n"
        .as_slice();
    let list = |reply| {
        // The roster is asked for first.
        let url = format!("clickhouse+{}", Mock::answering([Reply::bytes(""), reply]).url());
        open(&url.parse().unwrap()).unwrap().list(Table::Hosts, &Filter::all())
    };
    let entry = Entry { author: "ann".into(), id: "m".into(), bucket: 7, hash: 9 };
    assert_eq!(list(Reply::bytes(row)), Ok(vec![entry]));
    for parts in [[row, old], [row, new], [&row[..9], old], [&row[..9], new]] {
        assert_eq!(list(Reply::bytes(parts.concat())), Err(Error::Failed("Out of memory".into())));
    }
    for end in 1..row.len() {
        assert!(matches!(list(Reply::bytes(&row[..end])), Err(Error::Failed(_))), "{end}");
    }
    let cut = list(Reply::bytes(row.repeat(2)).cut_at(row.len()));
    assert!(matches!(cut, Err(Error::Unreachable(_))), "{cut:?}");
    assert!(matches!(list(Reply::bytes("<html>")), Err(Error::Failed(_))));
    assert!(matches!(list(Reply::bytes("<html>").status(503)), Err(Error::Unreachable(_))));
}

#[test]
fn a_server_that_is_too_old_is_not_written_to() {
    let empty = Reply::bytes([0; 10]);
    let server = Mock::answering([empty, Reply::bytes(*b"\0\x0625.8.1")]);
    let url = format!("clickhouse+{}", server.url()).parse().unwrap();
    let refusal = open(&url).unwrap().migrate(false).unwrap_err();
    assert!(refusal.to_string().contains("25.8.1; Keepwell needs 26.2"), "{refusal}");
    assert_eq!(server.requests().len(), 2);
}
