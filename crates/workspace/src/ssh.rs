//! The real host behind an alias in `~/.ssh/config`.
//!
//! `ssh -G` would say, but it reads the account's home rather than `HOME`, and runs the commands of
//! `Match exec`.

use std::fs;
use std::net::IpAddr;
use std::path::Path;

use keepwell_editors::Machine;
use keepwell_model::ProjectId;

use crate::read_text;

/// How deep files may include others.
const MAX_INCLUDES: usize = 4;

/// The project of a remote `url`, on the host that ssh would really connect to.
pub(crate) fn unaliased(project: ProjectId, url: &str, machine: &Machine) -> ProjectId {
    let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.contains("ssh"));
    let Some([alias, ..]) = project.parts().filter(|_| is_ssh) else { return project };
    let Some(host) = host_name(alias, &machine.home.join(".ssh/config"), machine, MAX_INCLUDES)
    else {
        return project;
    };
    // A real name that is only given another way in stays, as https still goes by it.
    let is_route = alias.contains('.')
        && (host.parse::<IpAddr>().is_ok() || host.ends_with(&format!(".{alias}")));
    if is_route { project } else { project.on_host(&host) }
}

/// The first `HostName` that applies to `alias`.
fn host_name(alias: &str, file: &Path, machine: &Machine, depth: usize) -> Option<String> {
    let mut applies = true;
    for line in read_text(file).ok()??.lines() {
        let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
        match words.next().map(str::to_lowercase).as_deref() {
            Some("host") => {
                let (against, wanted): (Vec<_>, Vec<_>) = words.partition(|it| it.starts_with('!'));
                applies = wanted.iter().any(|it| fits(it, alias))
                    && !against.iter().any(|it| fits(&it[1..], alias));
            }
            Some("match") => applies = false,
            Some("hostname") if applies => {
                return Some(words.next()?.replace("%h", alias).to_lowercase());
            }
            Some("include") if applies && depth > 0 => {
                let mut files = words.flat_map(|it| included(it, machine));
                if let Some(host) = files.find_map(|it| host_name(alias, &it, machine, depth - 1)) {
                    return Some(host);
                }
            }
            _ => {}
        }
    }
    None
}

fn included(pattern: &str, machine: &Machine) -> Vec<std::path::PathBuf> {
    let path = machine.home.join(".ssh").join(machine.expand(pattern.as_ref()));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let files = path.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    let files = files.flatten().filter(|file| fits(&name, &file.file_name().to_string_lossy()));
    let mut files: Vec<_> = files.map(|file| file.path()).collect();
    files.sort();
    files
}

fn fits(pattern: &str, name: &str) -> bool {
    wildmatch::WildMatch::new_case_insensitive(pattern).matches(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_is_its_real_host_over_ssh_alone() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir_all(home.path().join(".ssh/conf.d")).unwrap();
        let config = "Include conf.d/*\r\nHost work gh-* !gh-no\r\n  HostName=github.com\r\n\
                      Host git.corp.example\n  HostName 10.0.0.5\n";
        fs::write(home.path().join(".ssh/config"), config).unwrap();
        fs::write(home.path().join(".ssh/conf.d/a"), "Host lab\nHostname \"gitlab.com\"").unwrap();
        for (url, project) in [
            ("git@work:acme/shop.git", "github.com/acme/shop"),
            ("ssh://git@gh-me/acme/shop", "github.com/acme/shop"),
            ("git@gh-no:acme/shop", "gh-no/acme/shop"),
            ("lab:acme/shop", "gitlab.com/acme/shop"),
            ("https://work/acme/shop", "work/acme/shop"),
            ("git@git.corp.example:acme/shop", "git.corp.example/acme/shop"),
        ] {
            let named = ProjectId::from_remote(url).unwrap();
            assert_eq!(unaliased(named, url, &Machine::at(home.path())).as_str(), project);
        }
    }
}
