//! Who installed the running binary, and a path to it that lasts.
//!
//! `npx` and `uvx` run a binary from a cache, and other tools from a folder that is named after its
//! version. Clients must not be wired to those, so such a binary keeps a copy in the home.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use keepwell_providers::releases::Version;
use keepwell_workspace::{put_in_place, read_text, write_whole};

use crate::{Error, Result, Updater};

/// The folder of the copy, in the home.
const FOLDER: &str = "bin";

/// What put a binary where it is, unless that was the user or our own installer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Installer {
    CargoInstall,
    CargoBuild,
    Npm,
    PythonCache,
    Python,
    Homebrew,
    VersionManager,
    System,
}

impl Installer {
    fn of(binary: &Path) -> Option<Self> {
        let within = |name: &str| binary.iter().any(|part| part == name);
        let above = |name| binary.ancestors().skip(2).take(2).map(move |folder| folder.join(name));
        let says = |words| move |path| fs::read_to_string(path).is_ok_and(|it| it.contains(words));
        let is_cache = |part: &str| {
            part.starts_with("archive-v")
                || part.eq_ignore_ascii_case(".cache")
                || part.starts_with("Cache")
        };
        let is_cached = binary.iter().filter_map(|part| part.to_str()).any(is_cache);
        Some(match () {
            () if within("node_modules") => Self::Npm,
            () if within("installs") && ["mise", "asdf", ".asdf"].into_iter().any(within) => {
                Self::VersionManager
            }
            () if within("Cellar") => Self::Homebrew,
            () if is_in_python_package(binary) => {
                if is_cached {
                    Self::PythonCache
                } else {
                    Self::Python
                }
            }
            () if above(".crates.toml").take(1).any(says("\"keepwell ")) => Self::CargoInstall,
            () if above("CACHEDIR.TAG").any(says("created by cargo")) => Self::CargoBuild,
            () if ["/usr/bin", "/nix/store"].iter().any(|it| binary.starts_with(it)) => {
                Self::System
            }
            () => return None,
        })
    }

    /// How its binary is updated.
    fn advice(self) -> &'static str {
        match self {
            Self::CargoInstall => {
                "cargo installed this binary; run that `cargo install --locked` or `cargo binstall` command again"
            }
            Self::CargoBuild => {
                "this binary was built from source; run `git pull`, then `cargo build --release`"
            }
            Self::Npm => {
                "this binary is of an npm package; run `npm install -g keepwell@latest` or `npx keepwell@latest status`"
            }
            Self::PythonCache => {
                "this binary is of a Python package; run `uvx keepwell@latest status`"
            }
            Self::Python => {
                "this binary is of a Python package; upgrade it with uv, pipx or pip, whichever installed it"
            }
            Self::Homebrew => "Homebrew installed this binary; run `brew upgrade keepwell`",
            Self::VersionManager => "mise or asdf installed this binary; update it there",
            Self::System => "the system's package manager installed this binary; update it there",
        }
    }
}

/// Whether a wheel of ours is installed beside the folder that `binary` is in.
fn is_in_python_package(binary: &Path) -> bool {
    let Some(prefix) = binary.ancestors().nth(2) else { return false };
    let record = format!("site-packages/keepwell-{}.dist-info", env!("CARGO_PKG_VERSION"));
    let pythons =
        fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten().map(|it| it.path());
    prefix.join("pyvenv.cfg").exists()
        || pythons
            .chain([prefix.join("Lib"), prefix.into()])
            .any(|folder| folder.join(&record).exists())
}

impl Updater<'_> {
    /// Fails, with the command to use instead, unless the running binary may replace itself.
    pub fn refuse_managed_binary(&self) -> Result<()> {
        let binary = running_binary()?;
        let is_copy = dunce::canonicalize(self.copy()).is_ok_and(|copy| copy == binary);
        let instead = match Installer::of(&binary) {
            _ if is_copy => {
                "this is a copy of a package's binary; update that package, and run it once"
            }
            Some(installer) => installer.advice(),
            None => return Ok(()),
        };
        Err(Error::BuiltBinary { instead: instead.into() })
    }

    /// Where the running binary keeps its copy, if it needs one to outlive a cache or an upgrade.
    pub fn lasting_copy(&self) -> Option<PathBuf> {
        let installer = Installer::of(&running_binary().ok()?)?;
        matches!(installer, Installer::Npm | Installer::PythonCache | Installer::VersionManager)
            .then(|| self.copy())
    }

    /// Makes that copy, unless one that is as new is there, and gives its path.
    pub fn keep_copy(&self) -> Result<Option<PathBuf>> {
        let Some(copy) = self.lasting_copy() else { return Ok(None) };
        let (folder, own) = (self.home.join(FOLDER), own_version());
        let kept = read_text(&folder.join("VERSION"))?.and_then(|it| it.parse::<Version>().ok());
        if !copy.exists() || kept.is_none_or(|kept| kept < own) {
            self.home.create()?;
            keepwell_store::private::create_dir(&folder)?;
            let new = tempfile::NamedTempFile::new_in(&folder).map_err(Error::on(&folder))?;
            fs::copy(running_binary()?, &new).map_err(Error::on(&copy))?;
            // Windows lets a running program be renamed, but not replaced.
            let old = copy.with_extension("old");
            if cfg!(windows) && copy.exists() {
                keepwell_system::rename(&copy, &old).map_err(Error::on(&copy))?;
            }
            put_in_place(new, &copy).map_err(Error::on(&copy))?;
            write_whole(&folder.join("VERSION"), own.to_string().as_bytes())?;
        }
        Ok(Some(copy))
    }

    /// Brings a copy that is there up to this version, before this version migrates the store.
    pub fn refresh_copy(&self) -> Result<()> {
        if self.copy().exists() { self.keep_copy().map(drop) } else { Ok(()) }
    }

    fn copy(&self) -> PathBuf {
        self.home.join(FOLDER).join(format!("keepwell{EXE_SUFFIX}"))
    }
}

pub(crate) fn own_version() -> Version {
    env!("CARGO_PKG_VERSION").parse().expect("cargo has checked it")
}

pub(crate) fn running_binary() -> Result<PathBuf> {
    env::current_exe().and_then(dunce::canonicalize).map_err(Error::on(Path::new("keepwell")))
}
