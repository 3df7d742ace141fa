//! When a service wants a request again later, and how much later.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use ureq::http::{HeaderMap, StatusCode};

/// Anthropic's status for being overloaded.
const OVERLOADED: u16 = 529;

/// The first wait where the service names none. It doubles with each try.
const FIRST_WAIT: Duration = Duration::from_secs(1);

/// A longer wait than this is taken for a mistake.
const MAX_WAIT: Duration = Duration::from_secs(24 * 3600);

/// How long to wait after so many earlier `tries`, if the answer is one that waiting helps.
pub(crate) fn wait(status: StatusCode, headers: &HeaderMap, tries: u32) -> Option<Duration> {
    let named = named_wait(headers).map(|wait| wait.min(MAX_WAIT));
    match status.as_u16() {
        429 | OVERLOADED => Some(named.unwrap_or(FIRST_WAIT * 2_u32.pow(tries))),
        503 => named,
        _ => None,
    }
}

/// `Retry-After` in seconds or as a date, or the finer header that OpenAI and Azure add.
fn named_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = || {
        let then = DateTimeParser::new().parse_timestamp(header("retry-after")?).ok()?;
        Some(then.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    };
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(date)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(status: u16, lines: &[(&'static str, &str)]) -> Option<f64> {
        let mut headers = HeaderMap::new();
        for (name, value) in lines {
            headers.insert(*name, value.parse().unwrap());
        }
        wait(status.try_into().unwrap(), &headers, 2).map(|wait| wait.as_secs_f64())
    }

    #[test]
    fn a_named_wait_is_read_in_every_form_and_any_other_doubles() {
        let after = |value| seconds(429, &[("retry-after", value)]);
        assert_eq!(after("7"), Some(7.0));
        assert_eq!(after("Sun, 06 Nov 1994 08:49:37 GMT"), Some(0.0));
        assert_eq!(after("Fri, 01 Jan 2100 00:00:00 GMT"), Some(86_400.0));
        assert_eq!([after("soon"), after("-1"), after("NaN")], [Some(4.0); 3]);
        assert_eq!(seconds(429, &[("retry-after", "1"), ("retry-after-ms", "250")]), Some(0.25));
        assert_eq!([529, 503, 401].map(|status| seconds(status, &[])), [Some(4.0), None, None]);
        assert_eq!(seconds(503, &[("retry-after", "2")]), Some(2.0));
    }
}
