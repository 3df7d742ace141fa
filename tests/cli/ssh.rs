//! Two machines, of which one reaches the other by ssh.
//!
//! OpenSSH finds `~/.ssh` by the passwd entry and not by `HOME`, so both ends are given every file.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::sandbox::{Sandbox, succeeds};
use crate::sync::{machine, notes, save, session, sessions, sync};

/// Gives `far` Keepwell, and a `bin/login` that runs a command line as its login shell would.
fn install(far: &Sandbox) {
    far.script("keepwell", &format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_keepwell")));
    let variables =
        r#"HOME="$PWD" PATH="$PWD/bin:/usr/bin:/bin" KEEPWELL_SYSTEM_CONFIG="$PWD/system.toml""#;
    let home = far.home.display();
    far.script(
        "login",
        &format!("cd '{home}'\ncat noise 2>/dev/null\nexec env -i {variables} sh -c \"$1\""),
    );
}

/// A machine whose `ssh` is this script.
fn with_ssh(script: &str) -> Sandbox {
    let near = machine("ana");
    near.script("ssh", script);
    near.run(&["config", "set", "sync.ssh", "~/bin/ssh"]);
    near
}

/// A machine whose `ssh` logs straight into `far`.
fn wired_to(far: &Sandbox) -> Sandbox {
    install(far);
    with_ssh(&format!("for last; do :; done\nexec '{}/bin/login' \"$last\"", far.home.display()))
}

struct Sshd(Child);

impl Sshd {
    /// Starts one for `far` on loopback, and gives a machine whose `ssh` knows it as `desktop`.
    fn start(far: &Sandbox) -> (Self, Sandbox) {
        install(far);
        for key in ["host", "user"] {
            succeeds(
                far.program("ssh-keygen", "").args(["-q", "-t", "ed25519", "-N", "", "-f", key]),
            );
        }
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (home, port) = (far.home.display(), address.port());
        let server = format!(
            "ListenAddress {address}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n\
             PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\nPasswordAuthentication no\n\
             SetEnv HOME={home}\nForceCommand {home}/bin/login \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        let client = format!(
            "Host desktop\nHostName 127.0.0.1\nPort {port}\nIdentityFile {home}/user\n\
             IdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile {home}/known_hosts\n\
             GlobalKnownHostsFile /dev/null\nUpdateHostKeys no\n"
        );
        let host_key = fs::read_to_string(far.home.join("host.pub")).unwrap();
        far.write("known_hosts", format!("[127.0.0.1]:{port} {host_key}"));
        // Under root it needs this folder, which its service would have made.
        let _not_root = fs::create_dir("/run/sshd");
        let mut command = far.program("/usr/sbin/sshd", "");
        command.args(["-D", "-e", "-f"]).arg(far.write("sshd_config", server));
        let sshd = Self(command.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("sshd listens", || TcpStream::connect(address).is_ok());
        let client = far.write("ssh_config", client);
        (sshd, with_ssh(&format!("exec /usr/bin/ssh -F '{}' \"$@\"", client.display())))
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ended_already = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn eventually(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "never: {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// What two machines must do, though only one was ever told of the other.
fn story(laptop: &Sandbox, desktop: &Sandbox) {
    let edited = save(laptop, &["orders run on Postgres 14"]);
    let purged = save(laptop, &["the quokka vault opens at nine", "--scope", "global"]);
    session(laptop, "one", "why does the heron retry twice");
    session(desktop, "two", "the zebrafish merger");
    save(desktop, &["the wombat stays here", "--audience", "local"]);
    laptop.run(&["use", "ssh://desktop", "--yes"]);
    sync(&[laptop]);
    assert_eq!(desktop.found("heron"), ["claude-code:one"]);
    assert_eq!(desktop.found("quokka"), [&*purged]);
    assert_eq!(laptop.turns("two"), desktop.turns("two"));
    assert!(laptop.files_holding("wombat").is_empty());

    desktop.run_in("shop", &["memory", "edit", &edited, "orders run on Postgres 16"]);
    laptop.run(&["purge", "two", "--yes"]);
    sync(&[laptop]);
    assert_eq!(sessions(desktop), ["claude-code:one"]);
    assert!(desktop.files_holding("zebrafish").is_empty());

    desktop.run(&["purge", &purged, "--yes"]);
    eventually("the purge is done there", || desktop.files_holding("quokka").is_empty());
    sync(&[laptop]);
    assert_eq!(notes(laptop), ["orders run on Postgres 16"]);
    assert!(laptop.files_holding("quokka").is_empty());
}

#[test]
fn two_homes_converge() {
    let desktop = machine("root");
    story(&wired_to(&desktop), &desktop);
}

#[test]
#[ignore = "needs OpenSSH's client and server"]
fn two_homes_converge_through_a_real_sshd() {
    let desktop = machine("root");
    let (sshd, laptop) = Sshd::start(&desktop);
    story(&laptop, &desktop);

    // Here ssh would ask whether to trust the host.
    fs::remove_file(desktop.home.join("known_hosts")).unwrap();
    laptop.script("askpass", "touch \"$HOME/asked\"; echo yes");
    let mut command = laptop.command("", &["sync", "--json"]);
    command.env("SSH_ASKPASS", laptop.home.join("bin/askpass")).env("SSH_ASKPASS_REQUIRE", "force");
    let said = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(said.contains("remote_login") && said.contains("Host key verification"), "{said}");
    assert!(!laptop.home.join("asked").exists());

    drop(sshd);
    assert!(laptop.error(&["sync"]).contains("cannot be reached: desktop: ssh: connect to host"));
}

#[test]
fn a_path_names_the_home_there_and_no_shell_sees_it() {
    let desktop = machine("root");
    let (laptop, path) = (wired_to(&desktop), "it's $(touch ran); `touch ran` @home?");
    let url = format!("ssh://desktop/~/{path}");
    laptop.run(&["use", &url, "--dry-run"]);
    assert!(!desktop.home.join(path).exists());
    save(&laptop, &["the kiln is fired on Fridays"]);
    laptop.run(&["use", &url, "--yes"]);
    sync(&[&laptop]);
    assert!(desktop.run(&["--home", path, "search", "kiln", "--all-projects"]).contains("Fridays"));
    assert!(!desktop.home.join("ran").exists() && !desktop.home.join(".keepwell").exists());
}

#[test]
fn what_is_amiss_at_the_other_end_is_named() {
    let desktop = machine("root");
    let laptop = wired_to(&desktop);
    let refusal = || laptop.error(&["use", "ssh://desktop", "--yes"]);
    for noise in ["Welcome back!\n", "Welcome back!"] {
        desktop.write("noise", noise);
        let said = refusal();
        assert!(said.contains("the login shell on desktop printed \"Welcome back!\""), "{said}");
    }
    desktop.write("noise", "");

    fs::rename(desktop.home.join("bin/keepwell"), desktop.home.join("elsewhere")).unwrap();
    let said = refusal();
    assert!(
        said.contains("desktop has no `keepwell`") && said.contains("keepwell_there"),
        "{said}"
    );
    desktop.script("keepwell", "echo \"error: unrecognized subcommand 'stdio'\" >&2; exit 2");
    assert!(refusal().contains("too old"));
    desktop.script("keepwell", "echo keepwell-ssh 99.1");
    assert!(refusal().contains("speaks version 99.1"));

    laptop.run(&["config", "set", "sync.keepwell_there", "~/elsewhere"]);
    laptop.run(&["use", "ssh://desktop", "--yes"]);
}
