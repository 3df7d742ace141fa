//! A model behind a URL that takes JSON and answers JSON.

use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result, http, retry};

/// How often a request is sent to a service that is busy.
const TRIES: u32 = 4;

/// A secret that is sent to its service and shown nowhere.
#[derive(Clone)]
pub struct ApiKey(String);

impl ApiKey {
    /// The key in `text`, if it is not blank.
    pub fn new(text: &str) -> Option<Self> {
        Some(text.trim()).filter(|key| !key.is_empty()).map(|key| Self(key.to_owned()))
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ApiKey(…)")
    }
}

/// Where a model is served. It displays as its host.
#[derive(Clone)]
pub struct Service {
    /// What the API's paths are appended to.
    pub url: String,
    /// The name that the service knows the model by.
    pub model: String,
    /// The key, if the service needs one.
    pub key: Option<ApiKey>,
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(http::host(&self.url))
    }
}

/// How one API is called.
pub(crate) struct Call {
    pub(crate) path: &'static str,
    pub(crate) timeout: Duration,
    /// How long it may wait, in all, for a service that is busy. With none it is sent once.
    pub(crate) max_wait: Duration,
    pub(crate) answer_bytes: u64,
    pub(crate) dialect: Dialect,
}

/// Which headers an API expects.
pub(crate) enum Dialect {
    Bearer,
    Anthropic,
}

impl Service {
    /// Sends `body`, and again after each wait that the service asks for and `call` allows.
    pub(crate) fn post<T: DeserializeOwned>(&self, call: &Call, body: &Value) -> Result<T> {
        let (mut tries, mut waited) = (0, Duration::ZERO);
        loop {
            match self.post_once(call, body, tries) {
                Err(Error::Busy { wait, .. })
                    if tries + 1 < TRIES && waited + wait < call.max_wait =>
                {
                    std::thread::sleep(wait);
                    (tries, waited) = (tries + 1, waited + wait);
                }
                answer => return answer,
            }
        }
    }

    /// A redirect is refused, so the text and the key go only where configured.
    fn post_once<T: DeserializeOwned>(&self, call: &Call, body: &Value, tries: u32) -> Result<T> {
        let agent = http::config(&self.url)
            .timeout_global(Some(call.timeout))
            .max_redirects(0)
            .build()
            .new_agent();
        let request = agent.post(format!("{}{}", self.url.trim_end_matches('/'), call.path));
        let request = match (&call.dialect, &self.key) {
            (_, None) => request,
            (Dialect::Bearer, Some(key)) => {
                request.header("authorization", format!("Bearer {}", key.0))
            }
            (Dialect::Anthropic, Some(key)) => {
                request.header("x-api-key", &key.0).header("anthropic-version", "2023-06-01")
            }
        };
        let failed = |error| match error {
            ureq::Error::BodyExceedsLimit(limit) => {
                Error::unusable(self, format!("it is over {limit} bytes"))
            }
            ureq::Error::BadUri(_) => {
                Error::unreachable(self, "its URL must start with http:// or https://")
            }
            error => Error::unreachable(self, error),
        };
        let mut response =
            request.content_type("application/json").send(body.to_string()).map_err(failed)?;
        let bytes = response
            .body_mut()
            .with_config()
            .limit(call.answer_bytes)
            .read_to_vec()
            .map_err(failed)?;

        let answer = serde_json::from_slice::<Value>(&bytes);
        // OpenRouter may report an error under a 200.
        let error = answer.as_ref().ok().map(|answer| &answer["error"]);
        let message = error.and_then(|error| error.as_str().or(error["message"].as_str()));
        if message.is_some() || !response.status().is_success() {
            let message = message.map_or_else(|| String::from_utf8_lossy(&bytes), Into::into);
            let message = self.without_key(&format!("{}: {message}", response.status()));
            // OpenAI answers 429 to an account with no credit too, which no wait helps.
            let is_broke = error.is_some_and(|error| error["code"] == "insufficient_quota");
            return Err(match retry::wait(response.status(), response.headers(), tries) {
                Some(wait) if !is_broke => Error::busy(self, &message, wait),
                _ => Error::refused(self, &message),
            });
        }
        answer
            .and_then(T::deserialize)
            .map_err(|error| Error::unusable(self, self.without_key(&error.to_string())))
    }

    /// Services like to quote the key that they refuse.
    fn without_key(&self, text: &str) -> String {
        self.key.as_ref().map_or_else(|| text.to_owned(), |key| text.replace(&key.0, "[key]"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mock::{Mock, Reply};

    const CALL: Call = Call {
        path: "/x",
        timeout: Duration::from_secs(30),
        max_wait: Duration::from_secs(30),
        answer_bytes: 100,
        dialect: Dialect::Bearer,
    };

    fn error(reply: Reply) -> String {
        let mock = Mock::answering([reply]);
        let error = mock.service().post::<Vec<u8>>(&CALL, &json!({})).unwrap_err();
        assert_eq!(mock.requests().len(), 1);
        error.to_string().replace(http::host(mock.url()), "HOST")
    }

    #[test]
    fn a_refusal_is_quoted_without_the_key_or_control_characters() {
        let reply = Reply::json(&json!({"error": {"message": "bad key test-key\u{1b}[2J"}}));
        assert_eq!(error(reply.status(401)), "HOST refused: 401 Unauthorized: bad key [key] [2J");
        assert_eq!(error(Reply::json(&json!({"error": "busy"}))), "HOST refused: 200 OK: busy");
        assert_eq!(
            error(Reply::bytes("moved").status(307)),
            "HOST refused: 307 Temporary Redirect: moved"
        );
    }

    #[test]
    fn a_busy_service_is_asked_again_but_not_for_ever_nor_before_its_time() {
        let busy = |wait| Reply::bytes("slow down").status(429).header("retry-after", wait);
        let post = |replies: &[Reply]| {
            let mock = Mock::answering(replies.to_vec());
            (mock.service().post::<u8>(&CALL, &json!({})).ok(), mock.requests().len())
        };
        assert_eq!(post(&[busy("0"), busy("0"), Reply::bytes("7")]), (Some(7), 3));
        assert_eq!(post(&[busy("0")]), (None, 4));
        assert_eq!(error(busy("90")), "HOST is busy for 90 s: 429 Too Many Requests: slow down");
        let broke = json!({"error": {"message": "No credit", "code": "insufficient_quota"}});
        assert!(error(Reply::json(&broke).status(429)).starts_with("HOST refused"));
    }

    #[test]
    fn a_long_cut_or_garbled_answer_is_an_error() {
        assert_eq!(
            error(Reply::bytes([b' '; 200])),
            "HOST gave an unusable answer: it is over 100 bytes"
        );
        assert!(error(Reply::bytes("<html>")).starts_with("HOST gave an unusable answer"));
        assert!(error(Reply::bytes("[1, 2]").cut_at(3)).starts_with("no answer from HOST"));
    }
}
