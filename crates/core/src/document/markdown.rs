//! A document as Markdown.

use std::fmt;

use keepwell_workspace::printable;

use super::Document;

impl Document<'_> {
    /// The document as CommonMark, with each section's text in a code fence.
    pub fn markdown(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            self.write_markdown(f)?;
            self.appendices.iter().try_for_each(|appendix| {
                writeln!(f)?;
                appendix.write_markdown(f)
            })
        })
    }

    fn write_markdown(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# {}\n", inline(self.title))?;
        for (name, value) in &self.facts {
            writeln!(f, "- {name}: {}", inline(value))?;
        }
        for section in &self.sections {
            let number = section.turn.map(|turn| format!("{turn}. ")).unwrap_or_default();
            // Taking controls out can join two runs of backticks, so it comes first.
            let text = printable(section.text);
            let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest.max(2) + 1);
            writeln!(f, "\n## {number}{}\n", inline(&section.heading))?;
            writeln!(f, "{fence}text\n{}\n{fence}", text.trim_end())?;
        }
        Ok(())
    }
}

/// Text on one line, in which nothing is markup.
fn inline(text: &str) -> String {
    let mut line = String::new();
    for c in printable(text).chars() {
        if r"\`*_[]<>&#~$|".contains(c) {
            line.push('\\');
        }
        line.push(if c.is_whitespace() { ' ' } else { c });
    }
    line
}
