//! The one HTTP client.

use std::sync::Arc;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// A client whose every call ends within `timeout`.
///
/// It trusts the system's certificates (on Linux, those of `SSL_CERT_FILE` if that is set) and
/// honours the proxy variables. An error status is an answer like any other, for the caller to read.
pub fn agent(timeout: Duration) -> ureq::Agent {
    config().timeout_global(Some(timeout)).build().into()
}

/// The settings behind [`agent`], with no limit on the whole call.
pub fn config() -> ConfigBuilder<AgentScope> {
    #[allow(deprecated, reason = "ring lacks post-quantum keys, but aws-lc takes minutes to build")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("keepwell/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(15)))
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
    fn a_host_shows_no_credentials() {
        assert_eq!(super::host("https://ann:p/ss@llm.example:8443/v1?key=k"), "llm.example:8443");
        assert_eq!(super::host("localhost?key=k"), "localhost");
    }
}
