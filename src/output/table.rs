//! Columns that line up.

use std::io::{self, Write};

use super::{BOLD, Styled, width};

/// Rows of cells, each of one line, which may be [`Styled`] and must at least be safe.
#[derive(Default)]
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
    right: Vec<usize>,
}

impl Table {
    /// A table under these headings.
    pub(crate) fn headed(headings: &[&str]) -> Self {
        let headings = headings.iter().map(|heading| heading.styled(BOLD)).collect();
        Self { rows: vec![headings], right: Vec::new() }
    }

    /// This table, with these columns set to the right, as numbers are.
    pub(crate) fn numbers(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { right: columns.into_iter().collect(), ..self }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut widths = Vec::new();
        for row in &self.rows {
            widths.resize(widths.len().max(row.len()), 0);
            for (widest, cell) in widths.iter_mut().zip(row) {
                *widest = width(cell).max(*widest);
            }
        }
        for row in &self.rows {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let gap = " ".repeat(widths[column] - width(cell));
                let parts = if self.right.contains(&column) { [&gap, cell] } else { [cell, &gap] };
                line.extend([parts[0], parts[1], "  "]);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
