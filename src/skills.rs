//! The plugin's skills, which the binary carries so that `init` can install them.

use keepwell_agents::install::Skill;

macro_rules! skills {
    ($($name:literal),+) => {
        &[$(Skill {
            name: $name,
            text: include_str!(concat!("../plugin/skills/", $name, "/SKILL.md")),
        }),+]
    };
}

pub(crate) const SKILLS: &[Skill] =
    skills!("access", "admin", "catch-up", "handoff", "recall", "sql", "status", "timeline");
