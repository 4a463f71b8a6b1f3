//! `paidup serve`: the sidecar.

use std::sync::Arc;

use anyhow::{Context, Result};
use paidup_layer::{Engine, Mode, VerifyLayer};
use tokio::net::TcpListener;
use tokio::runtime::Handle;

use crate::access::{Guard, Keyring};
use crate::config::{Config, ServeFlags};
use crate::listener::Listener;
use crate::proxy::Upstream;
use crate::setup::{Access, engine_builder, open_store};
use crate::telemetry::{Telemetry, TelemetryFlags};
use crate::{api, background};

pub(crate) async fn run(flags: ServeFlags) -> Result<()> {
    let config = flags.load()?;
    let telemetry = Telemetry::start(TelemetryFlags {
        log_format: config.log_format,
        otlp_endpoint: config.otlp_endpoint.clone(),
    })?;
    let upstream = config.upstream.as_ref().map(Upstream::new).transpose()?;

    // These fail fast, so they come before the model.
    let (listener, guard) = listen(&config).await?;
    let runtime = match (&upstream, config.proxy.mode) {
        (Some(_), Mode::Observe) => background::start()?,
        _ => Handle::current(),
    };
    let proxy = config.proxy.clone();
    let engine = runtime.spawn(start_engine(config)).await??;

    let layer = VerifyLayer::with_settings(engine.clone(), proxy)?;
    let mut router = api::router(&engine, &layer, &guard, telemetry.metrics.clone());
    if let Some(upstream) = upstream {
        router = upstream.behind(router, &layer, &guard);
    }
    listener.until_stopped(router, &engine).await?;
    telemetry.finish().await;
    Ok(())
}

async fn start_engine(config: Config) -> Result<Engine> {
    let store = open_store(&config, Access::Write).await?;
    // Replicas on one machine would fight over the default folder.
    let folder = match config.database {
        Some(_) => config.data_dir.clone(),
        None => Some(config.data_folder()?),
    };
    let index_dir = folder.map(|folder| folder.join("index"));
    let builder = engine_builder(&config.verifier(), &config.retrieval(), index_dir).await?;
    let builder = builder.store(store).settings(config.settings());
    Ok(builder.runtime(Handle::current()).build().await?)
}

pub(super) async fn listen(config: &Config) -> Result<(Listener, Guard)> {
    config.check_address()?;
    let mut keys = None;
    if let Some(path) = &config.keys {
        keys.insert(Arc::new(Keyring::load(path)?))
            .follow(path.clone());
    }
    let socket = TcpListener::bind(config.listen).await;
    let listener = Listener {
        socket: socket.with_context(|| format!("cannot listen on {}", config.listen))?,
        tls: config.tls()?,
        limits: config.limits.clone(),
    };
    Ok((
        listener,
        Guard::new(keys, config.limits.requests_per_second),
    ))
}
