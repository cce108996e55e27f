//! The other end of a push or a pull.

use std::path::PathBuf;

use anyhow::{Context, Result};
use turnseal::Recorder;
use turnseal::store::IfAbsent;
use turnseal::team::{Peer, Remote};

use crate::commands::read_text;
use crate::store::Location;

#[derive(clap::Args, Clone, Default)]
pub(crate) struct TokenArgs {
    /// A file that holds the server's token [default: the value of TURNSEAL_TOKEN]
    #[arg(long, value_name = "FILE", env = "TURNSEAL_TOKEN_FILE", hide_env_values = true)]
    token_file: Option<PathBuf>,
}

/// A server or a store, of which nothing has been asked yet.
#[derive(Clone)]
pub(crate) enum Address {
    Server(String, Box<Remote>),
    Store(Location),
}

pub(crate) enum Other {
    Server(Box<Remote>),
    Store(Recorder),
}

impl Address {
    pub(crate) fn new(given: String, token: &TokenArgs) -> Result<Self> {
        if !["http://", "https://"].iter().any(|scheme| given.starts_with(scheme)) {
            // A host's name without its scheme must not become a folder, and a push seem to have gone there.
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
        Ok(Self::Server(given.clone(), Remote::new(&given, token.trim())?.into()))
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
