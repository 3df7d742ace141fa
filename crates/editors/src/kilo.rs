//! Kilo Code: a fork of Roo Code until version 5, and built on opencode since, in every form.

use std::path::{Path, PathBuf};

use keepwell_model::Message;

use crate::cline::{self, Roo};
use crate::opencode::{self, Opencode};
use crate::{Attachment, Checked, Editor, Format, Machine, Resume, Scan};

pub(crate) struct Kilo;

impl Editor for Kilo {
    fn id(&self) -> &'static str {
        "kilo"
    }

    fn name(&self) -> &'static str {
        "Kilo Code"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME", "KILO_DB"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let mut roots =
            vec![machine.data_dir().join("kilo"), machine.home.join(".kilocode/cli/global")];
        roots.extend(cline::storage(machine, "kilocode.kilo-code"));
        roots
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        opencode::scan_store(root, &["kilo", "opencode"], "KILO_DB", scan);
        Roo.scan(root, scan);
    }

    fn attachments(&self, turn: &Message, transcript: &Path) -> Vec<Attachment> {
        opencode::saved_output(turn, transcript, "kilo")
    }

    fn formats(&self) -> Vec<Format> {
        [Opencode.formats(), Roo.formats()].concat()
    }

    fn resume(&self, native: &str, format: &str) -> Resume {
        if Opencode.formats().iter().any(|own| own.name == format) {
            Resume::verified(&["kilo", "--session", native])
        } else {
            Resume::Impossible
        }
    }
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role;
    use serde_json::json;

    use super::*;
    use crate::testing::Home;

    #[test]
    fn the_database_and_the_tasks_of_the_earlier_extension_are_read() {
        let home = Home::new();
        // An answer's cost includes that of the subagents which it started, and its step's does not.
        let _open = home.database(
            ".local/share/kilo/kilo.db",
            r#"CREATE TABLE session (id, directory);
            CREATE TABLE message (id, session_id, time_created, time_updated, data);
            CREATE TABLE part (id, message_id, session_id, time_updated, data);
            INSERT INTO session VALUES ('ses_a', '/shop');
            INSERT INTO message VALUES ('m', 'ses_a', 1790000000000, 0,
                '{"role": "assistant", "tokens": {"input": 9}, "cost": 0.75}');
            INSERT INTO part VALUES (1, 'm', 'ses_a', 0, '{"type": "text", "text": "Floats."}'),
                (2, 'm', 'ses_a', 0, '{"type": "step-finish", "tokens": {"input": 9}, "cost": 0.25}');"#,
        );
        let task = json!([{"role": "user", "content": "<task>fix it</task>"}]).to_string();
        for folder in [
            ".config/Code/User/globalStorage/kilocode.kilo-code/tasks/ide",
            ".kilocode/cli/global/tasks/cli",
        ] {
            home.write(&format!("{folder}/api_conversation_history.json"), &task);
        }
        let found = home.read(&Kilo);
        assert_eq!(found.ids(), ["cli", "ide", "ses_a"]);
        assert_eq!(found.turns("ide"), [(Role::User, "fix it")]);
        assert_eq!(found.turns("ses_a"), [(Role::Assistant, "Floats.")]);
        assert_eq!(found.session("ses_a").requests[0].reported_usd, Some(0.25));
    }

    #[test]
    fn a_database_that_the_variable_names_is_listed_once() {
        let home = Home::new();
        home.write("elsewhere/chats.sqlite", "");
        let machine = home.machine.clone().with_var("KILO_DB", "~/elsewhere/chats.sqlite");
        let mut scan = Scan::new(&machine);
        Kilo.roots(&machine).iter().for_each(|root| Kilo.scan(root, &mut scan));
        assert_eq!(scan.sources.len(), 1);
    }
}
