//! Connections to PostgreSQL.

use std::error::Error;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A pool of up to `size` connections, made as they are needed.
///
/// TLS always checks the server's certificate and name against the system's roots. It is used if
/// `sslmode` requires it, or if a server on another machine offers it. No error quotes `url`.
pub fn postgres_pool(url: &str, size: usize) -> Result<Pool, String> {
    let url = url.replace("sslmode=verify-full", "sslmode=require");
    let mut config: Config = url
        .parse()
        .map_err(|error| format!("the connection string: {}", root_cause(&error)))?;
    if config.get_application_name().is_none() {
        config.application_name("paidup");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    // A packaged server offers a self-signed certificate, and loopback needs none.
    if config.get_ssl_mode() == SslMode::Prefer && is_local(&config) {
        config.ssl_mode(SslMode::Disable);
    }
    let manager = Manager::new(config, tls().map_err(|error| error.to_string())?);
    let pool = Pool::builder(manager).max_size(size).build();
    pool.map_err(|error| error.to_string())
}

fn is_local(config: &Config) -> bool {
    config.get_hostaddrs().iter().all(IpAddr::is_loopback)
        && config.get_hosts().iter().all(|host| match host {
            Host::Tcp(name) => {
                name == "localhost" || name.parse().is_ok_and(|ip| IpAddr::is_loopback(&ip))
            }
            #[cfg(unix)]
            Host::Unix(_) => true,
        })
}

fn tls() -> Result<MakeRustlsConnect, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_platform_verifier()?;
    Ok(MakeRustlsConnect::new(config.with_no_client_auth()))
}

/// The first line of the innermost error. The server's later lines can quote a row.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let cause = causes.last().unwrap_or(error).to_string();
    cause.lines().next().unwrap_or_default().to_owned()
}
