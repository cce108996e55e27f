//! Accepts connections, limits their number and idle time, and shuts down gracefully.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use turnseal::Recorder;
use turnseal::store::Changes;

use crate::app::App;
use crate::error::Error;
use crate::guard::{self, Guard};
use crate::settings::{Access, Settings};
use crate::tls::Tls;
use crate::{api, page};

/// It leaves the store some of the usual 1,024 file descriptors.
const CONNECTIONS_MAX: usize = 640;
const HEAD_BYTES_MAX: usize = 64 << 10;
/// How long a request's head may take to come, and so how long a connection may idle.
const HEAD_TIME_MAX: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
/// How long requests may go on once the server is told to stop.
const DRAIN_TIME_MAX: Duration = Duration::from_secs(25);

/// A server that listens, and answers once it is [run](Server::run).
pub struct Server {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    address: SocketAddr,
    url: String,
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
        let url = guard.url(address);
        let changes = recorder.changes().await?;
        let app = App::new(recorder, settings, guard.is_local());
        let router = (api::router().route("/", axum::routing::get(page::serve)))
            .layer(axum::middleware::from_fn_with_state(
                (Arc::new(guard), app.clone()),
                guard::admit,
            ))
            // Without this, axum would build the layers anew for every request.
            .with_state(());
        Ok(Self { listener, tls, address, url, router, app, changes })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The viewer's address; with the token, if the server is for this machine alone.
    pub fn url(&self) -> &str {
        &self.url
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
        let (room, mut open, mut upkeep) =
            (Arc::new(Semaphore::new(CONNECTIONS_MAX)), JoinSet::new(), JoinSet::new());
        upkeep.spawn(app.clone().keep_up(changes));
        tracing::info!(%address, "listening");
        let accept = async {
            while let Ok(seat) = room.clone().acquire_owned().await {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                };
                let _ = stream.set_nodelay(true);
                let (tls, router, app) = (tls.clone(), router.clone(), app.clone());
                open.spawn(async move {
                    match tls {
                        None => serve(stream, router, &app).await,
                        Some(tls) => {
                            if let Ok(Ok(stream)) =
                                tokio::time::timeout(HEAD_TIME_MAX, tls.accept(stream)).await
                            {
                                serve(stream, router, &app).await;
                            }
                        }
                    }
                    drop(seat);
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

/// Serves one connection. A client that disconnects is no error.
async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router, app: &App) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME_MAX)
        .max_buf_size(HEAD_BYTES_MAX)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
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
