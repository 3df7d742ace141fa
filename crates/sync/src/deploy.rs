//! A database server of one's own, on loopback, in a container of docker's or podman's.
//!
//! Its data is in a volume and its password in the home, so the container can be made anew.

use std::process::Stdio;
use std::time::{Duration, Instant};

use keepwell_model::named_enum;
use keepwell_remotes::RemoteUrl;
use keepwell_workspace::{Home, read_text, write_whole};
use serde::Serialize;

use crate::{Deployer, Error, Result, SavedRemotes};

/// How long a server may take to start, once its image is there.
const TIMEOUT: Duration = Duration::from_secs(120);

named_enum! {
    /// A database that can be deployed.
    pub enum Deployable as "database" {
        /// PostgreSQL, with pgvector.
        Postgres = "postgres",
        /// ClickHouse.
        ClickHouse = "clickhouse",
    }
}

/// What is particular to one database's image.
struct Image {
    name: &'static str,
    scheme: &'static str,
    port: u16,
    /// The folder that holds its data.
    data: &'static str,
    /// The variables that make the login `keepwell`. The last takes its password.
    settings: &'static str,
}

impl Deployable {
    fn image(self) -> Image {
        match self {
            Self::Postgres => Image {
                name: "docker.io/pgvector/pgvector:pg18",
                scheme: "postgres",
                port: 5432,
                data: "/var/lib/postgresql",
                settings: "POSTGRES_USER=workspace\nPOSTGRES_PASSWORD=",
            },
            Self::ClickHouse => Image {
                name: "docker.io/clickhouse/clickhouse-server:26.3",
                scheme: "clickhouse+http",
                port: 8123,
                data: "/var/lib/clickhouse",
                settings: "CLICKHOUSE_USER=workspace\nCLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT=1\n\
                           CLICKHOUSE_PASSWORD=",
            },
        }
    }

    /// The name of its container, and of its volume.
    fn container(self) -> String {
        format!("keepwell-{self}")
    }
}

/// A container that was started or stopped.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Deployment {
    /// `docker` or `podman`.
    pub engine: &'static str,
    /// The name of the container, and of the volume that keeps its data.
    pub name: String,
    /// Where it answers, if it was started. The password is saved, and left out here.
    pub url: Option<String>,
}

impl Deployer<'_> {
    /// Starts a database, with whatever data it had before, and waits until it answers.
    pub fn deploy(&self, database: Deployable, port: Option<u16>) -> Result<Deployment> {
        let (engine, image, name) =
            (Engine::find(self.home)?, database.image(), database.container());
        let port = port.unwrap_or(image.port);
        // In a file, since anyone on the machine can read a command's arguments.
        let settings = self.home.join(&format!("{name}.env"));
        let saved = read_text(&settings)?.unwrap_or_default();
        let password = match saved.lines().find_map(|line| line.split_once("_PASSWORD=")) {
            Some((_, password)) => password.to_owned(),
            None => keepwell_providers::webhook::new_secret().map_err(Error::on(&settings))?,
        };
        write_whole(&settings, format!("{}{password}\n", image.settings).as_bytes())?;

        engine.take_down(&name)?;
        engine.run(&[
            "run",
            "--detach",
            "--restart=unless-stopped",
            &format!("--name={name}"),
            &format!("--publish=127.0.0.1:{port}:{}", image.port),
            &format!("--volume={name}:{}", image.data),
            &format!("--env-file={}", settings.display()),
            image.name,
        ])?;
        let url: RemoteUrl = format!("{}://127.0.0.1:{port}/keepwell", image.scheme).parse()?;
        let url = url.with_login("keepwell", &password);
        SavedRemotes::new(self.home).save_password(&url)?;
        await_answer(&url).map_err(|cause| Error::DeployFailed {
            cause: cause.to_string(),
            program: engine.program.to_string(),
            name: name.to_string(),
        })?;
        Ok(Deployment { engine: engine.program, name, url: Some(url.to_string()) })
    }

    /// Stops and removes the containers that [`Self::deploy`] made. Their data stays.
    pub fn undeploy(&self) -> Result<Vec<Deployment>> {
        let (engine, mut stopped) = (Engine::find(self.home)?, Vec::new());
        for name in Deployable::ALL.iter().map(|database| database.container()) {
            if engine.take_down(&name)? {
                stopped.push(Deployment { engine: engine.program, name, url: None });
            }
        }
        Ok(stopped)
    }
}

fn await_answer(url: &RemoteUrl) -> keepwell_remotes::Result<()> {
    let started = Instant::now();
    loop {
        match keepwell_remotes::open(url).and_then(|mut remote| remote.greet()) {
            Err(keepwell_remotes::Error::Unreachable(_)) if started.elapsed() < TIMEOUT => {
                std::thread::sleep(Duration::from_millis(500));
            }
            outcome => return outcome.map(drop),
        }
    }
}

struct Engine<'a> {
    program: &'static str,
    home: &'a Home,
}

impl<'a> Engine<'a> {
    /// The first that works: docker is often installed with its daemon stopped.
    fn find(home: &'a Home) -> Result<Self> {
        let mut faults = Vec::new();
        for engine in ["docker", "podman"].map(|program| Self { program, home }) {
            match engine.run(&["info"]) {
                Ok(_) => return Ok(engine),
                Err(fault) => faults.push(fault.to_string()),
            }
        }
        Err(Error::NoContainerEngine { faults: faults.join("; ").to_string() })
    }

    /// Stops and removes a container, and says whether there was one.
    fn take_down(&self, name: &str) -> Result<bool> {
        let all = self.run(&["ps", "--all", "--format={{.Names}}"])?;
        let exists = all.lines().any(|other| other == name);
        if exists {
            self.run(&["stop", name])?;
            self.run(&["rm", name])?;
        }
        Ok(exists)
    }

    fn run(&self, args: &[&str]) -> Result<String> {
        let mut command = keepwell_system::command(self.program);
        command.env("PATH", self.home.machine().var("PATH").unwrap_or_default());
        let why = match command.args(args).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => {
                return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
            }
            Ok(output) if output.stderr.is_empty() => output.status.to_string(),
            Ok(output) => String::from_utf8_lossy(&output.stderr).trim().into(),
            Err(cause) => cause.to_string(),
        };
        Err(Error::EngineFailed {
            program: self.program.to_string(),
            command: args[0].to_string(),
            why: why.to_string(),
        })
    }
}
