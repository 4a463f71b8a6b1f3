//! Traces, exported as OTLP over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_http::{
    Bytes, HeaderExtractor, HeaderInjector, HttpClient, HttpError, Request, Response,
};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use paidup_layer::async_trait;
use tokio::runtime::Handle;
use tracing::{Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::registry::LookupSpan;
use url::Url;

const STANDARD_VARIABLES: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
];
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Exporter(SdkTracerProvider);

impl Exporter {
    /// Starts exporting if `endpoint`, or one of OpenTelemetry's own variables, names a collector.
    pub(super) fn start(endpoint: Option<Url>) -> Result<Option<Self>> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if endpoint.is_none() && !STANDARD_VARIABLES.into_iter().any(is_set) {
            return Ok(None);
        }
        let client = Client {
            http: reqwest::Client::builder().timeout(EXPORT_TIMEOUT).build()?,
            runtime: Handle::current(),
        };
        let mut exporter = SpanExporter::builder().with_http().with_http_client(client);
        if let Some(mut url) = endpoint {
            let is_http = matches!(url.scheme(), "http" | "https");
            ensure!(
                is_http,
                "the OTLP endpoint must start with http:// or https://"
            );
            let root = url
                .path()
                .trim_end_matches('/')
                .trim_end_matches("/v1/traces");
            url.set_path(&format!("{root}/v1/traces"));
            exporter = exporter.with_endpoint(url);
        }
        let mut resource = Resource::builder();
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name("paidup");
        }
        let provider = SdkTracerProvider::builder()
            .with_batch_exporter(exporter.build().context("cannot export traces")?)
            .with_resource(resource.build());
        Ok(Some(Self(provider.build())))
    }

    pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let ours = Targets::new()
            .with_target("paidup", Level::INFO)
            .with_target("paidup::evaluation", Level::DEBUG);
        tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("paidup"))
            .with_location(false)
            .with_threads(false)
            .with_filter(ours)
    }

    pub(super) async fn finish(self) {
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || self.0.shutdown()).await {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

/// Makes `span` the child of the caller's span, and the parent of the upstream's.
pub(super) fn join_trace(span: &Span, headers: &mut HeaderMap) {
    let caller = TraceContextPropagator::new().extract(&HeaderExtractor(headers));
    if span.set_parent(caller).is_ok() {
        name_as_parent(span, headers);
    }
}

/// Changes nothing when spans are not exported.
pub(super) fn name_as_parent(span: &Span, headers: &mut HeaderMap) {
    TraceContextPropagator::new().inject_context(&span.context(), &mut HeaderInjector(headers));
}

/// The SDK exports from a thread of its own, so its requests are handed to our runtime.
#[derive(Debug)]
struct Client {
    http: reqwest::Client,
    runtime: Handle,
}

#[async_trait]
impl HttpClient for Client {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (http, request) = (self.http.clone(), request.try_into()?);
        let sent = self
            .runtime
            .spawn(async move { http.execute(request).await });
        let status = match sent.await? {
            Ok(response) => response.status(),
            Err(error) => {
                let error = anyhow::Error::from(error.without_url());
                tracing::warn!(cause = %error.root_cause(), "the trace collector cannot be reached");
                return Err(error.into());
            }
        };
        if !status.is_success() {
            tracing::warn!(%status, "the trace collector refused some spans");
        }
        Ok(Response::builder().status(status).body(Bytes::new())?)
    }
}
