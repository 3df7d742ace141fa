//! Colouring code by what most languages share: comments, strings, numbers and keywords.
//!
//! Transcripts are full of fragments, which a language's own grammar would misread from the first
//! line, and loading grammars would take longer than a page may.

use std::sync::LazyLock;

use keepwell_core::printable;
use maud::{Markup, html};
use regex::Regex;

const KEYWORDS: &str = "and|as|async|await|break|case|catch|class|const|continue|def|default|do|\
    done|elif|else|enum|esac|except|export|extends|false|False|fi|finally|fn|for|from|func|\
    function|if|impl|import|in|interface|let|loop|match|mod|mut|new|nil|None|not|null|or|package|\
    private|pub|public|raise|return|self|static|struct|switch|then|this|throw|trait|true|True|try|\
    type|use|var|void|while|with|yield|ALTER|AND|AS|BY|CREATE|DELETE|FROM|GROUP|INDEX|INSERT|INTO|\
    JOIN|LIMIT|NOT|NULL|ON|OR|ORDER|SELECT|SET|TABLE|UPDATE|VALUES|WHERE";

/// The class of each group of a [`lexer`].
const CLASSES: [&str; 4] = ["comment", "string", "keyword", "number"];

static SLASHES: LazyLock<Regex> =
    LazyLock::new(|| lexer(r"(?:^|\s)//.*|/\*(?s:.*?)\*/", ANY_QUOTE));
static HASHES: LazyLock<Regex> = LazyLock::new(|| lexer(r"(?:^|\s)#.*", ANY_QUOTE));
static DASHES: LazyLock<Regex> = LazyLock::new(|| lexer("--.*", ANY_QUOTE));
/// A lifetime opens a quote that it never closes.
static RUST: LazyLock<Regex> = LazyLock::new(|| lexer("//.*", r"'\\?.'"));

const ANY_QUOTE: &str = r"'(?:\\.|[^'\\\n])*'|`[^`\n]*`";

fn lexer(comment: &str, quote: &str) -> Regex {
    let (string, edge) = (r#""(?:\\.|[^"\\\n])*""#, r"(?-u:\b)");
    let pattern = format!(
        "({comment})|({string}|{quote})|{edge}({KEYWORDS}){edge}|{edge}([0-9][0-9a-fx_.]*){edge}"
    );
    Regex::new(&pattern).expect("the pattern is fixed")
}

/// A block of code in a `language`, which is a name or a file's extension. Others stay plain.
pub(in crate::pages) fn highlighted(code: &str, language: &str) -> Markup {
    let code = printable(code.trim_end());
    let language = language.split([' ', ',', ':']).next().unwrap_or_default().to_lowercase();
    let lexer: &Regex = match &*language {
        "diff" | "patch" => return super::patch(&code),
        "rs" | "rust" => &RUST,
        "sql" | "lua" | "hs" | "haskell" => &DASHES,
        "bash" | "sh" | "shell" | "zsh" | "py" | "python" | "rb" | "ruby" | "toml" | "yaml"
        | "yml" | "ex" | "elixir" | "dockerfile" | "makefile" | "nix" | "tf" | "r" => &HASHES,
        "c" | "h" | "cc" | "cpp" | "cs" | "csharp" | "css" | "dart" | "go" | "java" | "js"
        | "javascript" | "jsx" | "mjs" | "json" | "jsonc" | "kt" | "kotlin" | "php" | "scala"
        | "swift" | "ts" | "tsx" | "typescript" | "zig" => &SLASHES,
        _ => return html! { pre { code { (code) } } },
    };
    let (mut pieces, mut read) = (Vec::new(), 0);
    for found in lexer.captures_iter(&code) {
        let mut groups = found.iter().skip(1).zip(CLASSES);
        if let Some((token, class)) = groups.find_map(|(group, class)| Some((group?, class))) {
            pieces.push((&code[read..token.start()], class, token.as_str()));
            read = token.end();
        }
    }
    html! {
        pre { code {
            @for (before, class, token) in pieces { (before) span class=(class) { (token) } }
            (&code[read..])
        } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_does_not_begin_inside_a_string() {
        assert_eq!(
            highlighted("if x < 1: '#' # é", "Python").into_string(),
            "<pre><code><span class=\"keyword\">if</span> x &lt; <span class=\"number\">1</span>: \
             <span class=\"string\">'#'</span><span class=\"comment\"> # é</span></code></pre>"
        );
    }
}
