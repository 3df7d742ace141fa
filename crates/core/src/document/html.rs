//! A document as one HTML page, which runs no script and loads nothing.

use std::fmt;

use keepwell_model::Role;
use keepwell_model::text::one_line;
use keepwell_workspace::printable;

use super::{Document, Section};

/// How much of a folded section shows beside its heading, in bytes.
const GLIMPSE_BYTES: usize = 120;

const HEAD: &str = concat!(
    r#"<!doctype html>
<html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
"#,
    include_str!("page.css"),
    "</style>"
);

impl Document<'_> {
    /// The document as a page, with everything but the conversation itself folded.
    pub fn html(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            writeln!(f, "{HEAD}\n<title>{}</title>", escaped(self.title))?;
            self.write_html(f, "")?;
            for (number, appendix) in (1..).zip(&self.appendices) {
                appendix.write_html(f, &format!("{number}."))?;
            }
            writeln!(f, "</html>")
        })
    }

    /// The ids of its turns begin with `prefix`.
    fn write_html(&self, f: &mut fmt::Formatter<'_>, prefix: &str) -> fmt::Result {
        writeln!(f, "<h1>{}</h1>\n<dl>", escaped(self.title))?;
        for (name, value) in &self.facts {
            writeln!(f, "<dt>{name}</dt><dd>{}</dd>", escaped(value))?;
        }
        writeln!(f, "</dl>")?;
        self.sections.iter().try_for_each(|section| write_section(f, section, prefix))
    }
}

fn write_section(f: &mut fmt::Formatter<'_>, section: &Section<'_>, prefix: &str) -> fmt::Result {
    let Section { turn, role, heading, text } = section;
    let spoken = matches!(role, Role::User | Role::Assistant | Role::Summary);
    write!(f, r#"<details class="{role}"{}><summary>"#, if spoken { " open" } else { "" })?;
    if let Some(turn) = turn {
        write!(f, r##"<a id="{prefix}{turn}" href="#{prefix}{turn}">#{turn}</a> "##)?;
    }
    let glimpse = one_line(text, GLIMPSE_BYTES);
    writeln!(f, "{} <span>{}</span></summary>", escaped(heading), escaped(&glimpse))?;
    writeln!(f, "<pre>\n{}</pre></details>", escaped(text.trim_end()))
}

fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
