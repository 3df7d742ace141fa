//! Which of the edits that had a line's text wrote it. The edits are replayed in their order.

use std::collections::BTreeMap;
use std::ops::Range;

use keepwell_store::SessionNum;
use memchr::memmem;

use super::edits::{Edit, Old};
use super::text::{DISTINCTIVE, Match, Text, weight};

/// Past how many new lines a line's neighbours in its edit are looked for.
const MAX_DRIFT: usize = 50;

/// Some lines that are new in one version of a file.
pub(super) struct NewLines<'a> {
    pub(super) text: &'a Text,
    /// The version before.
    pub(super) previous: &'a Text,
    /// The lines, in order.
    pub(super) lines: &'a [usize],
}

/// What an edit did with a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    /// It put the line there.
    Added,
    /// It wrote the line, and does not say whether the file had it already.
    Wrote,
    /// It repeated a line that was there.
    Kept,
    /// It took the line out.
    Removed,
    /// It wrote the whole file without the line.
    Omitted,
}

impl NewLines<'_> {
    /// The lines that `new` has, with text of at least this `weight` around them.
    pub(super) fn found_in(&self, new: &Text, weight: usize) -> BTreeMap<usize, Match> {
        let mut found = self.text.find_in(new, self.lines);
        let is_whole_file = |run: &Range<usize>| {
            weight <= DISTINCTIVE && run.len() == self.text.bytes().len().max(new.bytes().len())
        };
        // What the version before had as well is a copy, which anyone may have made.
        let mut copies = BTreeMap::new();
        found.retain(|_, Match { run, weight: has, .. }| {
            let is_copy = || self.previous.contains(&self.text.bytes()[run.clone()]);
            (*has >= weight || is_whole_file(run))
                && !*copies.entry((run.start, run.end)).or_insert_with(is_copy)
        });
        // So is a line whose text fits better at another place of the file.
        let places = new.find_in(self.text, &lines_of(&found));
        found.retain(|_, it| {
            it.lines
                .clone()
                .any(|line| places.get(&line).is_none_or(|best| best.weight <= it.weight))
        });
        found
    }

    /// What an edit of this file did with the lines.
    ///
    /// `found` is where it has them, `old` what it replaced or else what its session had seen of the
    /// file, and `was_there` says whether the file is known to have had some text before the edit.
    pub(super) fn effects(
        &self,
        edit: &Edit,
        found: &BTreeMap<usize, Match>,
        old: &Text,
        was_there: impl Fn(&[u8]) -> bool,
    ) -> BTreeMap<usize, Effect> {
        let mut effects = BTreeMap::new();
        let wrote = match edit.old {
            Old::Text(_) => {
                let (had, changed) = (self.text.find_in(old, self.lines), old.differing(&edit.new));
                let is_gone = |it: &Match| {
                    let stays = |line| {
                        old.find_in(&edit.new, &[line])
                            .into_values()
                            .any(|it| it.weight >= DISTINCTIVE)
                    };
                    it.weight >= DISTINCTIVE
                        && changed.contains(&it.lines.start)
                        && !stays(it.lines.start)
                };
                let removed = had.iter().filter(|(_, it)| is_gone(it));
                effects.extend(removed.map(|(&line, _)| (line, Effect::Removed)));
                effects
                    .extend(self.replaced(&edit.new, old, was_there).map(|it| (it, Effect::Added)));
                Effect::Added
            }
            Old::File => {
                let omitted =
                    self.lines.iter().filter(|&&it| !edit.new.contains(self.text.line(it)));
                effects.extend(omitted.map(|&line| (line, Effect::Omitted)));
                Effect::Wrote
            }
            Old::Sought(_) | Old::Unknown => Effect::Wrote,
        };
        let mut kept = edit.new.kept_from(old, &lines_of(found));
        if let Old::Sought(sought) = &edit.old {
            kept.extend(edit.new.find_in(sought, &lines_of(found)));
        }
        for (&line, it) in found {
            let is_kept = |line| kept.contains_key(&line) || edit.new.line(line).is_empty();
            if it.lines.clone().all(is_kept) {
                effects.insert(line, Effect::Kept);
            } else if !self.is_astray(line, it, edit) {
                effects.insert(line, wrote);
            }
        }
        effects
    }

    /// Whether a line stands alone, away from the place that an edit gave it. Lines that are new as
    /// well may have come between, but none that the file had.
    fn is_astray(&self, line: usize, found: &Match, edit: &Edit) -> bool {
        let (new, Old::Text(old)) = (&edit.new, &edit.old) else { return false };
        let has_words = |text: &&[u8]| weight(text) > 0;
        let is_alone =
            found.weight <= found.lines.clone().map(|it| weight(new.line(it))).sum::<usize>();
        let mut context = old.lines().filter(has_words).filter(|it| new.contains(it));
        // Where the context has been rewritten, it no longer tells the place.
        if !is_alone || !context.any(|it| self.text.contains(it)) {
            return false;
        }
        let others = (0..new.line_count()).filter(|it| !found.lines.contains(it));
        let others: Vec<_> = others.map(|it| new.line(it)).filter(has_words).collect();
        let is_neighbour = |text: &[u8]| {
            others.iter().any(|it| memmem::find(text, it).or(memmem::find(it, text)).is_some())
        };
        let leads_to_neighbour = |lines: &mut dyn Iterator<Item = usize>| {
            let mut lines = lines.take(MAX_DRIFT).map(|it| self.text.line(it)).filter(has_words);
            let stop =
                lines.find(|&it| is_neighbour(it) || self.previous.lines().any(|was| was == it));
            stop.is_some_and(is_neighbour)
        };
        !leads_to_neighbour(&mut (0..line).rev())
            && !leads_to_neighbour(&mut (line + 1..self.text.line_count()))
    }

    /// The lines that came about as `new` replaced `old`, even if those are short or parts of a
    /// line. Undoing the replacement must give lines that were there.
    fn replaced(
        &self,
        new: &Text,
        old: &Text,
        was_there: impl Fn(&[u8]) -> bool,
    ) -> impl Iterator<Item = usize> {
        let mut changed = Vec::new();
        for (lines, before) in self.text.undo(new, old, self.lines) {
            let is_new = |text: &[u8]| !text.is_empty() && before.lines().all(|line| line != text);
            let asked = lines.filter(|line| self.lines.binary_search(line).is_ok());
            let asked: Vec<_> = asked.filter(|&line| is_new(self.text.line(line))).collect();
            let is_gone = |line: &[u8]| self.text.lines().all(|now| now != line);
            if !asked.is_empty() && before.lines().any(is_gone) && before.lines().all(&was_there) {
                changed.extend(asked);
            }
        }
        changed.into_iter()
    }
}

/// The other text's lines that some matches name, in order.
fn lines_of(found: &BTreeMap<usize, Match>) -> Vec<usize> {
    let mut lines: Vec<_> = found.values().flat_map(|it| it.lines.clone()).collect();
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// The edit that a line is credited to so far. An edit is its place in the order, and its session.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Claim {
    writer: Option<(usize, SessionNum)>,
    /// The writer before, who has it back if the line turns out to have been moved.
    displaced: Option<(usize, SessionNum)>,
    /// The session that took the line out, and who had it then.
    removal: Option<(SessionNum, Option<(usize, SessionNum)>)>,
    /// Whether the file has the line, by whoever's hand.
    is_there: bool,
}

impl Claim {
    pub(super) fn writer(&self) -> Option<usize> {
        self.writer.map(|(edit, _)| edit)
    }

    /// Forgets that the file had the line, so that the next edit to write it is its writer.
    pub(super) fn lapse(&mut self) {
        self.is_there = false;
    }

    /// Takes the next edit into account.
    pub(super) fn replay(&mut self, edit: usize, session: SessionNum, effect: Effect) {
        match (effect, self.removal) {
            // Taken out and put in by one session, in either order, a line was only moved.
            (Effect::Added | Effect::Wrote, Some((remover, writer))) if remover == session => {
                *self = Self { writer, removal: None, is_there: true, ..*self };
            }
            (Effect::Removed, _) => {
                self.removal = Some((session, self.writer));
                self.is_there = self.writer.is_some_and(|(_, writer)| writer == session);
                if self.is_there {
                    self.writer = self.displaced.take();
                }
            }
            (Effect::Wrote, _) if self.is_there => {}
            (Effect::Added | Effect::Wrote, _) => {
                let (writer, displaced) = (Some((edit, session)), self.writer);
                *self = Self { writer, displaced, removal: None, is_there: true };
            }
            (Effect::Kept, _) => self.is_there = true,
            (Effect::Omitted, _) => self.lapse(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    #[test]
    fn a_line_stays_with_whoever_first_put_it_where_it_lasted() {
        let cases: [(&[(u64, Effect)], _); 8] = [
            (&[(1, Wrote), (2, Wrote)], Some(0)),
            (&[(1, Wrote), (2, Omitted), (3, Wrote)], Some(2)),
            (&[(1, Added), (2, Removed), (3, Added)], Some(2)),
            (&[(1, Added), (2, Removed), (2, Added)], Some(0)),
            (&[(1, Added), (2, Added), (2, Removed)], Some(0)),
            (&[(1, Added), (1, Removed), (1, Added)], Some(0)),
            (&[(1, Removed), (1, Added)], None),
            (&[(1, Kept), (2, Wrote)], None),
        ];
        for (edits, writer) in cases {
            let mut claim = Claim::default();
            for (edit, &(session, effect)) in edits.iter().enumerate() {
                claim.replay(edit, SessionNum(session), effect);
            }
            assert_eq!(claim.writer(), writer, "{edits:?}");
        }
    }
}
