//! `turnseal serve`

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use turnseal::Recorder;
use turnseal::store::IfAbsent;
use turnseal_platform::signals::Shutdown;
use turnseal_server::{Access, Error, Server, Settings, Tls};

use crate::config;
use crate::context::{Context, Status};
use crate::flags::rules::{MaskArgs, RulesArgs};
use crate::live::hooks::keep_collecting;
use crate::live::reconnection::KeptKey;
use crate::live::watch;
use crate::output::{note, say};
use crate::render::PLAIN;

const USUAL_PORT: u16 = 7325;
/// How often the hooks' inbox is looked at, in case no `watch` empties it.
const INBOX_TICK: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(
    after_help = "It prints its URL, which holds a new token unless TURNSEAL_TOKEN sets one.\n\
    For a team, with --tls-cert or --public-url, people come with tokens from `turnseal token`.\n\
    Example: turnseal serve --watch"
)]
pub(crate) struct Args {
    /// An address, or a port on loopback; 0 is any [default: 127.0.0.1:7325, or any port if that is taken]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// The https URL of a proxy in front of it, with any path; an address beyond loopback needs this or --tls-cert
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Speak TLS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Log each request as a line of JSON on standard error, as a server for a team always does
    #[arg(long)]
    log: bool,
    /// Also import from the agents' folders as they write, as `turnseal watch` does
    #[arg(long)]
    watch: bool,
    /// Print the OpenAPI description of the HTTP API instead
    #[arg(long, conflicts_with_all = ["listen", "public_url", "watch"])]
    openapi: bool,
}

impl Args {
    fn is_for_team(&self) -> bool {
        self.public_url.is_some() || self.tls_cert.is_some()
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix(':').unwrap_or(text).parse::<u16>();
    let named = || text.to_socket_addrs().ok()?.min();
    (port.ok().map(|port| (Ipv4Addr::LOCALHOST, port).into()))
        .or_else(named)
        .ok_or("use a port, or an address such as 127.0.0.1:7325")
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    if args.openapi {
        let document = turnseal_server::openapi();
        return say!(context.out, "{document:#}").map(|()| Status::Success);
    }
    let (mut settings, recorder) = (
        config::server_settings(RulesArgs::usual().load()?)?,
        context.store.open(IfAbsent::Create)?,
    );
    (settings.masks, settings.sources) = (!context.no_mask, context.store.sources().ok());
    let mut shutdown = Shutdown::listen()?;
    let server = bind(&args, &recorder.without_person(), settings, context).await?;
    match context.json {
        true => context.out.json_lines([serde_json::json!({ "url": server.url() })])?,
        false => context.out.line(PLAIN, server.url())?,
    }
    context.out.flush()?;
    let is_logging = args.log || args.is_for_team();
    if is_logging {
        let logger = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
        logger.with_writer(std::io::stderr).try_init().map_err(|cause| anyhow!(cause))?;
        server.log_waits();
    }
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = tokio::spawn(server.run_until(async { drop(stopped.await) }));
    let followed = if args.watch {
        watch::follow(watch::Args::usual(), recorder.clone(), context).await.map(drop)
    } else {
        if !is_logging {
            note!("open that address in a browser; Ctrl-C stops");
        }
        tokio::select! {
            () = shutdown.asked() => Ok(()),
            failed = collect_hooks(&recorder, context) => failed,
        }
    };
    drop(stop);
    tokio::select! {
        _ = serving => {}
        () = shutdown.asked(), if !args.watch => {}
    }
    followed.and(recorder.close().await.map_err(Into::into)).map(|()| Status::Success)
}

async fn bind(
    args: &Args,
    recorder: &Recorder,
    settings: Settings,
    context: &Context,
) -> Result<Server> {
    let mut access = Access::new(args.listen.unwrap_or((Ipv4Addr::LOCALHOST, USUAL_PORT).into()));
    let given = std::env::var("TURNSEAL_TOKEN").ok().filter(|token| !token.is_empty());
    let kept = |address| {
        KeptKey::of(&context.store, address).filter(|_| given.is_none() && !args.is_for_team())
    };
    (access.token, access.reconnection_key) =
        (given.clone(), kept(access.listen).and_then(|kept| kept.read()));
    access.public_url.clone_from(&args.public_url);
    access.tls = args
        .tls_cert
        .clone()
        .zip(args.tls_key.clone())
        .map(|(certificate, key)| Tls::new(certificate, key));
    let mut bound = Server::bind(recorder.clone(), settings.clone(), access.clone()).await;
    if args.listen.is_none() && !args.is_for_team() && matches!(bound, Err(Error::Listen { .. })) {
        access.listen.set_port(0);
        access.reconnection_key = None;
        bound = Server::bind(recorder.clone(), settings, access).await;
    }
    if let Ok(server) = &bound
        && let Some(renewal) =
            kept(server.address()).and_then(|kept| kept.renew(server.reconnection_key()?))
    {
        tokio::spawn(renewal);
    }
    bound.map_err(|error| match error {
        Error::Exposed(_) => {
            anyhow!("{error}; give --tls-cert and --tls-key, name a proxy with --public-url, or tunnel to loopback with ssh -L")
        }
        Error::Token => anyhow!("TURNSEAL_TOKEN: {error}"),
        Error::Store(error) => error.into(),
        error => error.into(),
    })
}

async fn collect_hooks(recorder: &Recorder, context: &Context) -> Result<()> {
    // A team's server may have no home, and then has no hooks.
    let Ok(inbox) = context.store.inbox() else { return std::future::pending().await };
    let mask = MaskArgs::usual().rules()?;
    match keep_collecting(recorder, &inbox, mask.as_ref(), INBOX_TICK).await {}
}
