//! The store that a server keeps for each member.
//!
//! It holds only what the database lets that member read, so no route, page or tool has to filter
//! anything. What is left to guard is the server's own machine, whose files are not the member's.

use keepwell_remotes::MemberName;
use serde_json::json;

use crate::{Error, Home, Keepwell, Machine, Result};

impl Keepwell {
    /// The home of a member's store.
    ///
    /// Of this one's settings it has the redaction, the time zone and the local models. It has no
    /// provider, webhook or variable, so a member spends nothing of the owner's.
    pub fn replica(&self, member: &MemberName) -> Home {
        let folder = self.home.join("members").join(member.as_str());
        let machine = Machine::at(&folder)
            .with_var("KEEPWELL_SYSTEM_CONFIG", folder.join("system.toml"))
            .with_var("KEEPWELL_AUTHOR", member.as_str())
            .with_var("KEEPWELL_REDACT_PATTERNS", json!(self.config.redact.patterns).to_string())
            .with_var("KEEPWELL_TIMEZONE", self.config.timezone.clone().unwrap_or_default())
            .with_var("KEEPWELL_MODELS", self.models().folder);
        Home::at(&folder, machine).kept_for(member)
    }
}

impl Home {
    /// Fails in a member's store. `what` would read or change files of the server's machine.
    pub(crate) fn owner_only(&self, what: &'static str) -> Result<()> {
        self.member().map_or(Ok(()), |_| Err(Error::OwnerOnly(what)))
    }
}
