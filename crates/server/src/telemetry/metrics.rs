//! The Prometheus recorder, and what each metric means.

use std::time::Duration;

use anyhow::Result;
use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

const BUCKETS_SECONDS: &[f64] = &[
    0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0,
];
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// A name's ending gives its kind, as Prometheus's conventions have it.
const HELP: &str = "\
paidup_build_info The running version.
paidup_turns_total Turns committed.
paidup_claims_total Claims, by their status after any audit and its reason.
paidup_gate_decisions_total What each gate did with each claim.
paidup_gate_refutations_total Contradictions that audits found, by whether each gate had fired.
paidup_audits_total Audits called for, by trigger and outcome.
paidup_retrievals_total Retrievals that audits made.
paidup_stage_seconds Time in each stage of a turn.
paidup_retriever_requests_total Calls to each built-in retriever.
paidup_retriever_seconds Time for one retrieval, with its retries.
paidup_retriever_breaker_open 1 while a retriever's circuit breaker is open.
paidup_http_requests_total Requests, by route and status.
paidup_refused_connections_total Connections past the limit.
paidup_expired_turns_total Turns that retention removed.
paidup_http_seconds Time until a response's headers.
paidup_proxy_requests_total Model requests that the proxy read, by API.
paidup_proxy_evidence_total Proxied turns, by where their evidence was found.
paidup_proxy_actions_total Answers that were blocked or repaired.
paidup_proxy_failures_total Answers that were not checked, by cause.
paidup_proxy_logprob_refusals_total Times that the upstream refused to give logprobs.
paidup_proxy_upstream_errors_total Requests that the upstream did not answer.
paidup_proxy_queued_turns Observed turns that wait to be checked.";

pub(super) fn start() -> Result<PrometheusHandle> {
    let builder = PrometheusBuilder::new().set_buckets(BUCKETS_SECONDS)?;
    let handle = builder.install_recorder()?;
    for (name, help) in HELP.lines().filter_map(|line| line.split_once(' ')) {
        match name.rsplit('_').next() {
            Some("total") => describe_counter!(name, help),
            Some("seconds") => describe_histogram!(name, help),
            _ => describe_gauge!(name, help),
        }
    }
    gauge!("paidup_build_info", "version" => env!("CARGO_PKG_VERSION")).set(1);
    // Samples pile up between scrapes, and there may be no scraper.
    let upkeep = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            upkeep.run_upkeep();
        }
    });
    Ok(handle)
}
