//! The one HTTP client.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// A client for `url`, whose every call ends within `timeout`.
///
/// It trusts the system's certificates (on Linux, those of `SSL_CERT_FILE` if that is set) and
/// honours the proxy variables, unless `url` is on loopback. An error status is an answer like any
/// other, for the caller to read.
pub fn agent(url: &str, timeout: Duration) -> ureq::Agent {
    config(url).timeout_global(Some(timeout)).build().into()
}

/// The settings behind [`agent`], with no limit on the whole call.
pub fn config(url: &str) -> ConfigBuilder<AgentScope> {
    #[allow(deprecated, reason = "ring lacks post-quantum keys, but aws-lc takes minutes to build")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("keepwell/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(15)));
    // A proxy would see what was meant to stay on this machine, and has another loopback.
    if is_loopback(url) { config.proxy(None) } else { config }
}

/// Whether `url`, or a host with a port, names this machine.
pub fn is_loopback(url: &str) -> bool {
    let Ok(uri) = url.parse::<ureq::http::Uri>() else { return false };
    let name = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
    match name.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(address) => address.is_loopback() || address.is_unspecified(),
        Err(_) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

/// The host and port of `url`, for messages: its other parts may hold credentials.
pub fn host(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    rest.split(['/', '?', '#']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn loopback_is_known_in_every_spelling() {
        for url in
            ["http://LocalHost:1/v1", "http://k@127.9.0.1", "[::1]:80", "http://a.localhost."]
        {
            assert!(super::is_loopback(url), "{url}");
        }
        for url in [
            "http://localhost.example",
            "http://127.0.0.1@a.example",
            "http://a.example/@localhost",
        ] {
            assert!(!super::is_loopback(url), "{url}");
        }
    }

    #[test]
    fn a_host_shows_no_credentials() {
        assert_eq!(super::host("https://ann:p/ss@llm.example:8443/v1?key=k"), "llm.example:8443");
        assert_eq!(super::host("localhost?key=k"), "localhost");
    }
}
