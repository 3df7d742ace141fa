//! A page of a session, and the addresses of the pages near it.

use keepwell_core::model::named_enum;
use keepwell_core::model::path::relative_to;
use keepwell_core::{Outline, Transcript, TranscriptQuery};

use crate::pages::link::Link;
use crate::pages::visit::Visit;

/// The id of the place where a find has led.
pub(super) const FOUND: &str = "found";

named_enum! {
    /// Which turns are shown, unless all are.
    pub(super) enum Only as "kind of turns" {
        Dialogue = "dialogue",
    }
}

pub(super) struct View<'a> {
    pub(super) visit: &'a Visit<'a>,
    pub(super) page: &'a Transcript,
    pub(super) outline: &'a Outline,
    pub(super) query: TranscriptQuery<'a>,
}

impl View<'_> {
    /// The epoch that is being read, unless it is the newest.
    pub(super) fn older(&self) -> Option<u32> {
        Some(self.page.epoch).filter(|&epoch| epoch < self.page.session.epoch)
    }

    pub(super) fn newest(&self) -> Link {
        Link::session(&self.page.session.id)
    }

    /// The session, in this epoch and with these words and this filter.
    pub(super) fn link(&self) -> Link {
        let keep = |link: Link, name| link.with_any(name, self.visit.text(name));
        ["only", "q"].into_iter().fold(self.newest().with_any("epoch", self.older()), keep)
    }

    pub(super) fn cite(&self, turn: u32) -> Link {
        self.link().with("turn", turn).at(turn)
    }

    /// This page again.
    pub(super) fn same_place(&self) -> Link {
        match self.page.cited {
            Some(turn) => self.cite(turn),
            None => self.link().with("from", self.page.span.start),
        }
    }

    pub(super) fn download(&self) -> Link {
        self.newest().with_any("epoch", self.older()).join("download")
    }

    /// A path, without the session's folder.
    pub(super) fn short<'p>(&self, path: &'p str) -> &'p str {
        relative_to(self.page.session.cwd.as_deref().unwrap_or_default(), path)
    }
}
