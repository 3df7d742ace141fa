//! The check of the wiring, for `doctor`.

use keepwell_core::Check;

use super::{Setup, State, Status};
use crate::clients::{CLIENTS, Client};

/// A finding for each client that is on this machine or has been wired.
pub fn examine(setup: &Setup) -> Vec<Check> {
    CLIENTS.iter().filter_map(|client| check(*client, setup)).collect()
}

fn check(client: &'static dyn Client, setup: &Setup) -> Option<Check> {
    let Status { id, found, state, problems, .. } = Status::of(client, setup);
    let (name, install) = (&format!("{id} wiring"), format!("`keepwell clients install {id}`"));
    Some(match state {
        _ if !problems.is_empty() => {
            Check::warn(name, problems.join("; "), format!("mend the file, then {install}"))
        }
        State::Wired if client.awaits_user(setup) => Check::warn(
            name,
            "wired, but its hooks do not run yet",
            client.reminders(setup).join(" "),
        ),
        State::Wired => Check::pass(name, "its hooks and MCP server lead here"),
        State::Outdated => {
            Check::warn(name, "wired in part, or to another binary or home", install)
        }
        State::Unwired if found => Check::warn(name, "not wired for all projects", install),
        State::Unwired => return None,
    })
}
