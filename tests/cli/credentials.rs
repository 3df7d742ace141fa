//! Passwords, keys and sign-in links go only where they are meant to.

use std::fs;

use keepwell_providers::mock::{Mock, Reply};

use crate::sandbox::{Sandbox, succeeds};

/// A `secret-tool` that keeps one password in a file, if it is told of a bus.
const KEYCHAIN: &str = r#"
[ -n "$DBUS_SESSION_BUS_ADDRESS" ] && [ ! -e "$HOME/locked" ] || exit 1
echo "$*" >> "$HOME/asked"
case "$1 $5 $6" in
  store*) /bin/cat > "$HOME/kept" ;;
  lookup*" for "*) /bin/cat "$HOME/kept" ;;
  clear*) /bin/rm "$HOME/kept" ;;
  *) exit 1 ;;
esac"#;

#[cfg(target_os = "linux")]
#[test]
fn a_password_goes_to_the_keychain_where_there_is_one() {
    let (host, laptop) = (Sandbox::new(), Sandbox::new());
    let (key, server) = (host.key(&["ann", "--member", "ann"]), host.serve());
    laptop.write("system.toml", "sync.manual = true");
    laptop.script("secret-tool", KEYCHAIN);
    let command = |args: &[&str]| {
        let mut command = laptop.command("", args);
        command.env("PATH", laptop.home.join("bin"));
        command
    };
    succeeds(&mut command(&["use", &server.remote(&key), "--yes"]));
    assert_eq!(laptop.files_holding(&key), [laptop.home.join(".keepwell/remotes.json")]);

    succeeds(command(&["use", &server.url, "--yes"]).env("XDG_RUNTIME_DIR", &laptop.home));
    assert_eq!(laptop.files_holding(&key).len(), 0);
    assert_eq!(fs::read_to_string(laptop.home.join("kept")).unwrap(), key);
    succeeds(&mut command(&["sync"]));
    assert!(!fs::read_to_string(laptop.home.join("asked")).unwrap().contains(&key));

    let lock = laptop.write("locked", "");
    let refused = command(&["sync"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("keychain"), "{refused:?}");
    fs::remove_file(lock).unwrap();
    succeeds(&mut command(&["use", "--none"]));
    assert!(!laptop.home.join("kept").exists());
}

#[test]
fn a_request_to_loopback_goes_through_no_proxy() {
    let (host, laptop) = (Sandbox::new(), Sandbox::new());
    let (key, server) = (host.key(&["ann", "--member", "ann"]), host.serve());
    let proxy = Mock::new(|_| Reply::bytes("").status(502));
    laptop.write("system.toml", "sync.manual = true");
    for url in [server.remote(&key), server.remote(&key).replace("127.0.0.1", "localhost")] {
        succeeds(laptop.command("", &["use", &url, "--yes"]).env("ALL_PROXY", proxy.url()));
    }
    assert_eq!(proxy.requests().len(), 0);
}

#[test]
fn a_sign_in_link_works_once_and_holds_no_key() {
    let sandbox = Sandbox::new();
    let old = format!("kwk_{}", "ab".repeat(32));
    sandbox.write(".keepwell/server.secret", &old);
    let (key, server) = (sandbox.key(&["mine"]), sandbox.serve());
    let (browser, port) = (server.client(""), server.url.rsplit(':').next().unwrap());
    let open =
        |link: &str| browser.send(&format!("GET {}", link.replace(&server.url, "")), &[], "").0;
    let new_link = || sandbox.run(&["serve", "--link", "--port", port]).trim().to_owned();

    let link = new_link();
    let code = link.rsplit('=').next().unwrap();
    assert_eq!(sandbox.files_holding(code).len(), 0);
    assert_eq!([open(&link), open(&link), open(&new_link())], [303, 401, 303]);
    for bearer in [code, &old] {
        server.client(bearer).fails("GET /v1/sessions", "", 401);
    }
    assert_eq!(open(&format!("/sign-in?key={key}")), 401);

    let stale = new_link();
    let links = fs::read_to_string(sandbox.home.join(".keepwell/server.links")).unwrap();
    sandbox.write(".keepwell/server.links", links.replace("\":", "\":1,\"\":"));
    assert_eq!(open(&stale), 401);
}
