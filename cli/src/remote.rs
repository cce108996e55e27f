//! The server or store at the other end of a push or a pull, and the flags that say how to reach
//! it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use turnseal::store::IfAbsent;
use turnseal::team::{Peer, PushOptions, Remote, Transferred};
use turnseal::{Recorder, Rules};

use crate::flags::filter;
use crate::input::read_text;
use crate::store::{Location, patience};

#[derive(clap::Args, Clone, Default)]
pub(crate) struct TokenArgs {
    /// A file that holds the server's token [default: the value of TURNSEAL_TOKEN]
    #[arg(long, value_name = "FILE", env = "TURNSEAL_TOKEN_FILE", hide_env_values = true)]
    token_file: Option<PathBuf>,
}

/// A server or a store that has not been contacted yet.
#[derive(Clone)]
pub(crate) enum Address {
    Server(String, Box<Remote>),
    Store(Location),
}

/// An [`Address`] that has been opened.
pub(crate) enum Other {
    Server(Box<Remote>),
    Store(Recorder),
}

impl Address {
    pub(crate) fn new(given: String, token: &TokenArgs) -> Result<Self> {
        if !["http://", "https://"].iter().any(|scheme| given.starts_with(scheme)) {
            // Otherwise a host name without its scheme would become a new folder, and the push would
            // seem to succeed.
            let is_path = ["/", "./", "../", "sled:", "postgres"]
                .iter()
                .any(|start| given.starts_with(start) && given.contains([':', '/']));
            anyhow::ensure!(
                is_path || std::path::Path::new(&given).is_dir(),
                "`{given}` is no URL and no folder; write https://{given} for a server, or ./{given} for a new store"
            );
            return Ok(Self::Store(Location::new(Some(given.into()))));
        }
        let token = match &token.token_file {
            Some(file) => Some(read_text(file)?),
            None => std::env::var("TURNSEAL_TOKEN").ok(),
        };
        let token = token.filter(|token| !token.trim().is_empty());
        let token =
            token.context("a server needs a token; set TURNSEAL_TOKEN, or give --token-file")?;
        let remote = Remote::new(&given, token.trim())?.with_patience(patience()?);
        Ok(Self::Server(given, remote.into()))
    }

    pub(crate) fn name(&self) -> Result<String> {
        match self {
            Self::Server(url, _) => Ok(url.clone()),
            Self::Store(location) => location.name(),
        }
    }

    pub(crate) fn open(&self, if_absent: IfAbsent) -> Result<Other> {
        Ok(match self {
            Self::Server(_, remote) => Other::Server(remote.clone()),
            Self::Store(location) => Other::Store(location.open(if_absent)?),
        })
    }
}

impl Other {
    pub(crate) fn peer(&self) -> &dyn Peer {
        match self {
            Self::Server(remote) => &**remote,
            Self::Store(recorder) => recorder,
        }
    }
}

#[derive(clap::Args, Default)]
pub(crate) struct Sending {
    /// Only sessions of this project, a folder or its name; may be repeated
    #[arg(
        long = "project",
        value_name = "DIR",
        env = "TURNSEAL_PUSH_PROJECTS",
        value_delimiter = ',',
        hide_env_values = true
    )]
    projects: Vec<String>,
    #[command(flatten)]
    token: TokenArgs,
}

/// Where a push goes, and what it sends.
pub(crate) struct Target {
    pub(crate) address: Address,
    pub(crate) options: PushOptions,
}

impl Sending {
    pub(crate) fn to(self, given: String, mask: Option<Rules>) -> Result<Target> {
        let projects = self.projects.iter().map(|project| filter::project(project));
        let (address, mut options) = (Address::new(given, &self.token)?, PushOptions::default());
        (options.projects, options.mask) = (projects.collect(), mask);
        options.relay = matches!(address, Address::Store(_));
        Ok(Target { address, options })
    }
}

impl Target {
    pub(crate) async fn push(&self, recorder: &Recorder, with_views: bool) -> Result<Transferred> {
        let address = self.address.clone();
        let other = tokio::task::spawn_blocking(move || address.open(IfAbsent::Create)).await??;
        let done = recorder.push_with(other.peer(), &self.options).await?;
        if let Other::Store(store) = other {
            if with_views {
                store.team().try_refresh_views().await?;
            }
            store.close().await?;
        }
        Ok(done)
    }
}

pub(crate) fn kept(session: &str) -> String {
    format!(
        "{session}: the receiver keeps what was erased, until it is accepted there with `turnseal erasures accept`"
    )
}
