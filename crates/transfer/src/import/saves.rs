//! Importing the earlier saves of a thread, each of which holds only what the next one lacks.
//!
//! They are archived in order, each after the turns that it shared, so that every turn gets the
//! number and the epoch that it had.

use keepwell_editors::EarlierSave;
use keepwell_model::Message;

use super::Import;
use super::sessions::Beginning;
use crate::Result;
use crate::format::Source;

/// A source of an export, with its text.
pub(super) type Exported = (Source, Vec<String>);

impl Import<'_> {
    /// Archives a source after the earlier saves that lead up to it, or has it wait among those.
    pub(super) fn exported_source(
        &mut self,
        new: Exported,
        waiting: &mut Vec<Exported>,
    ) -> Result<()> {
        let (source, parts) = &new;
        if source.format == EarlierSave::FORMAT && !source.aside {
            waiting.push(new);
            return Ok(());
        }
        let leads_to_it = |(it, _): &mut Exported| {
            !source.aside && (&it.session, &it.strand) == (&source.session, &source.strand)
        };
        let saves: Vec<_> = waiting.extract_if(.., leads_to_it).collect();
        if !saves.is_empty() {
            let beginnings = beginnings(&saves, source.read(parts).messages);
            for (save, beginning) in saves.into_iter().zip(beginnings) {
                self.filed_source(save, Some(beginning))?;
            }
        }
        self.filed_source(new, None)
    }

    /// Archives the earlier saves whose thread never came. Their words can still be found.
    pub(super) fn stray_saves(&mut self, saves: Vec<Exported>) -> Result<()> {
        saves.into_iter().try_for_each(|save| self.filed_source(save, None))
    }

    fn filed_source(
        &mut self,
        (source, parts): Exported,
        beginning: Option<Beginning>,
    ) -> Result<()> {
        let placed = match &source.project {
            Some(project) => self.project(project)?,
            None => self.filed(Default::default())?,
        };
        self.source(source, placed, &parts, beginning)
    }
}

/// Goes back from the last save's `turns` through each save before it.
fn beginnings(saves: &[Exported], mut turns: Vec<Message>) -> Vec<Beginning> {
    let parse = |(_, parts): &Exported| EarlierSave::parse(&parts.concat()).unwrap_or_default();
    let (mut saves, mut beginnings) = (Vec::from_iter(saves.iter().map(parse)), Vec::new());
    while let Some(save) = saves.pop() {
        turns.truncate(save.shared);
        let known = saves.last().map_or(0, |before| before.shared).min(turns.len());
        beginnings.push(Beginning { known, turns: turns[known..].to_vec() });
        turns.extend(save.messages);
    }
    beginnings.reverse();
    beginnings
}
