//! TLS as the settings and the files in `~/.postgresql` ask for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use tokio_postgres_rustls::MakeRustlsConnect;
use turnseal_platform::{others_access, owner};
use x509_parser::{parse_x509_certificate, parse_x509_crl};

use super::settings::Settings;
use super::verifier::Verifier;

/// A connector that trusts nobody and reads no files. The driver needs one even without TLS.
pub(super) fn unused() -> Result<MakeRustlsConnect, String> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|cause| cause.to_string())?;
    let config = builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}

pub(super) fn connector(settings: &Settings) -> Result<MakeRustlsConnect, String> {
    let provider = provider();
    let root_file =
        settings.tls_file("sslrootcert", "root.crt").filter(|file| file != Path::new("system"));
    let roots = match &root_file {
        Some(file) => certificates(file).map_err(at(settings, "sslrootcert", file))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let lists = revocation_lists(settings, root_file.is_some())?;
    let verifier = Verifier::new(roots, lists, provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(settings)?)
        .map_err(|cause| cause.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity(settings, &provider)? {
        Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = settings.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true);
    // A server takes sslnegotiation=direct only from a client that names the protocol.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "the other provider takes minutes to build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn at(settings: &Settings, name: &str, file: &Path) -> impl Fn(String) -> String {
    let start = settings.refusal(name, &format!("cannot be used: {}", file.display()));
    move |cause| format!("{start}: {cause}")
}

fn versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let names = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let bound = |name, default| match settings.get(name) {
        Some(_) => settings.choice(name, &names).map(|minor| minor.unwrap_or(default)),
        None => Ok(default),
    };
    let range = bound("ssl_min_protocol_version", 2)?..=bound("ssl_max_protocol_version", 3)?;
    let spoken = [(3, &TLS13), (2, &TLS12)].into_iter();
    let versions: Vec<_> = spoken.filter(|(n, _)| range.contains(n)).map(|(_, v)| v).collect();
    if versions.is_empty() {
        let reason = "and the minimum allow neither TLSv1.2 nor TLSv1.3";
        return Err(settings.refusal("ssl_max_protocol_version", reason));
    }
    Ok(versions)
}

/// All that a PEM file holds of one kind, or the one thing in a DER file.
fn objects<T: PemObject + From<Vec<u8>>>(file: &Path) -> Result<Vec<T>, String> {
    let bytes = std::fs::read(file).map_err(|cause| cause.to_string())?;
    let found = T::pem_slice_iter(&bytes).collect::<Result<Vec<_>, _>>();
    // The cause would quote the file, which may hold a key too.
    let found = found.map_err(|_| "its PEM is damaged")?;
    Ok(if found.is_empty() { vec![bytes.into()] } else { found })
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = objects::<CertificateDer<'static>>(file)?;
    let has_one = found.iter().any(|one| parse_x509_certificate(one).is_ok());
    if has_one { Ok(found) } else { Err("it holds no certificate".into()) }
}

/// The revocation lists to apply. The user's `root.crl` does not apply to the system's authorities.
fn revocation_lists(
    settings: &Settings,
    has_own_roots: bool,
) -> Result<Vec<CertificateRevocationListDer<'static>>, String> {
    let mut files = Vec::from_iter(settings.get("sslcrl").map(|file| ("sslcrl", file.into())));
    if let Some(folder) = settings.get("sslcrldir").map(Path::new) {
        let found = hashed_lists(folder).map_err(at(settings, "sslcrldir", folder))?;
        files.extend(found.into_iter().map(|file| ("sslcrldir", file)));
    }
    if files.is_empty() && has_own_roots {
        files.extend(settings.tls_file("sslcrl", "root.crl").map(|file| ("sslcrl", file)));
    }
    let mut lists = Vec::<CertificateRevocationListDer<'static>>::new();
    for (name, file) in files {
        let (known, failed) = (lists.len(), at(settings, name, &file));
        lists.extend(objects(&file).map_err(&failed)?);
        if lists.iter().skip(known).any(|list| parse_x509_crl(list).is_err()) {
            return Err(failed("it is no revocation list".into()));
        }
    }
    Ok(lists)
}

/// `openssl rehash` names each list `HASH.r0`, `HASH.r1` and so on.
fn hashed_lists(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let is_list = |file: &PathBuf| {
        let number = file.extension().and_then(|ending| ending.to_str()?.strip_prefix('r'));
        number.is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let files = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut files = files.map_err(|cause| cause.to_string())?;
    files.retain(is_list);
    if files.is_empty() { Err("it has no lists; run openssl rehash".into()) } else { Ok(files) }
}

/// The client's certificate and key, if it has them.
fn identity(
    settings: &Settings,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, String> {
    if settings.choice("sslcertmode", &[("disable", false), ("allow", true)])? == Some(false) {
        return Ok(None);
    }
    let Some(file) = settings.tls_file("sslcert", "postgresql.crt") else {
        return match settings.get("sslkey") {
            Some(_) => Err(settings.refusal("sslkey", "needs its certificate in sslcert")),
            None => Ok(None),
        };
    };
    let chain = certificates(&file).map_err(at(settings, "sslcert", &file))?;
    let key_file = settings.tls_file("sslkey", "postgresql.key");
    let key_file = key_file.ok_or_else(|| format!("{} needs its key in sslkey", file.display()))?;
    let failed = at(settings, "sslkey", &key_file);
    let key = provider.key_provider.load_private_key(private_key(&key_file).map_err(&failed)?);
    let key = key.map_err(|cause| failed(cause.to_string()))?;
    // rustls would compare them, but cannot read the version 1 certificates that `openssl x509` makes.
    let own = chain.first().and_then(|first| parse_x509_certificate(first).ok());
    if key.public_key().as_deref() != own.as_ref().map(|(_, own)| own.public_key().raw) {
        return Err(failed(format!("it is not the key of {}", file.display())));
    }
    Ok(Some(CertifiedKey::new(chain, key)))
}

fn private_key(file: &Path) -> Result<PrivateKeyDer<'static>, String> {
    let metadata = file.metadata().map_err(|cause| cause.to_string())?;
    // A key that root owns may be readable by its group, as in libpq.
    let allowed = if owner(&metadata) == Some(0) { 0o040 } else { 0 };
    if others_access(&metadata) & !allowed != 0 {
        return Err("others have access to it; chmod 600 it".into());
    }
    let bytes = std::fs::read(file).map_err(|cause| cause.to_string())?;
    if memchr::memmem::find(&bytes, b"ENCRYPTED").is_some() {
        return Err("encrypted keys are not supported; decrypt it with openssl pkey".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| PrivateKeyDer::try_from(bytes));
    key.map_err(|_| "it holds no unencrypted private key".into())
}
