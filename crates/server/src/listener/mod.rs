//! The port: connections, TLS, their limits, and the shutdown.

mod limits;
mod paced;
mod tls;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use paidup_layer::Engine;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::limits::Limits;
use self::paced::Bodies;
pub(crate) use self::tls::acceptor;

const TOO_MANY_CONNECTIONS: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\n\
    connection: close\r\ncontent-length: 32\r\n\r\npaidup has too many connections\n";
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);
const MAX_HEAD_BYTES: u32 = 64 << 10;

pub(crate) struct Listener {
    pub(crate) socket: TcpListener,
    pub(crate) tls: Option<TlsAcceptor>,
    pub(crate) limits: Limits,
}

/// What every connection shares.
struct Service {
    router: Router,
    http: Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
    bodies: Arc<Bodies>,
    patience: Duration,
    stopping: CancellationToken,
}

impl Listener {
    /// Serves until the process is asked to stop, then finishes the work under way.
    pub(crate) async fn until_stopped(self, router: Router, engine: &Engine) -> Result<()> {
        let Self {
            socket,
            tls,
            limits,
        } = self;
        allow_many_files();
        let stop = stop_signal()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        tracing::info!("listening on {scheme}://{}", socket.local_addr()?);

        let mut http = Builder::new(TokioExecutor::new());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(limits.client_timeout);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(limits.client_timeout)
            .max_header_list_size(MAX_HEAD_BYTES);
        let service = Arc::new(Service {
            router: router
                .layer(axum::middleware::from_fn(crate::telemetry::observe))
                .with_state(()),
            http,
            tls,
            bodies: Arc::new(Bodies::new(&limits)),
            patience: limits.client_timeout,
            stopping: CancellationToken::new(),
        });
        let connections = TaskTracker::new();
        tokio::select! {
            () = stop => {}
            () = accept(socket, &service, &connections, limits.connections.get()) => {}
        }

        tracing::info!("stopping once the turns under way are committed");
        service.stopping.cancel();
        connections.close();
        let drained = timeout(limits.drain, async {
            connections.wait().await;
            engine.drain().await;
        });
        if drained.await.is_err() {
            tracing::warn!("stopped with work left, since `limits.drain` has passed");
        }
        Ok(())
    }
}

async fn accept(socket: TcpListener, service: &Arc<Service>, tasks: &TaskTracker, most: u32) {
    let places = Arc::new(Semaphore::new(most as usize));
    loop {
        let mut stream = match socket.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            }
        };
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else {
            metrics::counter!("paidup_refused_connections_total").increment(1);
            if service.tls.is_none() {
                let _ = stream.write_all(TOO_MANY_CONNECTIONS).await;
            }
            continue;
        };
        let service = Arc::clone(service);
        tasks.spawn(async move {
            service.connect(stream).await;
            drop(place);
        });
    }
}

impl Service {
    async fn connect(self: Arc<Self>, stream: TcpStream) {
        // Streamed tokens are small, and must not wait to be batched.
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.patience));
        let stream = Box::pin(stream);
        let Some(tls) = &self.tls else {
            return self.converse(stream).await;
        };
        if let Ok(Ok(stream)) = timeout(self.patience, tls.accept(stream)).await {
            self.converse(stream).await;
        }
    }

    async fn converse(
        self: &Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) {
        let has_asked = Arc::new(AtomicBool::new(false));
        let (service, asked) = (Arc::clone(self), Arc::clone(&has_asked));
        let answer = service_fn(move |request| {
            asked.store(true, Ordering::Relaxed);
            let response = service.bodies.pace(request, service.router.clone());
            async { Ok::<_, Infallible>(response.await) }
        });
        // The wait for a first byte, which tells the protocol, has no timeout of its own.
        let is_mute = async {
            sleep(self.patience).await;
            if has_asked.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        let connection = self
            .http
            .serve_connection_with_upgrades(TokioIo::new(stream), answer);
        let mut connection = std::pin::pin!(connection);
        tokio::select! {
            biased;
            _ = connection.as_mut() => {}
            () = is_mute => {}
            () = self.stopping.cancelled() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }
}

/// The usual soft limit of 1,024 files would come long before `limits.connections`.
fn allow_many_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        let _ = setrlimit(Resource::Nofile, limit);
    }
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
    })
}
