//! The watcher as a service of the user's: a systemd unit, or a launchd agent.
//!
//! Either restarts a watcher that fails and leaves alone one that was stopped. A change is planned
//! first, so that it can be shown before it is made.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use keepwell_editors::EDITORS;
use keepwell_system::owner;
use keepwell_workspace::{read_text, variable, write_whole};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Home, Keepwell, Os, Result, Watching};

/// The variables that bear on an ingest, besides editors' own and those of [`SETTINGS`].
const VARIABLES: &[&str] =
    &["PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "KEEPWELL_MODELS", "KEEPWELL_SYSTEM_CONFIG"];

/// The settings that decide what is archived. Others may hold credentials, and are not carried.
const SETTINGS: &[&str] = &["editors", "roots", "exclude", "redact", "project", "devin"];

/// What installing or removing the service comes to.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ServicePlan {
    /// The file that defines the service.
    pub file: PathBuf,
    /// What it is to hold; nothing if it is to be removed.
    pub contents: Option<String>,
    /// The commands that are run first. They unload what may not be loaded, and so may fail.
    pub before: Vec<Vec<String>>,
    /// The commands that are run once the file is written.
    pub after: Vec<Vec<String>>,
    /// What the user may want to do as well.
    pub hint: Option<&'static str>,
}

/// The service of one home, under the system's manager.
struct Service {
    manager: Manager,
    name: String,
    file: PathBuf,
}

enum Manager {
    Systemd,
    /// With the domain of the user's agents.
    Launchd(String),
}

impl Service {
    fn of(home: &Home) -> Result<Self> {
        let machine = home.machine();
        let mut name = String::from("keepwell");
        if home.path() != machine.home.join(".keepwell") {
            name += &format!("-{:08x}", xxh3_64(home.path().as_os_str().as_encoded_bytes()) >> 32);
        }
        let (manager, file) = match machine.os {
            Os::Linux => {
                (Manager::Systemd, machine.app_dir().join(format!("systemd/user/{name}.service")))
            }
            Os::Mac => (
                Manager::Launchd(format!(
                    "gui/{}",
                    owner(&machine.home).map_err(Error::on(&machine.home))?
                )),
                machine.home.join(format!("Library/LaunchAgents/{name}.plist")),
            ),
            Os::Windows => {
                let instead = "have Task Scheduler run `keepwell start` when you log on";
                return Err(Error::NoService { instead: instead.to_string() });
            }
        };
        Ok(Self { manager, name, file })
    }

    /// A command of the manager's that concerns this service.
    fn command(&self, verb: &[&str]) -> Vec<String> {
        match &self.manager {
            Manager::Systemd => words(
                &[&["systemctl", "--user"], verb, &[&format!("{}.service", self.name)]].concat(),
            ),
            Manager::Launchd(domain) => {
                words(&[&["launchctl"], verb, &[&format!("{domain}/{}", self.name)]].concat())
            }
        }
    }
}

impl Watching<'_> {
    /// Plans to have `binary` watch, and with `serve` run the server, now and after every login.
    pub fn plan_service(&self, binary: &Path, serve: bool) -> Result<ServicePlan> {
        let keepwell = Keepwell::open(self.home.clone())?;
        keepwell.editors().check_roots()?;
        let (home, service) = (self.home, Service::of(self.home)?);
        let mut program =
            vec![spelled(binary)?, "ingest", "--watch", "--home", spelled(home.path())?];
        program.extend(serve.then_some("--serve"));

        let settings = keepwell.config().values().into_keys();
        let settings =
            settings.filter(|key| SETTINGS.iter().any(|it| key.split('.').next() == Some(it)));
        let editors = EDITORS.iter().flat_map(|editor| editor.moved_by());
        let mut names: Vec<_> =
            VARIABLES.iter().chain(editors).map(|&name| name.to_owned()).collect();
        names.extend(settings.map(|key| variable(&key)));
        names.sort_unstable();
        names.dedup();
        let environment: Vec<_> = names
            .iter()
            .filter_map(|name| Some((name.as_str(), self.home.machine().var(name)?)))
            .collect();
        let mut written = program.iter().chain(environment.iter().map(|(_, value)| value));
        if let Some(odd) = written.find(|text| text.contains(char::is_control)) {
            return Err(Error::BadServiceValue { odd: odd.to_string() });
        }

        let (contents, before, after, hint) = match &service.manager {
            Manager::Systemd => (
                unit(&program, &environment),
                Vec::new(),
                vec![reload(), service.command(&["enable"]), service.command(&["restart"])],
                Some("`loginctl enable-linger` keeps it running while you are logged out"),
            ),
            Manager::Launchd(domain) => (
                property_list(&service.name, &program, &environment, spelled(&self.watcher_log())?),
                vec![service.command(&["bootout"])],
                vec![words(&["launchctl", "bootstrap", domain, spelled(&service.file)?])],
                None,
            ),
        };
        Ok(ServicePlan { file: service.file, contents: Some(contents), before, after, hint })
    }
}

impl Watching<'_> {
    /// The file that defines this home's service, if it has one.
    pub fn service_file(&self) -> Option<PathBuf> {
        Service::of(self.home).ok().map(|service| service.file).filter(|file| file.exists())
    }

    /// Plans to remove the service, if there is one.
    pub fn plan_service_removal(&self) -> Option<ServicePlan> {
        let service = Service::of(self.home).ok().filter(|service| service.file.exists())?;
        let (unload, after) = match service.manager {
            Manager::Systemd => (service.command(&["disable", "--now"]), vec![reload()]),
            Manager::Launchd(_) => (service.command(&["bootout"]), Vec::new()),
        };
        Some(ServicePlan {
            file: service.file,
            contents: None,
            before: vec![unload],
            after,
            hint: None,
        })
    }

    /// Carries out a plan, stopping any watcher that runs.
    ///
    /// A file that is replaced or removed is kept as `service.bak` in the home. If the manager
    /// refuses a new one, things are put back as they were.
    pub fn change_service(&self, plan: &ServicePlan) -> Result<()> {
        let earlier = read_text(&plan.file)?;
        if let Some(earlier) = earlier.as_ref().filter(|&it| Some(it) != plan.contents.as_ref()) {
            write_whole(&self.home.join("service.bak"), earlier.as_bytes())?;
        }
        let put = |contents: &Option<String>| match contents {
            Some(contents) => Ok(write_whole(&plan.file, contents.as_bytes())?),
            None => fs::remove_file(&plan.file).map_err(Error::on(&plan.file)),
        };
        for command in &plan.before {
            let _not_loaded = self.manage(command);
        }
        put(&plan.contents)?;
        // The last command starts the service, and until then a watcher may as well go on.
        let outcome = plan.after.iter().enumerate().try_for_each(|(position, command)| {
            if position + 1 == plan.after.len() {
                self.stop()?;
            }
            self.manage(command)
        });
        match (outcome, &plan.contents) {
            (Err(refusal), Some(_)) => put(&earlier).and(Err(refusal)),
            // With the file gone, a manager that is not there has nothing to forget.
            (_, None) => self.stop().map(drop),
            (Ok(()), Some(_)) => Ok(()),
        }
    }

    /// Starts the service, and says whether there is one.
    pub(super) fn start_service(&self) -> Result<bool> {
        let Some(service) = Service::of(self.home).ok().filter(|service| service.file.exists())
        else {
            return Ok(false);
        };
        let verb = if matches!(service.manager, Manager::Systemd) { "start" } else { "kickstart" };
        self.manage(&service.command(&[verb])).map(|()| true)
    }

    fn manage(&self, command: &[String]) -> Result<()> {
        let mut manager = keepwell_system::command(&command[0]);
        manager.args(&command[1..]).stdin(Stdio::null());
        let why =
            match manager.env("PATH", self.home.machine().var("PATH").unwrap_or_default()).output()
            {
                Ok(output) if output.status.success() => return Ok(()),
                Ok(output) if output.stderr.is_empty() => output.status.to_string(),
                Ok(output) => String::from_utf8_lossy(&output.stderr).trim().into(),
                Err(cause) => cause.to_string(),
            };
        let instead = "without a service installed, `keepwell start` needs no manager";
        Err(Error::ServiceFailed {
            command: command.join(" ").to_string(),
            why: why.to_string(),
            instead: instead.to_string(),
        })
    }
}

fn unit(program: &[&str], environment: &[(&str, &str)]) -> String {
    let quoted = |word: &str| {
        format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
    };
    // Variables are expanded in a program's arguments, but not in its path.
    let arguments = program[1..].iter().map(|word| format!(" {}", quoted(word).replace('$', "$$")));
    let command = quoted(program[0]) + &arguments.collect::<String>();
    let assignment = |(name, value): &(&str, &str)| {
        format!("Environment={}\n", quoted(&format!("{name}={value}")))
    };
    let environment: String = environment.iter().map(assignment).collect();
    format!(
        "[Unit]
Description=Keepwell, archiving coding sessions as they change

[Service]
ExecStart={command}
{environment}Restart=on-failure
RestartSec=30
Nice=10

[Install]
WantedBy=default.target
"
    )
}

fn property_list(label: &str, program: &[&str], environment: &[(&str, &str)], log: &str) -> String {
    let string = |text: &str| {
        format!(
            "<string>{}</string>",
            text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
        )
    };
    let program: String = program.iter().map(|word| format!("    {}\n", string(word))).collect();
    let entry = |(name, value): &(&str, &str)| format!("    <key>{name}</key>{}\n", string(value));
    let environment: String = environment.iter().map(entry).collect();
    let log = string(log);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{label}</string>
  <key>ProgramArguments</key>
  <array>
{program}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>30</integer>
  <key>Nice</key><integer>10</integer>
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
    )
}

fn reload() -> Vec<String> {
    words(&["systemctl", "--user", "daemon-reload"])
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

fn spelled(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Error::BadServiceValue { odd: path.display().to_string() })
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::Machine;

    #[test]
    fn systemd_takes_every_word_literally() {
        let unit = unit(&["/my $apps/keepwell", r#"100% "$HOME" \"#], &[("CODEX_HOME", "/a $b%")]);
        assert!(unit.contains(r#"ExecStart="/my $apps/keepwell" "100%% \"$$HOME\" \\""#), "{unit}");
        assert!(unit.contains(r#"Environment="CODEX_HOME=/a $b%%""#), "{unit}");
    }

    #[test]
    fn launchd_is_given_an_agent_and_relieved_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let (bin, said) = (folder.path(), folder.path().join("launchctl.said"));
        // Written by another process, so that no thread of this one has it open when it is run.
        let stand_in =
            r#"printf '#!/bin/sh\necho "$*" >> "$0.said"\n' > launchctl; chmod +x launchctl"#;
        assert!(
            Command::new("/bin/sh")
                .args(["-c", stand_in])
                .current_dir(bin)
                .status()
                .unwrap()
                .success()
        );
        let mut machine = Machine::at(bin).with_var("PATH", bin).with_var("CODEX_HOME", "/R&D");
        machine.os = Os::Mac;
        let (home, user) = (Home::of(machine), owner(bin).unwrap());

        let plan = Watching::new(&home).plan_service("/<opt>/keepwell".as_ref(), false).unwrap();
        Watching::new(&home).change_service(&plan).unwrap();
        let file = bin.join("Library/LaunchAgents/keepwell.plist");
        let agent = fs::read_to_string(&file).unwrap();
        assert!(agent.contains("<string>/&lt;opt&gt;/keepwell</string>"), "{agent}");
        assert!(agent.contains("<key>CODEX_HOME</key><string>/R&amp;D</string>"), "{agent}");
        assert!(Watching::new(&home).start_service().unwrap());
        Watching::new(&home)
            .change_service(&Watching::new(&home).plan_service_removal().unwrap())
            .unwrap();

        assert_eq!(Watching::new(&home).service_file(), None);
        let (service, file) = (format!("gui/{user}/keepwell"), file.display());
        assert_eq!(
            fs::read_to_string(said).unwrap(),
            format!(
                "bootout {service}\nbootstrap gui/{user} {file}\nkickstart {service}\nbootout {service}\n"
            )
        );
    }
}
