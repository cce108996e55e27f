//! Accepting connections, within limits.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use turnseal::Recorder;
use turnseal::store::Changes;

use crate::app::App;
use crate::guard::{self, Guard};
use crate::{Access, Error, Settings, api, page};

/// It leaves the store some of the usual 1,024 file descriptors.
const CONNECTIONS_MAX: usize = 640;
const HEAD_BYTES_MAX: usize = 64 << 10;
/// How long a request's head may take to come, and so how long a connection may idle.
const HEAD_TIME_MAX: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A server that listens, and answers once it is [run](Server::run).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    url: String,
    router: Router,
    app: Arc<App>,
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
        let refused = |cause| Error::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let address = listener.local_addr().map_err(refused)?;
        let url = guard.url(address);
        let changes = recorder.changes().await?;
        let app = Arc::new(App::new(recorder, settings, access.public_url.is_none()));
        let router = (api::router().route("/", axum::routing::get(page::serve)))
            .layer(axum::middleware::from_fn_with_state(Arc::new(guard), guard::admit))
            .with_state(app.clone());
        Ok(Self { listener, address, url, router, app, changes })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The viewer's address, with the token.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers requests. Dropping the future stops it and closes its connections; an append that
    /// was acknowledged is on disk by then.
    pub async fn run(self) {
        let Self { listener, router, app, changes, .. } = self;
        let (room, mut open) =
            (Arc::new(Semaphore::new(CONNECTIONS_MAX)), tokio::task::JoinSet::new());
        open.spawn(async move { app.keep_up(changes).await });
        while let Ok(seat) = room.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEAD_TIME_MAX)
                .max_buf_size(HEAD_BYTES_MAX)
                .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
            // A client that goes away is no fault.
            open.spawn(async move { drop((connection.await, seat)) });
            while open.try_join_next().is_some() {}
        }
    }
}
