//! Logs and metrics.

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use anyhow::Result;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tracing_subscriber::EnvFilter;

const BUCKETS_SECONDS: &[f64] = &[0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

/// Logs to standard error, at the levels that `PAIDUP_LOG` names.
pub(crate) fn start_logs() {
    let filter =
        EnvFilter::try_from_env("PAIDUP_LOG").unwrap_or_else(|_| "warn,paidup=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal())
        .init();
}

pub(crate) fn start_metrics() -> Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new()
        .set_buckets(BUCKETS_SECONDS)?
        .install_recorder()?;
    metrics::gauge!("paidup_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
    // Samples pile up between scrapes, and there may be no scraper.
    let upkeep = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}
