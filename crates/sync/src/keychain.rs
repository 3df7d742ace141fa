//! The system's keychain: the Secret Service on Linux, and the login keychain on macOS.
//!
//! The system's own program is asked, so that a binary which is replaced keeps its access. It gets
//! only the machine's variables, so a throwaway home never reaches a real keychain.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use keepwell_editors::{Machine, Os};
use serde::{Deserialize, Serialize};
use wait_timeout::ChildExt;

/// What Keepwell's items are filed under.
pub(crate) const SERVICE: &str = "keepwell";

const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";

/// How long a locked keychain may ask for its password.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where in the keychain a password is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Item {
    account: String,
    /// The session bus that led there. Some agents start Keepwell without its variable.
    bus: Option<String>,
}

impl Item {
    /// The item of an account, if the machine may have a keychain.
    pub(crate) fn of(machine: &Machine, account: String) -> Option<Self> {
        let usual = || Some(format!("unix:path={}/bus", machine.var("XDG_RUNTIME_DIR")?));
        let bus = match machine.os {
            Os::Linux => Some(machine.var(BUS).map(Into::into).or_else(usual)?),
            Os::Mac if machine.home.join("Library/Keychains").is_dir() => None,
            Os::Mac | Os::Windows => return None,
        };
        Some(Self { account, bus })
    }

    /// The password, unless it is gone or the keychain stays locked.
    pub(crate) fn read(&self, machine: &Machine) -> Option<String> {
        let said = match machine.os {
            Os::Mac => self.security(machine, &["find-generic-password", "-w"]),
            _ => self.secret_tool(machine, &["lookup"], ""),
        }?;
        Some(said.strip_suffix('\n').unwrap_or(&said).to_owned()).filter(|it| !it.is_empty())
    }

    /// Keeps a password, and says whether it can be read back. It is on no command line.
    pub(crate) fn write(&self, machine: &Machine, password: &str) -> bool {
        let written = match machine.os {
            Os::Mac if self.account.contains(['"', '\\', '\n']) => None,
            Os::Mac => {
                let hex: String = password.bytes().map(|byte| format!("{byte:02x}")).collect();
                let account = &self.account;
                let line =
                    format!("add-generic-password -U -s {SERVICE} -a \"{account}\" -X {hex}\n");
                self.run(machine, "security", &["-i"], &line)
            }
            _ => self.secret_tool(machine, &["store", "--label", "Keepwell"], password),
        };
        written.is_some() && self.read(machine).as_deref() == Some(password)
    }

    /// Deletes the password, if the keychain allows it.
    pub(crate) fn delete(&self, machine: &Machine) {
        let deleted = match machine.os {
            Os::Mac => self.security(machine, &["delete-generic-password"]),
            _ => self.secret_tool(machine, &["clear"], ""),
        };
        tracing::debug!(deleted = deleted.is_some(), "asked the keychain to forget a password");
    }

    fn security(&self, machine: &Machine, action: &[&str]) -> Option<String> {
        self.run(machine, "security", &[action, &["-s", SERVICE, "-a", &self.account]].concat(), "")
    }

    fn secret_tool(&self, machine: &Machine, action: &[&str], input: &str) -> Option<String> {
        let arguments = [action, &["service", SERVICE, "account", &self.account]].concat();
        self.run(machine, "secret-tool", &arguments, input)
    }

    /// What a program prints, if it succeeds in time.
    fn run(
        &self,
        machine: &Machine,
        program: &str,
        arguments: &[&str],
        input: &str,
    ) -> Option<String> {
        let mut command = keepwell_system::command(program);
        command.args(arguments).env_clear();
        command.env("PATH", machine.var("PATH")?).env("HOME", &machine.home);
        command.envs(machine.var(BUS).or(self.bus.as_deref()).map(|bus| (BUS, bus)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut asked = command.spawn().ok()?;
        // A program that reads nothing says so by its status.
        let _ = asked.stdin.take()?.write_all(input.as_bytes());
        let ended = asked.wait_timeout(TIMEOUT).ok().flatten();
        if ended.is_none() {
            let _ended_meanwhile = asked.kill().and_then(|()| asked.wait());
        }
        let mut said = String::new();
        let mut output = asked.stdout.filter(|_| ended.is_some_and(|it| it.success()))?;
        output.read_to_string(&mut said).ok().map(|_| said)
    }
}
