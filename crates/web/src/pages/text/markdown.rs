//! Markdown that can format text and link to the web, and do nothing else.

use keepwell_core::printable;
use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use url::Url;

use super::highlighted;

/// HTML in the text is shown as written, and an image becomes a link, so that nothing is loaded.
pub(in crate::pages) fn markdown(text: &str) -> Markup {
    let text = printable(text);
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut events = Parser::new_ext(&text, options).peekable();
    let mut closers = Vec::new();
    let safe = std::iter::from_fn(|| {
        Some(match events.next()? {
            Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
            Event::Start(Tag::HtmlBlock) => ours(block("html", &mut events)),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => ours(block("", &mut events)),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                ours(block(&language, &mut events))
            }
            Event::Start(Tag::Link { dest_url, .. }) => anchor(&dest_url, "link", &mut closers),
            Event::Start(Tag::Image { dest_url, .. }) => anchor(&dest_url, "image", &mut closers),
            Event::End(TagEnd::Link | TagEnd::Image) => {
                Event::InlineHtml(closers.pop().unwrap_or_default().into())
            }
            // The outline of the page is its own.
            Event::Start(Tag::Heading { .. }) => Event::Html(r#"<p class="heading">"#.into()),
            Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Paragraph),
            // It may scroll. Its alignment would be a style attribute, which the content policy refuses.
            Event::Start(Tag::Table(_)) => Event::Html(r#"<table tabindex="0">"#.into()),
            Event::Start(Tag::TableCell)
                if events.next_if_eq(&Event::End(TagEnd::TableCell)).is_some() =>
            {
                Event::Html("<td></td>".into())
            }
            Event::TaskListMarker(done) => Event::Text(if done { "☑ " } else { "☐ " }.into()),
            Event::SoftBreak => Event::HardBreak,
            other => other,
        })
    });
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, safe);
    html! { div.prose { (PreEscaped(rendered)) } }
}

fn ours(markup: Markup) -> Event<'static> {
    Event::Html(markup.into_string().into())
}

/// The rest of a block of code, up to and with its end.
fn block<'a>(language: &str, events: impl Iterator<Item = Event<'a>>) -> Markup {
    let lines = events.map_while(|event| match event {
        Event::Text(line) | Event::Html(line) => Some(line.into_string()),
        _ => None,
    });
    highlighted(&lines.collect::<String>(), language)
}

/// Opens a link if it leads to the web, and else plain text. Its closing tag goes on `closers`.
fn anchor(target: &str, class: &str, closers: &mut Vec<&'static str>) -> Event<'static> {
    let on_web = Url::parse(target).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    let target = html! { (target) }.into_string();
    let (opener, closer) = if on_web {
        (format!(r#"<a class="{class}" href="{target}" rel="noreferrer">"#), "</a>")
    } else {
        (format!(r#"<span class="{class}" title="{target}">"#), "</span>")
    };
    closers.push(closer);
    Event::InlineHtml(opener.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use regex::Regex;

    use super::*;

    #[test]
    fn only_the_web_is_linked_and_no_image_is_loaded() {
        let text = "[a](javascript:alert(1)) [b](/sign-out) ![c](https://example.com/c.png) <b>";
        assert_eq!(
            markdown(text).into_string(),
            "<div class=\"prose\"><p><span class=\"link\" title=\"javascript:alert(1)\">a</span> \
             <span class=\"link\" title=\"/sign-out\">b</span> <a class=\"image\" \
             href=\"https://example.com/c.png\" rel=\"noreferrer\">c</a> &lt;b&gt;</p>\n</div>"
        );
    }

    const PIECES: &[&str] = &[
        "<script>",
        "</div>",
        "<img src=x onerror=y>",
        "<!--",
        "[",
        "![",
        "](",
        ")",
        "]: ",
        "\"",
        "javascript:x",
        "https://e.com/",
        "<",
        ">",
        "\n",
        "\n\n",
        "```",
        "    ",
        "# ",
        "- [x] ",
        "|a|\n|:-:|\n",
        "`",
        "*",
        "&#106;",
        " onclick=x ",
        "1. ",
    ];

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_gives_only_harmless_tags(
            texts in prop::collection::vec(prop::collection::vec(prop::sample::select(PIECES), 0..16), 8),
        ) {
            static HARMLESS: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| Regex::new(concat!(
                r#"</?(?:a|blockquote|br|code|div|em|hr|li|ol|p|pre|span|strong|t(?:able|body|head|[dhr])|ul)"#,
                r#"(?: (?:(?:class|title|rel|start|tabindex)="[^"<]*"|href="https://[^"<]*"))* ?/?>"#,
            )).unwrap());
            for text in texts {
                let page = markdown(&text.concat()).into_string();
                prop_assert!(!HARMLESS.replace_all(&page, "").contains('<'), "{page}");
                prop_assert_eq!(page.matches("<div").count(), page.matches("</div").count());
            }
        }
    }
}
