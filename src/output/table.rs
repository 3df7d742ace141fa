//! Columns that line up.

use std::io::{self, Write};

use super::{BOLD, Styled, width};

/// In less room than this, a title says too little.
const MIN_LAST_WIDTH: usize = 30;

/// Rows of cells, each of one line, which may be [`Styled`] and must at least be safe.
#[derive(Default)]
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
    right: Vec<usize>,
    /// The width of the terminal, if the last column is to be kept within it.
    screen: Option<usize>,
}

impl Table {
    /// A table under these headings.
    pub(crate) fn headed(headings: &[&str]) -> Self {
        let headings = headings.iter().map(|heading| heading.styled(BOLD)).collect();
        Self { rows: vec![headings], ..Self::default() }
    }

    /// This table, with these columns set to the right, as numbers are.
    pub(crate) fn numbers(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { right: columns.into_iter().collect(), ..self }
    }

    /// This table, with its last column cut to a terminal's width, or below the others if it must.
    pub(crate) fn fitted(self) -> Self {
        let size = console::Term::stdout().size_checked();
        Self { screen: size.map(|(_, columns)| columns.into()), ..self }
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
                if let Some(screen) = self.screen.filter(|_| column + 1 == row.len()) {
                    if width(&line) + MIN_LAST_WIDTH > screen {
                        writeln!(out, "{}", line.trim_end())?;
                        line = "    ".into();
                    }
                    line += &console::truncate_str(cell, screen.saturating_sub(width(&line)), "…");
                    continue;
                }
                let gap = " ".repeat(widths[column] - width(cell));
                let parts = if self.right.contains(&column) { [&gap, cell] } else { [cell, &gap] };
                line.extend([parts[0], parts[1], "  "]);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
