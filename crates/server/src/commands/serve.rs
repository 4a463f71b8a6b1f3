//! `paidup serve`: the sidecar.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use paidup_layer::{Engine, Mode, VerifyLayer};
use paidup_ledger::store::SqliteStore;
use tokio::net::TcpListener;
use url::Url;

use crate::api;
use crate::config::EngineFlags;
use crate::proxy::Upstream;
use crate::setup::engine_builder;
use crate::telemetry::{self, Telemetry, TelemetryFlags};

const DEFAULT_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 8787);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The address to listen on [default: 127.0.0.1:8787]
    #[arg(long, env = "PAIDUP_LISTEN", value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Where the ledger and the corpus index are kept [default: paidup, in your user data folder]
    #[arg(long, env = "PAIDUP_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The model server's root, to which each request's path is appended
    #[arg(
        long,
        env = "PAIDUP_UPSTREAM",
        value_name = "URL",
        hide_env_values = true
    )]
    upstream: Option<Url>,
    /// What the proxy does with an answer: observe, annotate, block or repair [default: observe]
    #[arg(long, env = "PAIDUP_MODE")]
    mode: Option<Mode>,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    telemetry: TelemetryFlags,
}

pub(crate) async fn run(arguments: Arguments) -> Result<()> {
    let mut config = arguments.engine.load()?;
    config.upstream = arguments.upstream.or(config.upstream);
    config.proxy.mode = arguments.mode.or(config.mode).unwrap_or(config.proxy.mode);
    config
        .proxy
        .validate()
        .context("cannot use the [proxy] settings")?;
    let upstream = config.upstream.as_ref().map(Upstream::new).transpose()?;
    let data_dir = data_dir(arguments.data_dir.or(config.data_dir.clone()))?;
    let telemetry = Telemetry::start(TelemetryFlags {
        log_format: arguments.telemetry.log_format.or(config.log_format),
        otlp_endpoint: (arguments.telemetry.otlp_endpoint).or(config.otlp_endpoint.clone()),
    })?;

    // These two fail fast, so they come before the model.
    let listener = listen(arguments.listen.or(config.listen)).await?;
    let store = SqliteStore::open(&data_dir)
        .with_context(|| format!("cannot open the ledger in {}", data_dir.display()))?;
    let index_dir = Some(data_dir.join("index"));
    let builder = engine_builder(&config.verifier(), &config.retrieval(), index_dir).await?;
    let engine = builder
        .store(Arc::new(store))
        .settings(config.settings())
        .build()
        .await?;

    let layer = VerifyLayer::with_settings(engine.clone(), config.proxy)?;
    let mut router = api::router(&engine, &layer, telemetry.metrics.clone());
    if let Some(upstream) = upstream {
        router = upstream.behind(router, &layer);
    }
    tracing::info!("the ledger is in {}", data_dir.display());
    until_stopped(listener, router, &engine).await?;
    telemetry.finish().await;
    Ok(())
}

pub(super) async fn listen(address: Option<SocketAddr>) -> Result<TcpListener> {
    let address = address.unwrap_or(DEFAULT_ADDRESS.into());
    if !address.ip().is_loopback() {
        bail!("cannot listen on {address}: with no keys, only a loopback address is safe");
    }
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))
}

pub(super) async fn until_stopped(
    listener: TcpListener,
    router: Router,
    engine: &Engine,
) -> Result<()> {
    let router = router.layer(middleware::from_fn(telemetry::observe));
    let stop = stop_signal()?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    // Streamed tokens are small, and must not wait to be batched.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, router)
        .with_graceful_shutdown(stop)
        .await?;
    engine.drain().await;
    Ok(())
}

/// The data folder that was asked for, or else the default one.
pub(crate) fn data_dir(chosen: Option<PathBuf>) -> Result<PathBuf> {
    let default = || dirs::data_local_dir().map(|folder| folder.join("paidup"));
    chosen
        .or_else(default)
        .context("this user has no home folder: give --data-dir")
}

/// Resolves when the process is asked to stop.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_shutdown()?;
    Ok(async move {
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("stopping once the turns under way are committed");
    })
}
