//! Private keys in PEM, OpenSSH and PGP armour.

use super::bytes::{Span, head, run, run_back, tail};

/// The PEM private key whose `BEGIN` is at `begin`, up to its footer or to where it is cut off.
///
/// Its lines may be numbered, quoted or part of a diff. Code that only names the header and the
/// footer has no Base64 between them, and is left alone.
pub(super) fn secret(text: &[u8], begin: usize) -> Option<Span> {
    /// A word this long is a line of the key.
    const LINE: usize = 32;
    /// The most that can stand between two lines: a file's name, or an encrypted key's headers.
    const GAP: usize = 200;
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);

    let start = begin - run_back(tail(&text[..begin], 5), |byte| byte == b'-');
    let body = armour_end(text, begin).filter(|_| start < begin)?;
    let (mut at, mut last_line, mut only_base64) = (body, None, true);
    while at < text.len() && at - last_line.unwrap_or(body) <= GAP {
        if text[at..].starts_with(b"-----END ") {
            let has_body = only_base64 && at - body > 8;
            match armour_end(text, at + "-----".len()) {
                Some(end) if has_body || last_line.is_some() => return Some(start..end),
                _ => break,
            }
        }
        let word = run(&text[at..], is_base64);
        only_base64 &= word > 0 || text[at].is_ascii_whitespace() || text[at] == b'\\';
        at += word.max(1);
        if word >= LINE {
            last_line = Some(at);
        }
    }
    Some(start..last_line?)
}

/// The end of `BEGIN … PRIVATE KEY-----`, or of its `END`, which starts at `at`.
fn armour_end(text: &[u8], at: usize) -> Option<usize> {
    let line = head(&text[at..], 64);
    let label =
        run(line, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ');
    let dashes = run(head(&line[label..], 5), |byte| byte == b'-');
    let private = memchr::memmem::find(&line[..label], b"PRIVATE KEY").is_some();
    (private && dashes > 0).then_some(at + label + dashes)
}
