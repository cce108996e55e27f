//! Accepts connections, limits their number and idle time, and shuts down gracefully.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use turnseal::Recorder;
use turnseal::store::Changes;

use crate::app::App;
use crate::error::Error;
use crate::guard::{self, Guard, Surplus};
use crate::settings::{Access, Settings};
use crate::socket::Socket;
use crate::tls::Tls;
use crate::{api, page};

/// It leaves the store some of the usual 1,024 file descriptors.
const CONNECTIONS_MAX: usize = 640;
/// Further connections, each for one quick request, so that a full server still answers health checks.
const SURPLUS_MAX: usize = 64;
const SURPLUS_HEAD_TIME_MAX: Duration = Duration::from_secs(1);
/// The least time that a client may go without reading, whatever the store's patience.
const STALL_TIME_MIN: Duration = Duration::from_secs(1);
const HEAD_BYTES_MAX: usize = 64 << 10;
/// How long a request's head may take to come, and so how long a connection may idle.
const HEAD_TIME_MAX: Duration = Duration::from_secs(10);
/// Finds a client whose machine has vanished, so that its locks are freed.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(15)).with_interval(Duration::from_secs(5));
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long requests may go on once the server is told to stop.
const DRAIN_TIME_MAX: Duration = Duration::from_secs(25);

/// A server that listens, and answers once it is [run](Server::run).
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    address: SocketAddr,
    url: String,
    reconnection_key: Option<String>,
    router: Router,
    app: App,
    changes: Box<dyn Changes>,
}

impl Server {
    /// Starts to listen.
    pub async fn bind(
        recorder: Recorder,
        settings: Settings,
        access: Access,
    ) -> Result<Self, Error> {
        let (guard, address) = (Guard::new(&access)?, access.listen);
        let tls = access.tls.as_ref().map(Tls::acceptor).transpose()?;
        let refused = |cause| Error::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let (url, prefix) = (guard.url(address), guard.prefix.clone());
        let reconnection_key = guard.reconnection_key.clone();
        let changes = recorder.changes().await?;
        let app = App::new(recorder, settings, guard.is_local());
        let router = (api::router().route("/", axum::routing::get(page::serve)))
            .layer(axum::middleware::from_fn_with_state(
                (Arc::new(guard), app.clone()),
                guard::admit,
            ))
            // Without this, axum would build the layers anew for every request.
            .with_state(());
        // A proxy may pass the prefix on, or strip it.
        let router = match &*prefix {
            "" => router,
            prefix => Router::new().nest_service(prefix, router.clone()).fallback_service(router),
        };
        Ok(Self { listener, tls, address, url, reconnection_key, router, app, changes })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The viewer's address; with the token, if the server is for this machine alone.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// If the server is for this machine alone, the secret to give its successor in [`Access`].
    pub fn reconnection_key(&self) -> Option<&str> {
        self.reconnection_key.as_deref()
    }

    /// Has the store announce its waits in the server's log.
    pub fn log_waits(&self) {
        self.app.recorder.team().patience().on_wait(|what| tracing::warn!(what, "waiting"));
    }

    /// Answers requests. Dropping the future stops it and closes its connections; an append that
    /// was acknowledged is on disk by then.
    pub async fn run(self) {
        self.run_until(std::future::pending()).await;
    }

    /// Answers requests until `stop` is ready. It then takes no more, ends its streams, and gives the
    /// requests that have begun 25 seconds to finish.
    pub async fn run_until(self, stop: impl Future<Output = ()>) {
        let Self { listener, tls, router, app, changes, address, .. } = self;
        let [room, usual_room] =
            [CONNECTIONS_MAX + SURPLUS_MAX, CONNECTIONS_MAX].map(Semaphore::new).map(Arc::new);
        let (mut open, mut upkeep) = (JoinSet::new(), JoinSet::new());
        let surplus_router = router.clone().layer(Extension(Surplus)).with_state(());
        upkeep.spawn(app.clone().keep_up(changes));
        tracing::info!(%address, "listening");
        let accept = async {
            while let Ok(seat) = room.clone().acquire_owned().await {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                };
                let _ = stream.set_nodelay(true);
                let _ = SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE);
                let stall = app.recorder.team().patience().limit().max(STALL_TIME_MIN);
                let usual_seat = usual_room.clone().try_acquire_owned();
                let is_surplus = usual_seat.is_err();
                let router = if is_surplus { surplus_router.clone() } else { router.clone() };
                let (stream, tls, app) = (Socket::new(stream, stall), tls.clone(), app.clone());
                open.spawn(async move {
                    match tls {
                        None => serve(stream, router, &app, is_surplus).await,
                        Some(tls) => {
                            if let Ok(Ok(stream)) =
                                tokio::time::timeout(head_time(is_surplus), tls.accept(stream))
                                    .await
                            {
                                serve(stream, router, &app, is_surplus).await;
                            }
                        }
                    }
                    drop((usual_seat, seat));
                });
                while open.try_join_next().is_some() {}
            }
        };
        tokio::select! {
            () = accept => {}
            () = stop => {}
        }
        drop(listener);
        app.is_stopping.send_replace(true);
        tracing::info!("stopping");
        let drained = tokio::time::timeout(DRAIN_TIME_MAX, async {
            while open.join_next().await.is_some() {}
        })
        .await;
        tracing::info!(is_drained = drained.is_ok(), "stopped");
    }
}

fn head_time(is_surplus: bool) -> Duration {
    if is_surplus { SURPLUS_HEAD_TIME_MAX } else { HEAD_TIME_MAX }
}

/// Serves one connection. A client that disconnects is no error.
async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    app: &App,
    is_surplus: bool,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(head_time(is_surplus))
        .keep_alive(!is_surplus)
        // hyper then keeps an answer's own bytes until they are sent, which is how they are counted.
        .writev(true)
        .max_buf_size(HEAD_BYTES_MAX)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .with_upgrades();
    let mut connection = std::pin::pin!(connection);
    app.metrics.connections.inc();
    tokio::select! {
        _ = connection.as_mut() => {}
        () = app.stopping() => {
            connection.as_mut().graceful_shutdown();
            drop(connection.await);
        }
    }
    app.metrics.connections.dec();
}
