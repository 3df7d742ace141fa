//! Against a real server, with real logins.

use keepwell_model::Time;

use super::*;
use crate::rig::Server;
use crate::rows::{Head, MessageRow, RevisionRow};
use crate::{Share, Typed, conformance};

fn url(server: &Server, database: &str) -> RemoteUrl {
    server.url().replace("/memory?", &format!("/{database}?")).parse().unwrap()
}

fn name(name: &str) -> MemberName {
    name.parse().unwrap()
}

fn message(id: &str, at: Option<i64>) -> Row {
    let head = Head { id: id.into(), at: at.and_then(Time::from_millis), ..Head::default() };
    MessageRow { head, text: format!("secret {id}"), ..MessageRow::default() }.into_row()
}

/// Invites ann and ben, and gives their URLs.
fn team(admin: &RemoteUrl) -> [RemoteUrl; 2] {
    ["ann", "ben"].map(|member| {
        open(admin).unwrap().team().unwrap().invite(&name(member), "p@ss word").unwrap();
        admin.with_login(member, "p@ss word")
    })
}

#[test]
#[ignore = "needs MongoDB"]
fn it_conforms() {
    let server = Server::start("mongodb");
    let open = || crate::open(&url(&server, "")).unwrap();
    conformance::run(&open);
    conformance::hosted(&open);
}

#[test]
#[ignore = "needs MongoDB"]
fn it_conforms_for_invited_members() {
    let server = Server::start("mongodb");
    let admin = url(&server, "");
    let printed = open(&admin).unwrap().team().unwrap().init(true).unwrap();
    assert!(printed.iter().any(|command| command.contains("createRole")));
    assert_eq!(open(&admin).unwrap().greet().unwrap().schema, Schema::Empty);

    let urls = team(&admin);
    conformance::run(&|| open(&urls[0]).unwrap());
    let [mut ann, mut ben] = urls.each_ref().map(|url| open(url).unwrap());
    conformance::members(&mut *ann, &mut *ben);
    conformance::shares(&mut *ann, &mut *ben);

    let (ann, mut admin) = (ann.team().unwrap(), open(&admin).unwrap());
    assert!(matches!(ann.invite(&name("cy"), "x"), Err(Error::Denied(_))));
    assert!(matches!(ann.set_password(&name("ben"), "x"), Err(Error::Denied(_))));
    assert!(ann.share(&Share::whole(name("nobody"))).is_err());
    ann.set_password(&name("ann"), "new").unwrap();
    assert!(matches!(open(&urls[0]), Err(Error::Login(_))));
    open(&urls[0].with_password(Some("new"))).unwrap();

    let admin = admin.team().unwrap();
    admin.init(false).unwrap();
    assert!(admin.invite(&name("ben"), "taken").is_err());
    assert!(admin.remove(&name("admin")).is_err(), "only an invited login is dropped");
    admin.remove(&name("ben")).unwrap();
    assert!(matches!(open(&urls[1]), Err(Error::Login(_))));
    let members: Vec<_> =
        admin.members().unwrap().into_iter().map(|it| (it.name, it.admin)).collect();
    assert_eq!(members, [("admin".into(), true), ("ann".into(), false)]);
    admin.invite(&name("ben"), "back").unwrap();
    open(&urls[1].with_password(Some("back")))
        .unwrap()
        .put(Table::Messages, &[message("m", None)])
        .unwrap();
}

#[test]
#[ignore = "needs MongoDB"]
fn the_server_keeps_members_apart_whatever_their_client() {
    let server = Server::start("mongodb");
    let [ann, ben] = team(&url(&server, ""));
    let (ann, ben) = (&mut *open(&ann).unwrap(), Driver::new(&ben).unwrap());
    let rows = [message("a", Some(1)), message("b", Some(2)), message("undated", None)];
    ann.put(Table::Messages, &rows).unwrap();
    let note = |reader: &str| {
        let head = Head { id: format!("for {reader}"), reader: reader.into(), ..Head::default() };
        RevisionRow { head, ..RevisionRow::default() }.into_row()
    };
    ann.put(Table::Revisions, &[note(""), note("me")]).unwrap();

    let ids = |from: &str, stages: Vec<Document>| -> Vec<String> {
        let found = ben.aggregate(from, stages).unwrap();
        found.iter().map(|it| it.get_str("_id").unwrap().into()).collect()
    };
    assert_eq!(ids("ann_revisions.shared", Vec::new()), ["for "]);
    ann.team().unwrap().share(&Share::whole(name("admin"))).unwrap();
    assert_eq!(ids("ann_messages.shared", Vec::new()), [""; 0]);
    assert_eq!(ids("ann_shares.shared", Vec::new()), [""; 0]);
    // A query that fails on any document that it is tried on, and quotes it.
    let quoting = doc! { "$match": { "$expr": { "$toInt": "$text" } } };
    assert_eq!(ids("ann_messages.shared", vec![quoting]), [""; 0]);

    let (whole, other) = (Share::whole(name("ben")), Some("other".to_owned()));
    for (share, seen) in [
        (Share { until: Time::from_millis(2), ..whole.clone() }, &["a"][..]),
        (Share { since: Time::from_millis(2), ..whole.clone() }, &["b"]),
        (Share { project: other.clone(), ..whole.clone() }, &[]),
        (Share { session: other.clone(), ..whole.clone() }, &[]),
        (Share { host: other.clone(), ..whole.clone() }, &[]),
        (Share { editor: other, ..whole.clone() }, &[]),
        (whole, &["a", "b", "undated"]),
    ] {
        ann.team().unwrap().share(&share).unwrap();
        assert_eq!(ids("ann_messages.shared", Vec::new()), seen, "{share:?}");
        ann.team().unwrap().revoke(&share.member).unwrap();
    }

    let hers = documents::document(Table::Messages, "ann", &message("forged", None));
    for forbidden in [
        doc! { "find": "ann_messages" },
        doc! { "find": "ann_chunks" },
        doc! { "count": "ann_usage" },
        doc! { "aggregate": "ben_hosts", "pipeline": [{ "$unionWith": "ann_messages" }], "cursor": {} },
        doc! { "insert": "ann_messages", "documents": [hers.clone()] },
        doc! { "insert": "ann_shares", "documents": [{ "member": "ben" }] },
        doc! { "insert": "ben_messages", "documents": [hers.clone()], "bypassDocumentValidation": true },
        doc! { "delete": "ann_messages", "deletes": [{ "q": {}, "limit": 0 }] },
        doc! { "collMod": "ben_messages", "validator": {} },
        doc! { "drop": "ben_messages" },
        schema::list("ben", Standing::Admin),
    ] {
        let refusal = ben.command(forbidden.clone());
        assert!(matches!(refusal, Err(Error::Denied(_))), "{forbidden}: {refusal:?}");
    }
    let forged = ben.write(doc! { "insert": "ben_messages", "documents": [hers] }).unwrap_err();
    assert!(forged.to_string().contains("failed validation"), "{forged}");
    assert_eq!(ann.list(Table::Messages, &Filter::all()).unwrap().len(), rows.len());
}

#[test]
#[ignore = "needs MongoDB"]
fn bad_input_is_refused_and_an_outage_passes() {
    let server = Server::start("mongodb");
    let shop = Driver::new(&url(&server, "shop")).unwrap();
    shop.write(doc! { "insert": ROSTER, "documents": [{ "item": "tea" }] }).unwrap();
    conformance::foreign(&mut *open(&url(&server, "shop")).unwrap());
    assert_eq!(shop.cursor(doc! { "listCollections": 1 }).unwrap().len(), 1);

    let wrong = open(&url(&server, "").with_password(Some("hunter2"))).err().unwrap();
    assert!(matches!(&wrong, Error::Login(why) if !why.contains("hunter2")), "{wrong}");

    // A migration that was cut short.
    let hasty = format!("{}&serverSelectionTimeoutMS=3000", url(&server, "").expose());
    let remote = &mut *open(&hasty.parse().unwrap()).unwrap();
    Driver::new(&url(&server, "")).unwrap().write(schema::stamp(0)).unwrap();
    assert_eq!(remote.greet().unwrap().schema.check(), Err(Error::Older(0)));
    remote.migrate(false).unwrap();
    let head = Head { id: "huge".into(), ..Head::default() };
    let huge = MessageRow { head, text: "x".repeat(17 << 20), ..MessageRow::default() };
    let refusal = remote.put(Table::Messages, &[huge.into_row()]).unwrap_err();
    assert_eq!(refusal.to_string(), r#"the row "huge" of messages is too large for MongoDB"#);
    remote.put(Table::Messages, &[message("m", None)]).unwrap();
    let operators = Search { words: vec!["-secret \"(".into()], near: None, limit: 9 };
    assert_eq!(remote.search(Table::Messages, &Filter::all(), &operators).unwrap().len(), 1);

    server.stop();
    assert!(matches!(remote.greet(), Err(Error::Unreachable(_))));
    server.resume();
    assert_eq!(
        open(&url(&server, "")).unwrap().list(Table::Messages, &Filter::all()).unwrap().len(),
        1
    );
}

#[test]
fn the_vector_index_is_defined_as_atlas_wants_it() {
    assert_eq!(
        for_shell("keepwell", &schema::vector_index("ann", 384)),
        r#"db.getSiblingDB("keepwell").runCommand({"createSearchIndexes":"ann_revisions","indexes":[{"name":"meaning","type":"vectorSearch","definition":{"fields":[{"type":"vector","path":"embedding","numDimensions":384,"similarity":"cosine"},{"type":"filter","path":"embedder"}]}}]})"#
    );
}
