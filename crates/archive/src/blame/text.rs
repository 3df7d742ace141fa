//! Comparing text regardless of how a formatter has laid it out.
//!
//! A [`Text`] is one stream of bytes without spacing, commas and semicolons, and with one kind of
//! quote. Two texts share a line if it lies in an equal stretch that begins and ends at line ends
//! of both. So lines may be split or joined, but one with a word more or less is another line.

use std::collections::BTreeMap;
use std::ops::Range;

use memchr::memmem;

/// With fewer letters and digits than this, equal text may be a coincidence.
pub(super) const DISTINCTIVE: usize = 20;

/// At how many places in a text one line is tried.
const MAX_PLACES: usize = 256;

/// Lines, without their layout.
#[derive(Debug, Clone)]
pub(super) struct Text {
    bytes: Vec<u8>,
    /// Where each line begins, and then where the last one ends.
    starts: Vec<usize>,
}

/// Where a line of one text stands in another.
#[derive(Debug, Clone)]
pub(super) struct Match {
    /// The other text's lines that it is made of, or is part of.
    pub(super) lines: Range<usize>,
    /// In its own text, the fewest bytes around it that are whole lines in both.
    block: Range<usize>,
    /// In its own text, all the bytes around it that both have.
    pub(super) run: Range<usize>,
    /// How many letters and digits those hold.
    pub(super) weight: usize,
}

/// An equal stretch of two texts.
struct Run {
    /// The offsets, here and there, at which a line begins or ends in both.
    joints: Vec<(usize, usize)>,
    weight: usize,
}

/// How many letters and digits there are.
pub(super) fn weight(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()).count()
}

/// A line as a tool showed it, without the number before it.
pub(super) fn unnumbered(line: &str) -> &str {
    let bare = line.trim_start();
    let rest = bare.trim_start_matches(|c: char| c.is_ascii_digit());
    let text = rest.trim_start_matches(' ').strip_prefix(['\t', '→', '|', ':', '.']);
    text.filter(|_| rest.len() < bare.len()).unwrap_or(line)
}

impl Text {
    pub(super) fn new(text: &str) -> Self {
        Self::of_lines(text.trim_start_matches('\u{feff}').lines().map(str::as_bytes))
    }

    pub(super) fn of_lines<'a>(lines: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for line in lines {
            bytes.extend(line.iter().filter_map(|&byte| match byte {
                b' ' | b'\t' | b'\r' | b',' | b';' => None,
                b'\'' => Some(b'"'),
                _ => Some(byte),
            }));
            starts.push(bytes.len());
        }
        Self { bytes, starts }
    }

    /// How many lines it has.
    pub(super) fn line_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The bytes of a line, counted from 0. One that it does not have is blank.
    pub(super) fn line(&self, line: usize) -> &[u8] {
        self.starts.get(line..line + 2).map_or(&[], |ends| &self.bytes[ends[0]..ends[1]])
    }

    pub(super) fn lines(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        self.starts.windows(2).map(|ends| &self.bytes[ends[0]..ends[1]])
    }

    pub(super) fn contains(&self, bytes: &[u8]) -> bool {
        memmem::find(&self.bytes, bytes).is_some()
    }

    /// Where `other` has each of these lines, which are in order, with the most text around it.
    pub(super) fn find_in(&self, other: &Self, lines: &[usize]) -> BTreeMap<usize, Match> {
        let mut found = BTreeMap::<usize, Match>::new();
        for &line in lines {
            if found.get(&line).is_some_and(|it| it.weight >= DISTINCTIVE) {
                continue;
            }
            let heaviest = self.runs(line, other).max_by_key(|run| run.weight);
            let Some(Run { joints, weight }) = heaviest else { continue };
            let run = joints[0].0..joints[joints.len() - 1].0;
            let covered = self.lines_at(run.clone());
            let first = lines.partition_point(|&line| line < covered.start);
            for &line in lines[first..].iter().take_while(|line| covered.contains(line)) {
                let (start, end) = (self.starts[line], self.starts[line + 1]);
                if start < end && found.get(&line).is_none_or(|it| it.weight < weight) {
                    let after = joints.partition_point(|joint| joint.0 <= start);
                    let (from, to) = (joints[after - 1], joints[after]);
                    let lines = other.lines_at(from.1 + (start - from.0)..from.1 + (end - from.0));
                    let block = from.0..to.0;
                    found.insert(line, Match { lines, block, run: run.clone(), weight });
                }
            }
        }
        found
    }

    /// Those of the lines that are not new since an earlier version, even if they stand elsewhere or
    /// are laid out anew. Where a line has become more frequent, its neighbours tell the old one.
    pub(super) fn kept_from(&self, earlier: &Self, lines: &[usize]) -> BTreeMap<usize, Match> {
        let mut found = self.find_in(earlier, lines);
        found.retain(|_, it| {
            let block = &self.bytes[it.block.clone()];
            let with_neighbours = weight(block) + DISTINCTIVE;
            let is_as_frequent = || {
                let count = memmem::find_iter(&self.bytes, block).count();
                memmem::find_iter(&earlier.bytes, block).take(count).count() == count
            };
            let is_only_heir = || {
                let heirs = earlier.runs(it.lines.start, self);
                heirs.filter(|run| run.weight >= with_neighbours).count() <= 1
            };
            is_as_frequent() || it.weight >= with_neighbours && is_only_heir()
        });
        found
    }

    /// Its lines between those that `other` begins and ends with too.
    pub(super) fn differing(&self, other: &Self) -> Range<usize> {
        let is_equal = |(ours, theirs): &(&[u8], &[u8])| ours == theirs;
        let head = self.lines().zip(other.lines()).take_while(is_equal).count();
        let tails = self.lines().skip(head).rev().zip(other.lines().skip(head).rev());
        head..self.line_count() - tails.take_while(is_equal).count()
    }

    /// Where `new` stands, `near` some lines and perhaps inside one: the lines that hold it, and what
    /// they were if it replaced `old`.
    pub(super) fn undo(&self, new: &Self, old: &Self, near: &[usize]) -> Vec<(Range<usize>, Self)> {
        let (Some(&first), Some(&last), false) =
            (near.first(), near.last(), new.bytes.is_empty() || old.bytes.is_empty())
        else {
            return Vec::new();
        };
        let from = self.starts[first].saturating_sub(new.bytes.len());
        let to = self.bytes.len().min(self.starts[last + 1] + new.bytes.len());
        let undone = |at: usize| {
            let (start, end) = (from + at, from + at + new.bytes.len());
            let lines = self.lines_at(start..end);
            let (head, tail) = (self.starts[lines.start]..start, end..self.starts[lines.end]);
            let bytes = [&self.bytes[head.clone()], &old.bytes, &self.bytes[tail]].concat();
            let inner = old.starts.iter().filter(|&&at| 0 < at && at < old.bytes.len());
            let inner = inner.map(|at| head.len() + at);
            let starts = [0].into_iter().chain(inner).chain([bytes.len()]).collect();
            (lines, Self { bytes, starts })
        };
        memmem::find_iter(&self.bytes[from..to], &new.bytes).take(MAX_PLACES).map(undone).collect()
    }

    /// The lines that hold some bytes.
    fn lines_at(&self, bytes: Range<usize>) -> Range<usize> {
        let after_first = self.starts.partition_point(|&start| start <= bytes.start);
        after_first - 1..self.starts.partition_point(|&start| start < bytes.end)
    }

    /// The equal stretch around each place at which `other` has a line.
    fn runs<'a>(&'a self, line: usize, other: &'a Self) -> impl Iterator<Item = Run> + 'a {
        let needle = self.line(line);
        let run_at = move |place: usize| {
            let (start, end) = (self.starts[line], self.starts[line + 1]);
            let (ours, theirs) = (self.bytes.split_at(start), other.bytes.split_at(place));
            let is_equal = |(a, b): &(&u8, &u8)| a == b;
            let back = ours.0.iter().rev().zip(theirs.0.iter().rev()).take_while(is_equal).count();
            let on = ours.1.iter().zip(theirs.1).take_while(is_equal).count();
            let first = self.starts.partition_point(|&at| at < start - back);
            let ends = self.starts[first..].iter().take_while(|&&at| at <= start + on);
            let joints = ends.map(|&at| (at, at + place - start));
            let joints = joints.filter(|joint| other.starts.binary_search(&joint.1).is_ok());
            let joints: Vec<_> = joints.collect();
            let (from, to) = (joints.first()?.0, joints.last()?.0);
            (from <= start && end <= to)
                .then(|| Run { joints, weight: weight(&self.bytes[from..to]) })
        };
        let most = if needle.is_empty() { 0 } else { MAX_PLACES };
        memmem::find_iter(&other.bytes, needle).take(most).filter_map(run_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shared(text: &str, other: &str) -> Vec<(usize, Range<usize>)> {
        let text = Text::new(text);
        let found = text.find_in(&Text::new(other), &Vec::from_iter(0..text.line_count()));
        found.into_iter().map(|(line, it)| (line, it.lines)).collect()
    }

    #[test]
    fn lines_may_be_split_joined_and_quoted_anew() {
        let (joined, split) = ("\npay(card, 'eur');", "\u{feff}pay(\r\n\tcard,\r\n\t\"eur\",\r\n)");
        assert_eq!(shared(joined, split), [(1, 0..4)]);
        assert_eq!(shared(split, joined), [(0, 1..2), (1, 1..2), (2, 1..2), (3, 1..2)]);
    }

    #[test]
    fn a_line_with_more_or_less_is_another() {
        assert_eq!(shared("if ready", "if ready and paid"), []);
        assert_eq!(shared("if ready and paid", "if ready"), []);
        assert_eq!(shared("a <= b", "a < b"), []);
    }

    #[test]
    fn a_common_line_moves_with_its_neighbour() {
        let before = Text::new("total = price * quantity + shipping\nreturn total");
        let after = Text::new("return total\ntotal = price * quantity + shipping\nreturn total");
        assert_eq!(Vec::from_iter(after.kept_from(&before, &[0, 1, 2]).into_keys()), [1, 2]);
    }

    #[test]
    fn a_second_copy_is_new() {
        let (before, after) = (Text::new("a()\nb()"), Text::new("b()\na()\na()"));
        assert_eq!(Vec::from_iter(after.kept_from(&before, &[0, 1, 2]).into_keys()), [0]);
    }
}
