//! Logs, traces and metrics.

mod metrics;
#[cfg(feature = "otlp")]
mod otlp;
mod requests;

use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Deserialize;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};
use url::Url;

pub(crate) use self::requests::{observe, pass_on_trace};

#[derive(Clone, Copy, Default, clap::ValueEnum, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Default, clap::Args)]
pub(crate) struct TelemetryFlags {
    /// How logs are written to standard error; PAIDUP_LOG sets their level [default: text]
    #[arg(long, env = "PAIDUP_LOG_FORMAT", value_name = "FORMAT")]
    pub(crate) log_format: Option<LogFormat>,
    /// Export traces to this OTLP/HTTP collector, such as http://localhost:4318
    #[arg(
        long,
        env = "PAIDUP_OTLP_ENDPOINT",
        value_name = "URL",
        hide_env_values = true
    )]
    pub(crate) otlp_endpoint: Option<Url>,
}

/// The process's telemetry, once started.
pub(crate) struct Telemetry {
    pub(crate) metrics: PrometheusHandle,
    #[cfg(feature = "otlp")]
    exporter: Option<otlp::Exporter>,
}

impl Telemetry {
    pub(crate) fn start(flags: TelemetryFlags) -> Result<Self> {
        let levels = std::env::var("PAIDUP_LOG").unwrap_or_else(|_| "warn,paidup=info".into());
        let filter = EnvFilter::try_new(levels).context("cannot read PAIDUP_LOG")?;
        // The request's span carries the trace, so it must exist whatever is logged.
        let filter = filter.add_directive(format!("{}=error", requests::TARGET).parse()?);
        let logs = tracing_subscriber::fmt::layer().with_writer(stderr);
        let logs = match flags.log_format.unwrap_or_default() {
            LogFormat::Text => logs.with_ansi(stderr().is_terminal()).boxed(),
            LogFormat::Json => logs
                .json()
                .flatten_event(true)
                .with_current_span(false)
                .boxed(),
        };
        let subscriber = tracing_subscriber::registry().with(logs.with_filter(filter));

        #[cfg(feature = "otlp")]
        let exporter = otlp::Exporter::start(flags.otlp_endpoint)?;
        #[cfg(feature = "otlp")]
        let subscriber = subscriber.with(exporter.as_ref().map(otlp::Exporter::layer));
        #[cfg(not(feature = "otlp"))]
        anyhow::ensure!(
            flags.otlp_endpoint.is_none(),
            "this build lacks the `otlp` feature"
        );

        subscriber.init();
        Ok(Self {
            metrics: metrics::start()?,
            #[cfg(feature = "otlp")]
            exporter,
        })
    }

    /// Sends the spans that are still waiting.
    pub(crate) async fn finish(self) {
        #[cfg(feature = "otlp")]
        if let Some(exporter) = self.exporter {
            exporter.finish().await;
        }
    }
}
