//! The errors of starting a server.

use std::net::SocketAddr;

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Tokens and sessions would cross a network in the clear.
    #[error("{0} is not a loopback address, and neither the server nor a proxy provides TLS")]
    Exposed(SocketAddr),
    /// The public URL has another scheme, or a query.
    #[error(
        "the public URL must be like https://turnseal.example.com or https://example.com/turnseal"
    )]
    PublicUrl,
    /// The token could be guessed, or would not pass through a URL.
    #[error(
        "a token has at least 16 characters, all of them letters, digits, '-', '_', '.' or '~'"
    )]
    Token,
    /// A certificate or its key cannot be read, or they do not fit.
    #[error("cannot use {} for TLS: {cause}", path.display())]
    Tls {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong.
        cause: String,
    },
    /// The system has no randomness for a token.
    #[error("cannot draw a token: {0}")]
    Random(String),
    /// The system refused the address.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The refusal.
        cause: std::io::Error,
    },
    /// The store refused or failed.
    #[error(transparent)]
    Store(#[from] turnseal::Error),
}
