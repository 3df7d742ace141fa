//! Handing one event to a URL or to a command.
//!
//! What the receiver says is never read: it may repeat the event, and a failure is kept on disk.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::{hmac, rand};
use wait_timeout::ChildExt;

use crate::{Error, Result, http};

const TIMEOUT: Duration = Duration::from_secs(10);
const SECRET_PREFIX: &str = "whsec_";

/// A new signing secret, as the Standard Webhooks specification writes them.
pub fn new_secret() -> io::Result<String> {
    let key = rand::generate::<[u8; 32]>(&rand::SystemRandom::new())
        .map_err(|_| io::Error::other("the system gave no random numbers"))?;
    Ok(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(key.expose())))
}

/// Whether `url` is one that can be posted to.
pub fn is_url(url: &str) -> bool {
    url.parse::<ureq::http::Uri>().is_ok_and(|url| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.host().is_some_and(|host| !host.is_empty())
    })
}

/// The `webhook-signature` of the Standard Webhooks specification, unless the secret is malformed.
pub fn signature(secret: &str, id: &str, seconds: i64, body: &str) -> Option<String> {
    let key = BASE64_STANDARD.decode(secret.strip_prefix(SECRET_PREFIX)?).ok()?;
    let signed = format!("{id}.{seconds}.{body}");
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes());
    Some(format!("v1,{}", BASE64_STANDARD.encode(tag)))
}

/// Posts `body` once, signed as of `seconds` since 1970. A redirect counts as a refusal.
pub fn post(url: &str, secret: &str, id: &str, seconds: i64, body: &str) -> Result<()> {
    let host = http::host(url);
    let signature = signature(secret, id, seconds, body)
        .ok_or_else(|| Error::unreachable(host, "its signing secret is malformed"))?;
    let agent =
        http::config(url).timeout_global(Some(TIMEOUT)).max_redirects(0).build().new_agent();
    let response = agent
        .post(url)
        .header("webhook-id", id)
        .header("webhook-timestamp", seconds)
        .header("webhook-signature", signature)
        .content_type("application/json")
        .send(body)
        .map_err(|error| Error::unreachable(host, error))?;
    match response.status() {
        status if status.is_success() => Ok(()),
        status => Err(Error::refused(host, &status.to_string())),
    }
}

/// Runs a shell command in `folder`, with `body` as one line on its standard input and nowhere else.
pub fn run(command: &str, folder: &Path, body: &str) -> Result<()> {
    const NAME: &str = "the command";
    let status = || {
        // A pipe would fill up, and block, if the command did not read it.
        let mut input = tempfile::tempfile()?;
        writeln!(input, "{body}")?;
        input.rewind()?;
        let mut child = keepwell_system::shell(command)
            .current_dir(folder)
            .stdin(input)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        if let Some(status) = child.wait_timeout(TIMEOUT)? {
            return Ok(status);
        }
        child.kill()?;
        child.wait()?;
        Err(io::Error::from(io::ErrorKind::TimedOut))
    };
    match status().map_err(|error| Error::unreachable(NAME, error))? {
        status if status.success() => Ok(()),
        status => Err(Error::refused(NAME, &status.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_specifications_example() {
        let secret = format!("{SECRET_PREFIX}MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
        let id = "msg_p5jXN8AQM9LWM0D4loKWxJek";
        assert_eq!(
            signature(&secret, id, 1_614_265_330, r#"{"test": 2432232314}"#).unwrap(),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }
}
