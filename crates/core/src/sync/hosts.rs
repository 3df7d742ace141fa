//! The machines that share a store, and their names.

use keepwell_model::HostId;
use keepwell_model::text::one_line;

use super::Host;
use crate::{Error, Keepwell, Result};

/// The longest name of a machine, in bytes.
pub(super) const NAME_BYTES: usize = 64;

impl Keepwell {
    /// Every machine that is known here, this one first.
    pub fn hosts(&self) -> Result<Vec<Host>> {
        let mut hosts = self.store.hosts()?;
        hosts.sort_by_key(|host| host.id != self.store.host());
        for host in hosts.iter_mut().take(1) {
            host.name = self.host_name(host.id)?;
        }
        Ok(hosts)
    }

    /// The machine that has this name, or the only id that begins so.
    pub fn find_host(&self, given: &str) -> Result<Host> {
        let (given, hosts) = (given.trim(), self.hosts()?);
        let having = |test: &dyn Fn(&Host) -> bool| hosts.iter().filter(|it| test(it)).collect();
        let mut found: Vec<_> = having(&|host| host.name.as_deref() == Some(given));
        if found.is_empty() && !given.is_empty() {
            found = having(&|host| host.id.to_string().starts_with(given));
        }
        match found[..] {
            [host] => Ok(host.clone()),
            [] => {
                let names = hosts.iter().filter_map(|host| host.name.as_deref());
                Err(Error::not_found("host", given, names))
            }
            _ => {
                let candidates = found.iter().map(|host| host.id.short()).collect();
                Err(Error::Ambiguous { given: given.into(), candidates })
            }
        }
    }

    /// Renames one of the user's machines, by default this one. It keeps its id.
    pub fn rename_host(&self, host: Option<&str>, name: &str) -> Result<Host> {
        let host = self.find_host(host.unwrap_or(&self.store.host().to_string()))?;
        if let Some(teammate) = host.teammate {
            return Err(Error::Invalid(format!("only {teammate} can rename that machine")));
        }
        let name = name.trim();
        if name.is_empty() || name.contains(char::is_control) || name.len() > NAME_BYTES {
            return Err(Error::Invalid(format!("a name is one line of up to {NAME_BYTES} bytes")));
        }
        self.store.rename_host(host.id, &one_line(name, NAME_BYTES))?;
        self.find_host(&host.id.to_string())
    }

    /// What a machine is called. Until it is renamed, this one goes by the system's name for it.
    pub(crate) fn host_name(&self, host: HostId) -> Result<Option<String>> {
        let system = || sysinfo::System::host_name().ok().filter(|_| host == self.store.host());
        let named = self.store.usage().host_name(host)?;
        Ok(named.or_else(|| Some(one_line(&system()?, NAME_BYTES))))
    }
}
