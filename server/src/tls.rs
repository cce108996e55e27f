//! Loads the server's TLS certificate and key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::error::Error;

/// Files in PEM.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tls {
    /// The certificate, and then those that sign it.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

fn unfit<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    |cause| Error::Tls { path: path.to_owned(), cause: cause.to_string() }
}

impl Tls {
    /// The certificate and the key in these files.
    pub fn new(certificate: PathBuf, key: PathBuf) -> Self {
        Self { certificate, key }
    }

    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain = chain.map_err(unfit(&self.certificate))?;
        let key = PrivateKeyDer::from_pem_file(&self.key).map_err(unfit(&self.key))?;
        #[allow(deprecated, reason = "the other provider takes minutes to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(unfit(&self.certificate))?).into())
    }
}
