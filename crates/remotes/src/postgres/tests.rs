//! The backend on a real server, and what members can do there with a driver of their own.

use std::{fs, thread};

use tokio_postgres::SimpleQueryMessage;

use super::connection::Connection;
use crate::rig::Server;
use crate::rows::{Head, MessageRow, RevisionRow, UsageRow};
use crate::{
    Error, Filter, MemberName, Remote, RemoteUrl, Result, Schema, Search, Share, Table, Typed,
    conformance,
};

const PASSWORD: &str = "it's a \"pass\\word\" é";

/// The administrator's URL, with `place` after the port.
fn url(server: &Server, place: &str) -> RemoteUrl {
    format!("{}{place}", server.url().strip_suffix("postgres").unwrap()).parse().unwrap()
}

fn open(url: &RemoteUrl) -> Box<dyn Remote> {
    crate::open(url).unwrap()
}

fn name(text: &str) -> MemberName {
    text.parse().unwrap()
}

/// Runs any SQL, and gives the first column of each row.
fn sql(connection: &mut Connection, text: &str) -> Result<Vec<String>> {
    let messages = connection.run(async |client| Ok(client.simple_query(text).await?))?;
    let first = |message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
        _ => None,
    };
    Ok(messages.into_iter().filter_map(first).collect())
}

fn raw(url: &RemoteUrl) -> Connection {
    Connection::new(url).unwrap()
}

/// Starts a team, and gives the URLs of Ann and Ben.
fn team(admin: &RemoteUrl) -> [RemoteUrl; 2] {
    let mut remote = open(admin);
    let team = remote.team().unwrap();
    team.init(false).unwrap();
    ["ann", "ben"].map(|member| {
        team.invite(&name(member), PASSWORD).unwrap();
        admin.with_login(member, PASSWORD)
    })
}

fn head(id: &str, project: &str) -> Head {
    Head { id: id.into(), project: Some(project.into()), reader: "me".into(), ..Head::default() }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_conforms() {
    let server = Server::start("postgres");
    let admin = url(&server, "");
    conformance::run(&|| open(&admin));
    conformance::hosted(&|| open(&admin));
    assert!(open(&admin).greet().unwrap().vectors);

    let [ann, ben] = team(&admin);
    conformance::run(&|| open(&ann));
    conformance::members(&mut *open(&ann), &mut *open(&ben));
    conformance::shares(&mut *open(&ann), &mut *open(&ben));

    let other = url(&server, "postgres");
    sql(&mut raw(&other), "CREATE TABLE orders (id int)").unwrap();
    conformance::foreign(&mut *open(&other));
    assert_eq!(open(&other).team().unwrap().init(false), Err(Error::Foreign));

    sql(&mut raw(&admin), "COMMENT ON SCHEMA keepwell IS 'Keepwell schema 99'").unwrap();
    assert_eq!(open(&admin).migrate(false), Err(Error::Newer(99)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_owner_who_is_no_superuser_runs_a_team_without_pgvector() {
    let server = Server::start("postgres");
    let create = "CREATE ROLE lead LOGIN CREATEDB CREATEROLE PASSWORD 'secret'";
    sql(&mut raw(&url(&server, "postgres")), create).unwrap();
    let lead = url(&server, "Our%20%22%24%24'db").with_login("lead", "secret");
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| open(&lead).migrate(false).unwrap());
        }
    });
    let greeting = open(&lead).greet().unwrap();
    assert!(!greeting.vectors && !greeting.others);
    conformance::run(&|| open(&lead));

    let [ann, ben] = team(&lead);
    conformance::members(&mut *open(&lead), &mut *open(&ben));
    let mut remote = open(&lead);
    let team = remote.team().unwrap();
    assert!(team.invite(&name("admin"), "x").unwrap_err().to_string().contains("already has"));
    assert!(team.set_password(&name("admin"), "x").is_err(), "that login is not the team's");
    team.set_password(&name("ben"), "reset").unwrap();
    assert!(matches!(open(&ben).greet(), Err(Error::Login(_))));
    open(&ben.with_password(Some("reset")))
        .team()
        .unwrap()
        .set_password(&name("ben"), "own")
        .unwrap();
    assert_eq!(open(&ben.with_password(Some("own"))).greet().unwrap().member, "ben");

    let mut connected = open(&ann);
    connected.greet().unwrap();
    let mut ben = open(&ben.with_password(Some("own")));
    ben.team().unwrap().share(&Share::whole(name("ann"))).unwrap();
    team.remove(&name("ann")).unwrap();
    assert!(connected.list(Table::Revisions, &Filter::all()).is_err(), "at once");
    assert!(matches!(open(&ann).greet(), Err(Error::Login(_))));
    assert_eq!(ben.team().unwrap().shares().unwrap(), []);
    let members = team.members().unwrap().into_iter().map(|it| (it.name, it.admin));
    assert_eq!(members.collect::<Vec<_>>(), [("ben".into(), false), ("lead".into(), true)]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_server_keeps_members_apart_whatever_they_send() {
    let server = Server::start("postgres");
    let admin = url(&server, "");
    let [ann, ben] = team(&admin);
    let mut hers = open(&ann);
    for (id, project, input) in [("open", "shop", 5), ("closed", "diary", 700)] {
        let (head, text) = (|| head(id, project), || format!("the {id} webhook"));
        let message = MessageRow { head: head(), text: text(), ..MessageRow::default() };
        let revision = RevisionRow { head: head(), text: text(), ..RevisionRow::default() };
        let usage = UsageRow { head: head(), input, ..UsageRow::default() };
        hers.put(Table::Messages, &[message.into_row()]).unwrap();
        hers.put(Table::Revisions, &[revision.into_row()]).unwrap();
        hers.put(Table::Usage, &[usage.into_row()]).unwrap();
    }
    let mut his = raw(&ben);
    let mut ask = |text: &str| sql(&mut his, &format!("SET search_path = keepwell; {text}"));
    let nothing = Ok(Vec::new());
    for table in Table::ALL {
        assert_eq!(ask(&format!("SELECT id FROM {table}")), nothing, "{table}");
    }
    let row = |table: &str, author: &str, columns: &str, values: &str| {
        format!(
            "INSERT INTO {table} (author, id, bucket, hash, person, reader, host, {columns})
             VALUES ({author}, 'x', 0, 0, '', '', '', {values}) RETURNING author"
        )
    };
    assert_eq!(ask(&row("hosts", "DEFAULT", "name", "'desk'")).unwrap(), ["ben"]);
    for refused in [
        &row("hosts", "'ann'", "name", "'desk'"),
        &row("shares", "'ann'", "member", "'ben'"),
        &format!("SET ROLE keepwell_team_keepwell; {}", row("hosts", "current_user", "name", "''")),
        "UPDATE hosts SET author = 'ann'",
        "TRUNCATE messages",
        "ALTER TABLE messages DISABLE ROW LEVEL SECURITY",
        "DROP POLICY own ON messages",
        "SET row_security = off; SELECT id FROM messages",
        "SET ROLE ann",
        "SET SESSION AUTHORIZATION ann",
        "ALTER ROLE ann PASSWORD 'mine'",
        "CREATE TABLE keepwell.mine (id int)",
    ] {
        assert!(matches!(ask(refused), Err(Error::Denied(_))), "{refused}");
    }
    assert!(ask("UPDATE hosts SET hash = 9223372036854775807").is_err(), "it would spoil the sums");

    let share = Share { project: Some("shop".into()), ..Share::whole(name("ben")) };
    hers.team().unwrap().share(&share).unwrap();
    assert_eq!(ask("SELECT id FROM messages").unwrap(), ["open"]);
    assert_eq!(ask("SELECT sum(input) FROM usage").unwrap(), ["5"]);
    assert_eq!(ask("SELECT count(*) FROM messages_with('ben', '{webhook}')").unwrap(), ["1"]);
    sql(&mut raw(&admin), "ANALYZE").unwrap();
    for fruitless in [
        "SELECT * FROM messages_with('ben', '{close}')",
        "SELECT * FROM messages_with('ann', '{webhook}')",
        "SELECT * FROM revisions_with('ben', '{webhook}')",
        "SELECT attname FROM pg_stats WHERE schemaname = 'keepwell'",
        "UPDATE shares SET only_project = NULL RETURNING id",
        "UPDATE messages SET text = '' RETURNING id",
        "DELETE FROM messages RETURNING id",
    ] {
        assert_eq!(ask(fruitless), nothing, "{fruitless}");
    }

    assert!(matches!(open(&ben).act_as(Some(&name("ann"))), Err(Error::Denied(_))));
    let mut fronting = open(&admin);
    fronting.act_as(Some(&name("ben"))).unwrap();
    let search = Search { words: vec!["webhooks".into()], near: None, limit: 9 };
    assert_eq!(fronting.search(Table::Messages, &Filter::all(), &search).unwrap().len(), 1);
    let team = fronting.team().unwrap();
    for refused in [team.invite(&name("eve"), "x"), team.set_password(&name("admin"), "x")] {
        assert!(matches!(refused, Err(Error::Denied(_))), "{refused:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_verifies_tls_names_a_wrong_password_and_outlives_an_outage() {
    let server = Server::start("postgres");
    let trusting =
        url(&server, &format!("postgres?sslrootcert={}/ca.pem", server.folder().display()));
    let encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    assert_eq!(sql(&mut raw(&trusting), encrypted).unwrap(), ["t"]);
    let error = open(&url(&server, "postgres?sslmode=require")).greet().unwrap_err().to_string();
    assert!(error.contains("certificate") && error.contains("sslrootcert"), "{error}");

    for password in [Some("hunter2"), None] {
        let error = open(&trusting.with_password(password)).greet().unwrap_err();
        assert!(matches!(&error, Error::Login(why) if !why.contains("hunter2")), "{error}");
    }

    let mut remote = open(&trusting);
    assert_eq!(remote.list(Table::Hosts, &Filter::all()), Err(Error::Empty));
    server.stop();
    assert!(matches!(remote.greet(), Err(Error::Unreachable(_))));
    server.resume();
    assert_eq!(remote.greet().unwrap().schema, Schema::Empty);
}

#[test]
fn an_invitation_keeps_the_project_that_a_pooler_wants_after_a_name() {
    for (login, me, invited) in [
        ("postgres.abc@", "postgres", "ann.abc"),
        ("ann.abc@", "postgres", "ann.abc"),
        ("postgres@", "postgres", "ann"),
        ("ann.smith@", "ann.smith", "ann"),
        ("postgres2@", "postgres", "ann"),
        ("", "postgres", "ann"),
    ] {
        let url: RemoteUrl = format!("postgres://{login}db.example").parse().unwrap();
        assert_eq!(url.for_member(me, "ann", "x").user(), Some(invited), "{login}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn it_conforms_through_a_pooler_and_leaves_nothing_on_its_connections() {
    let server = Server::start("pgbouncer");
    let admin = url(&server, "postgres");
    // With several connections in the pool, no two transactions in a row get the same.
    let mut others = [(); 3].map(|()| raw(&admin));
    for statement in ["BEGIN", "COMMIT"] {
        for other in &mut others {
            sql(other, statement).unwrap();
        }
    }
    let mut backend = || sql(&mut others[0], "SELECT pg_backend_pid()").unwrap();
    assert_ne!(backend(), backend());

    conformance::run(&|| open(&admin));
    conformance::hosted(&|| open(&admin));
    team(&admin);
    let [ann, ben] = ["ann", "ben"].map(|member| admin.for_member("admin", member, PASSWORD));
    assert_eq!(open(&ann).greet().unwrap().member, "ann");
    conformance::members(&mut *open(&ann), &mut *open(&ben));
    conformance::shares(&mut *open(&ann), &mut *open(&ben));

    let settings = "SELECT current_setting('jit') || ' ' || current_setting('work_mem')";
    for other in &mut others {
        assert_eq!(sql(other, settings).unwrap(), ["on 4MB"]);
        let own = other.transact(async |client| Ok(client.query_typed_one(settings, &[]).await?));
        assert_eq!(own.unwrap().get::<_, &str>(0), "off 32MB");
    }

    for wrong in [ann.with_password(Some("hunter2")), ann.with_login("ann", PASSWORD)] {
        assert!(matches!(open(&wrong).greet(), Err(Error::Login(_))), "{wrong}");
    }
    let error = open(&url(&server, "missing?connect_timeout=1")).greet().unwrap_err().to_string();
    assert!(error.contains("in 1 s") && error.contains("no database \"missing\""), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_tables_of_a_new_supabase_project_are_not_another_programs() {
    let server = Server::start("postgres");
    let admin = url(&server, "postgres");
    let schema_after = |statements| {
        sql(&mut raw(&admin), statements).unwrap();
        open(&admin).greet().unwrap().schema
    };
    let project = "CREATE ROLE supabase_auth_admin; CREATE SCHEMA auth;
        CREATE TABLE auth.users (); ALTER TABLE auth.users OWNER TO supabase_auth_admin";
    assert_eq!(schema_after(project), Schema::Empty);
    assert_eq!(schema_after("ALTER TABLE auth.users SET SCHEMA public"), Schema::Foreign);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_neon_is_sent_a_password_and_a_login_is_bound_to_its_channel() {
    let server = Server::start("postgres");
    let admin = url(&server, "postgres");
    let settings =
        "ALTER ROLE admin SET log_statement = ddl; ALTER ROLE admin SET scram_iterations = 1";
    sql(&mut raw(&admin), settings).unwrap();
    let is_logged = |text| fs::read_to_string(server.folder().join("log")).unwrap().contains(text);
    open(&admin).team().unwrap().init(false).unwrap();
    open(&admin).team().unwrap().invite(&name("ann"), "first-secret").unwrap();
    assert!(is_logged("SCRAM-SHA-256$") && !is_logged("first-secret"));

    sql(&mut raw(&admin), "CREATE ROLE neon_superuser").unwrap();
    open(&admin).team().unwrap().invite(&name("ben"), "second-secret").unwrap();
    assert!(is_logged("second-secret"));
    open(&admin).team().unwrap().set_password(&name("ben"), PASSWORD).unwrap();

    let ben = |options: &str| {
        let url = url(&server, &format!("postgres?channel_binding=require&{options}"));
        open(&url.with_login("ben", PASSWORD)).greet().map(|greeting| greeting.member)
    };
    let trusting = format!("sslrootcert={}/ca.pem", server.folder().display());
    assert_eq!(ben(&format!("{trusting}&sslmode=require")).unwrap(), "ben");
    assert_eq!(ben(&format!("{trusting}&sslnegotiation=direct")).unwrap(), "ben");
    let unbound = ben("sslmode=disable");
    assert!(
        matches!(&unbound, Err(Error::Login(why)) if why.contains("channel_binding")),
        "{unbound:?}"
    );
}
