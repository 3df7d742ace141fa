//! The user's `ssh`: what it is told, and what its failure means.

use std::io::Read;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use keepwell_model::text::one_line;
use wait_timeout::ChildExt;

use crate::{ConnectOptions, Error, RemoteUrl, Result};

/// How long `ssh` may take to end once the conversation has.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// What `ssh` says when it would have to ask, or was given a wrong answer.
const REFUSALS: [&str; 3] =
    ["Permission denied", "Host key verification failed", "Too many authentication failures"];

/// What a URL names. None of it can be taken for an option, or means anything to a shell, to which
/// a `ProxyCommand` would pass it.
#[derive(Debug, PartialEq)]
pub(super) struct Target {
    user: Option<String>,
    pub(super) host: String,
    port: Option<u16>,
    /// Keepwell's home there.
    pub(super) home: Option<String>,
}

impl Target {
    pub(super) fn of(url: &RemoteUrl) -> Result<Self> {
        let invalid = |why: &str| Error::Url(why.into());
        let is_name = |name: &str, marks: &str| {
            !name.is_empty()
                && !name.starts_with('-')
                && name.chars().all(|it| it.is_alphanumeric() || marks.contains(it))
        };
        if url.password().is_some() {
            return Err(invalid("ssh takes no password or key in a URL; it uses its own"));
        }
        let (host, port) = match url.hosts().rsplit_once(':').filter(|(_, it)| !it.ends_with(']')) {
            Some((host, port)) => (host, Some(port)),
            None => (url.hosts(), None),
        };
        let port =
            port.map(str::parse).transpose().map_err(|_| invalid("its port is no number"))?;
        let address = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if !address.map_or(is_name(host, "._-"), |address| is_name(address, ":.")) {
            return Err(invalid("a host is letters, digits, dots and dashes, as in ssh://desktop"));
        }
        if url.user().is_some_and(|user| !is_name(user, "._-@+")) {
            return Err(invalid("a user is letters, digits, dots and dashes"));
        }
        let path = url.whole_path();
        let home = path.strip_prefix('/').filter(|rest| rest.starts_with('~')).unwrap_or(&path);
        Ok(Self {
            user: url.user().map(Into::into),
            host: address.unwrap_or(host).into(),
            port,
            home: (!matches!(home, "" | "/")).then(|| home.into()),
        })
    }

    fn command(&self, options: &ConnectOptions) -> Command {
        let mut ssh = keepwell_system::command(options.ssh.as_deref().unwrap_or("ssh".as_ref()));
        ssh.arg("-T");
        let settings = [
            "ConnectTimeout=20",
            "ServerAliveInterval=15",
            // What the user has set up for their own logins to this host.
            "ClearAllForwardings=yes",
            "RemoteCommand=none",
        ];
        ssh.args(settings.iter().flat_map(|setting| ["-o", setting]));
        if !options.may_prompt {
            ssh.args(["-o", "BatchMode=yes"]);
            // The ssh to a jump host is not given that option. This has its questions go unanswered.
            ssh.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        }
        ssh.args(self.user.iter().flat_map(|user| ["-l", user.as_str()]));
        ssh.args(self.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
        let keepwell = options.keepwell_there.as_deref().unwrap_or("keepwell");
        ssh.args(["--", &self.host, &format!("{keepwell} remote stdio")]);
        ssh
    }
}

/// A running `ssh`, which is ended when this is dropped.
pub(super) struct Process {
    child: Child,
    stderr: Receiver<Vec<u8>>,
}

impl Process {
    pub(super) fn start(
        target: &Target,
        options: &ConnectOptions,
    ) -> Result<(Self, ChildStdout, ChildStdin)> {
        let mut command = target.command(options);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|cause| {
            Error::Failed(format!("{} cannot be run: {cause}", command.get_program().display()))
        })?;
        let (Some(input), Some(output), Some(mut stderr)) =
            (child.stdout.take(), child.stdin.take(), child.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            // A `ControlMaster` may keep the pipe open, so nobody waits for its end.
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = stderr.read(&mut buffer) {
                let _nobody_asks_any_more = sender.send(buffer[..read].to_vec());
            }
        });
        Ok((Self { child, stderr: receiver }, input, output))
    }

    /// Why the conversation with `host` has ended.
    pub(super) fn failure(&mut self, host: &str) -> Error {
        let status = self.child.wait_timeout(EXIT_TIMEOUT).ok().flatten();
        let pause = Duration::from_millis(200);
        let said = std::iter::from_fn(|| self.stderr.recv_timeout(pause).ok()).take(64).flatten();
        explain(
            host,
            status.and_then(|it| it.code()),
            &String::from_utf8_lossy(&Vec::from_iter(said)),
        )
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !matches!(self.child.wait_timeout(EXIT_TIMEOUT), Ok(Some(_))) {
            let _ended_meanwhile = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

fn explain(host: &str, status: Option<i32>, said: &str) -> Error {
    let last = said.lines().rfind(|line| !line.trim().is_empty());
    let last = one_line(last.unwrap_or("the connection was closed"), 300);
    match status {
        // The first is a POSIX shell's word for it, the second cmd's and PowerShell's.
        _ if status == Some(127) || said.contains("is not recognized") => Error::Failed(format!(
            "{host} has no `keepwell` on the PATH that ssh commands get ({last}); install it \
             there, or say where it is with `keepwell config set sync.keepwell_there PATH`"
        )),
        _ if said.contains("unrecognized subcommand") => {
            Error::Failed(format!("the Keepwell on {host} is too old to sync over ssh; upgrade it"))
        }
        Some(255) if REFUSALS.iter().any(|it| said.contains(it)) => Error::Login(format!(
            "{host}: {last} A sync in the background cannot ask, so `ssh {host} true` must work \
             without a question"
        )),
        Some(255) | None => Error::Unreachable(format!("{host}: {last}")),
        Some(status) => Error::Failed(format!("{host} ended with status {status}: {last}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(url: &str) -> Result<Target> {
        Target::of(&url.parse()?)
    }

    #[test]
    fn a_url_names_a_user_a_host_a_port_and_a_home() {
        let parts = |url| target(url).map(|it| (it.user, it.host, it.port, it.home)).unwrap();
        let some = |text: &str| Some(text.to_owned());
        assert_eq!(parts("ssh://desk/"), (None, "desk".into(), None, None));
        assert_eq!(parts("ssh://[::1]"), (None, "::1".into(), None, None));
        assert_eq!(parts("ssh://a@[::1]:22/~/k"), (some("a"), "::1".into(), Some(22), some("~/k")));
        assert_eq!(parts("ssh://desk/a@b/$(c)?%20'").3, some("/a@b/$(c)? '"));
    }

    #[test]
    fn nothing_in_a_url_becomes_an_option_or_a_command() {
        let hosts = ["", "-oProxyCommand=x", "a;b", "$(a)", "a b", "a:b", "a:70000", "[-a]", "a?b"];
        let logins = ["-oa@desk", "%60a%60@desk", "a%0Ab@desk", "a:password@desk"];
        for rest in hosts.into_iter().chain(logins) {
            assert!(matches!(target(&format!("ssh://{rest}")), Err(Error::Url(_))), "{rest}");
        }
    }
}
