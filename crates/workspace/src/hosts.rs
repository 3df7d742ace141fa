//! The machines that share a store, and their names.

use keepwell_model::HostId;
use keepwell_model::text::one_line;
use keepwell_store::{Host, Store};

use crate::{Error, Result};

/// The longest name of a machine, in bytes.
pub const HOST_NAME_BYTES: usize = 64;

crate::room! {
/// The machines that share a store.
Hosts { store: Store }
}

impl Hosts<'_> {
    /// Every machine that is known here, this one first.
    pub fn list(&self) -> Result<Vec<Host>> {
        let mut hosts = self.store.hosts()?;
        hosts.sort_by_key(|host| host.id != self.store.host());
        for host in hosts.iter_mut().take(1) {
            host.name = self.name(host.id)?;
        }
        Ok(hosts)
    }

    /// The machine that has this name, or the only id that begins so.
    pub fn find(&self, given: &str) -> Result<Host> {
        let (given, hosts) = (given.trim(), self.list()?);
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
            _ => Err(Error::ambiguous(given, found.iter().map(|host| host.id.short()))),
        }
    }

    /// Renames one of the user's machines, by default this one. It keeps its id.
    pub fn rename(&self, host: Option<&str>, name: &str) -> Result<Host> {
        let host = self.find(host.unwrap_or(&self.store.host().to_string()))?;
        if let Some(teammate) = host.teammate {
            return Err(Error::TeammatesHost { teammate: teammate.to_string() });
        }
        let name = name.trim();
        if name.is_empty() || name.contains(char::is_control) || name.len() > HOST_NAME_BYTES {
            return Err(Error::BadHostName { host_name_bytes: HOST_NAME_BYTES.to_string() });
        }
        self.store.rename_host(
            host.id,
            &self.workspace.admission().text(&one_line(name, HOST_NAME_BYTES)),
        )?;
        self.find(&host.id.to_string())
    }

    /// What a machine is called. Until it is renamed, this one goes by the system's name for it.
    pub fn name(&self, host: HostId) -> Result<Option<String>> {
        let system = || sysinfo::System::host_name().ok().filter(|_| host == self.store.host());
        let named = self.store.host_name(host)?;
        Ok(named.or_else(|| Some(one_line(&system()?, HOST_NAME_BYTES))))
    }
}
