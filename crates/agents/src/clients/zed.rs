//! Zed's agent, written from its documentation. It has no hooks.

use std::path::PathBuf;

use keepwell_core::Os;
use serde_json::json;

use super::{Client, Hook};
use crate::protocol::Dialect;
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct Zed;

impl Client for Zed {
    fn id(&self) -> &'static str {
        "zed"
    }

    fn name(&self) -> &'static str {
        "Zed"
    }

    fn program(&self) -> &'static str {
        "zed"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".zed").unwrap_or_else(|| user_folder(setup));
        let server = Entry::server("context_servers", setup.server(json!({})));
        vec![Wiring::json(folder.join("settings.json"), [server])]
    }

    fn hooks(&self) -> &'static [Hook] {
        &[]
    }

    fn dialect(&self) -> Dialect {
        Dialect::Flat
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    match setup.machine.os {
        Os::Linux => setup.machine.app_dir().join("zed"),
        Os::Mac => setup.machine.home.join(".config/zed"),
        Os::Windows => setup.machine.app_dir().join("Zed"),
    }
}
