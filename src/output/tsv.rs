//! Lists as lines for `fzf` and `cut`.

use std::io::{self, Write};

use keepwell_core::model::text::one_line;

use super::Styled;

/// How a list is printed.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ListFormat {
    /// For reading
    Text,
    /// A line for each result, its id first, with tabs between the fields and no heading
    Tsv,
}

/// Writes one line. Tabs and line breaks within a field become spaces.
pub(crate) fn row(out: &mut dyn Write, fields: &[&str]) -> io::Result<()> {
    let fields = fields.iter().map(|field| one_line(&field.safe(), usize::MAX));
    writeln!(out, "{}", Vec::from_iter(fields).join("\t"))
}
