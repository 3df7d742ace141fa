//! The flags that describe a memory, and the caller who saves it.

use std::io::{self, Read};

use anyhow::{Context as _, Result, ensure};
use keepwell_core::model::{Audience, Citation, Importance, Key, Kind, Name, Scope, Time, limits};
use keepwell_core::{Caller, Draft, Keepwell, Period};

use crate::context::Context;

#[derive(Default, clap::Args)]
pub(crate) struct CallerArgs {
    /// The name of the agent that is calling [default: $KEEPWELL_AGENT]
    #[arg(long, global = true, value_name = "NAME")]
    agent: Option<String>,
}

impl CallerArgs {
    pub(crate) fn caller(&self, context: &Context) -> Caller {
        Caller::of(context.home.machine(), self.agent.as_deref())
    }
}

#[derive(clap::Args)]
pub(crate) struct FieldArgs {
    /// fact (the default), architecture, decision, pattern, convention, gotcha, dependency,
    /// preference, procedure, history, resource, dead-end or handoff
    #[arg(long, short)]
    kind: Option<Kind>,
    /// A name to update it under, rather than add another
    #[arg(long)]
    key: Option<Key>,
    /// Where it applies: project (the default), global, agent or working
    #[arg(long, short)]
    scope: Option<Scope>,
    /// Who gets it: team, personal or local
    #[arg(long)]
    audience: Option<Audience>,
    /// Its project, if not the one you are in
    #[arg(long, short)]
    project: Option<String>,
    /// A label; may be repeated
    #[arg(long, short, value_delimiter = ',')]
    tag: Vec<String>,
    /// From 1 to 10 [default: 5]
    #[arg(long, value_name = "N")]
    importance: Option<Importance>,
    /// Keep it from fading
    #[arg(long)]
    pin: bool,
    /// When it stops being true: 2026-03-01, 36h, 2w
    #[arg(long, value_name = "WHEN")]
    expires: Option<String>,
    /// The part of the project that it concerns [default: inferred]
    #[arg(long, value_name = "NAME")]
    subsystem: Option<String>,
    /// The entity that it is about
    #[arg(long, value_name = "NAME")]
    entity: Option<Name>,
    /// Its branch [default: the one checked out]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// A file that it is about, besides those that it names; may be repeated
    #[arg(long, value_name = "PATH")]
    file: Vec<String>,
    /// The turn that it came from
    #[arg(long, value_name = "SESSION#TURN")]
    cite: Option<String>,
    /// Why it was made
    #[arg(long, value_name = "TEXT", help_heading = "Decisions")]
    rationale: Option<String>,
    /// What was turned down; may be repeated
    #[arg(long, value_name = "TEXT", help_heading = "Decisions")]
    alternative: Vec<String>,
    /// active, superseded or revisit
    #[arg(long, help_heading = "Decisions")]
    status: Option<String>,
}

impl FieldArgs {
    pub(crate) fn draft(self, keepwell: &Keepwell) -> Result<Draft> {
        let expires =
            self.expires.map(|text| Period::deadline(&text, &keepwell.zone(), Time::now()));
        let cite = |text: String| -> Result<Citation> {
            let turn = Citation::split(&text).1.context("a citation is written SESSION#TURN")?;
            let session = keepwell.find_session(&text)?;
            ensure!((1..=session.turns).contains(&turn), "{} has no turn {turn}", session.id);
            Ok(session.id.cite(turn))
        };
        Ok(Draft {
            kind: self.kind,
            key: self.key,
            scope: self.scope,
            audience: self.audience,
            project: self
                .project
                .map(|name| keepwell.projects().find(&name))
                .transpose()?
                .map(|it| it.id),
            tags: self.tag,
            importance: self.importance,
            pinned: self.pin.then_some(true),
            expires: expires.transpose()?,
            subsystem: self.subsystem,
            entity: self.entity,
            branch: self.branch,
            files: self.file,
            evidence: self.cite.map(cite).transpose()?,
            rationale: self.rationale,
            alternatives: self.alternative,
            status: self.status,
            ..Draft::default()
        })
    }
}

/// An argument as it is, or for `-` what comes on stdin.
pub(crate) fn read_text(argument: String) -> Result<String> {
    // UTF-16 and CRLF take more bytes than the text that they come to.
    const MAX_INPUT_BYTES: usize = 4 * limits::MEMORY_BYTES;
    let mut text = argument;
    if text == "-" {
        let mut bytes = Vec::new();
        io::stdin()
            .take(MAX_INPUT_BYTES as u64)
            .read_to_end(&mut bytes)
            .context("cannot read stdin")?;
        ensure!(
            bytes.len() < MAX_INPUT_BYTES,
            "a memory is at most {} bytes long",
            limits::MEMORY_BYTES
        );
        let (decoded, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!damaged, "stdin is not UTF-8");
        text = decoded.into_owned();
    }
    ensure!(!text.is_empty(), "a memory cannot be empty");
    Ok(text)
}
