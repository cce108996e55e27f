//! Checks a server's certificate and name, as libpq's `verify-full` does.
//!
//! rustls takes only what a browser would. PostgreSQL's manual makes other certificates: ones that
//! are their own authority, of version 1, or with the host in the common name alone. So every chain
//! is checked by [`Search`], and one whose certificate is of the usual kind by rustls as well.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme,
};
use x509_parser::prelude::{GeneralName, X509Certificate};
use x509_parser::{parse_x509_certificate, parse_x509_crl};

use super::chain::Search;

#[derive(Debug)]
pub(super) struct Verifier {
    roots: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
    lists: Vec<CertificateRevocationListDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        roots: Vec<CertificateDer<'static>>,
        lists: Vec<CertificateRevocationListDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.iter().cloned());
        Self { roots, anchors, lists, algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let refuse = |cause: String| Error::Other(OtherError(Arc::new(io::Error::other(cause))));
        let leaf = parse(own)?;
        let usual = ParsedCertificate::try_from(own).ok().filter(|usual| {
            !leaf.is_ca() && !self.roots.contains(own) && verify_server_name(usual, host).is_ok()
        });
        let lists = self.lists.iter().map(|list| parse_x509_crl(list).map(|(_, list)| list));
        let search = Search {
            roots: self.roots.iter().filter_map(|root| parse(root).ok()).collect(),
            sent: sent.iter().filter_map(|sent| parse(sent).ok()).collect(),
            lists: lists.collect::<Result<_, _>>().map_err(|cause| refuse(cause.to_string()))?,
            now_seconds: now.as_secs().try_into().unwrap_or(i64::MAX),
            are_constraints_checked: usual.is_some(),
        };
        search.check(&leaf).map_err(refuse)?;
        if let Some(usual) = &usual {
            let (anchors, algorithms) = (&self.anchors, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(usual, anchors, sent, now, algorithms)?;
        } else if !is_for(&leaf, &host.to_str()) {
            return Err(refuse(format!("the server's certificate is not for {}", host.to_str())));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(own).is_ok() {
            return crypto::verify_tls12_signature(message, own, signed, &self.algorithms);
        }
        // Only for TLS 1.3 does rustls check a signature with a bare key.
        let leaf = parse(own)?;
        let key = &leaf.public_key().subject_public_key.data;
        let offered = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        offered
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok())
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let leaf = parse(own)?;
        let key = leaf.public_key().raw.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    match parse_x509_certificate(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err(CertificateError::BadEncoding.into()),
    }
}

/// The common name counts only where no alternative name is of the host's kind: a name or an address.
fn is_for(leaf: &X509Certificate<'_>, host: &str) -> bool {
    let Ok(extension) = leaf.subject_alternative_name() else { return false };
    let names = extension.map_or(&[][..], |extension| &extension.value.general_names);
    let address = host.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let mut has_its_kind = false;
    for name in names {
        let (is_its_kind, is_match) = match name {
            GeneralName::DNSName(name) => (address.is_none(), matches(name, host)),
            GeneralName::IPAddress(ip) => (address.is_some(), address.as_deref() == Some(*ip)),
            GeneralName::Invalid(..) => (true, false),
            _ => continue,
        };
        if is_match {
            return true;
        }
        has_its_kind |= is_its_kind;
    }
    let common = leaf.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
    !has_its_kind && common.is_some_and(|name| matches(name, host))
}

/// A leading `*.` stands for one label of a name.
fn matches(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => {
            !domain.is_empty()
                && domain.eq_ignore_ascii_case(rest)
                && host.parse::<IpAddr>().is_err()
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label() {
        assert!(matches("*.Example.com", "db.example.com") && matches("DB", "db"));
        for host in ["example.com", "a.db.example.com", "db.example.com.org", "dbexample.com"] {
            assert!(!matches("*.example.com", host), "{host}");
        }
        assert!(
            !matches("*", "db") && !matches("d*.a", "db.a") && !matches("*.0.0.1", "127.0.0.1")
        );
    }
}
