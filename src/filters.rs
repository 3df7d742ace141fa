//! The flags with which several commands choose a project, sessions, a page and a provider.

use anyhow::Result;
use jiff::tz::TimeZone;
use keepwell_core::model::{ProjectId, Time};
use keepwell_core::{Keepwell, Paging, Period, Place, SessionFilter};

use crate::context::Context;

#[derive(clap::Args)]
pub(crate) struct ProjectArgs {
    /// Only this project: its name, remote or folder
    #[arg(long, short)]
    pub(crate) project: Option<String>,
    /// Every project, not only the one you are in
    #[arg(long, short = 'A', conflicts_with = "project")]
    pub(crate) all_projects: bool,
}

impl ProjectArgs {
    /// The project that was named.
    pub(crate) fn named(&self, keepwell: &Keepwell) -> Result<Option<ProjectId>> {
        let named =
            self.project.as_deref().map(|name| keepwell.projects().find(name)).transpose()?;
        Ok(named.map(|project| project.id))
    }

    /// The project that was named, else that of the repository that the user is in.
    pub(crate) fn or_here(
        &self,
        context: &Context,
        keepwell: &Keepwell,
    ) -> Result<Option<ProjectId>> {
        self.or_at(&context.here(keepwell)?, keepwell)
    }

    /// The same, for a caller that knows where the user is.
    pub(crate) fn or_at(&self, here: &Place, keepwell: &Keepwell) -> Result<Option<ProjectId>> {
        if self.project.is_some() || self.all_projects {
            return self.named(keepwell);
        }
        Ok(here.in_repository.then(|| here.project.clone()))
    }
}

#[derive(clap::Args)]
pub(crate) struct SessionArgs {
    /// Only sessions of this editor; may be repeated
    #[arg(long, short, value_name = "ID", value_delimiter = ',')]
    editor: Vec<String>,
    /// Only sessions on this git branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Only from this time on: 2026-03-01, yesterday, 2w
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only up to this time; a day is included whole
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
}

impl SessionArgs {
    pub(crate) fn filter(
        &self,
        keepwell: &Keepwell,
        project: Option<ProjectId>,
    ) -> Result<SessionFilter> {
        self.filter_in(&keepwell.zone(), project)
    }

    /// The filter, with days beginning as they do in `zone`.
    pub(crate) fn filter_in(
        &self,
        zone: &TimeZone,
        project: Option<ProjectId>,
    ) -> Result<SessionFilter> {
        let period = |text: &Option<String>| {
            text.as_deref().map(|text| Period::parse(text, zone, Time::now())).transpose()
        };
        Ok(SessionFilter {
            project,
            editors: self.editor.iter().map(|id| id.trim().to_lowercase()).collect(),
            branch: self.branch.clone(),
            since: period(&self.since)?.map(|period| period.start),
            until: period(&self.until)?.map(|period| period.end),
            ..SessionFilter::default()
        })
    }
}

#[derive(clap::Args)]
pub(crate) struct PageArgs {
    /// The most to list
    #[arg(long, short = 'n', value_name = "N", default_value_t = 30)]
    limit: usize,
    /// How many to pass over first
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    /// Every page
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl PageArgs {
    pub(crate) fn paging(&self) -> Paging {
        Paging { offset: self.offset, limit: if self.all { usize::MAX } else { self.limit } }
    }
}

#[derive(clap::Args)]
pub(crate) struct EndpointArgs {
    /// The model, by the provider's name for it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The provider's address, if not its usual one
    #[arg(long)]
    url: Option<String>,
    /// The environment variable that holds the key, which is itself never saved
    #[arg(long, value_name = "NAME")]
    key_variable: Option<String>,
}

impl From<EndpointArgs> for keepwell_core::Endpoint {
    fn from(EndpointArgs { model, url, key_variable }: EndpointArgs) -> Self {
        Self { url, model, key_variable }
    }
}
