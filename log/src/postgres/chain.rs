//! Looks for a chain of valid, unrevoked certificates from a server's to a trusted one.
//!
//! A certificate that carries a rule which is not checked here is refused.

use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};
use x509_parser::prelude::{
    CertificateRevocationList, ParsedExtension, X509Certificate, X509Version,
};

/// A server could otherwise send certificates that sign each other in countless orders.
const SIGNATURES_MAX: usize = 64;

pub(super) struct Search<'a> {
    pub(super) roots: Vec<X509Certificate<'a>>,
    /// The intermediate certificates that the server sent.
    pub(super) sent: Vec<X509Certificate<'a>>,
    /// Revocation lists. If there are any, each certificate's issuer must have one.
    pub(super) lists: Vec<CertificateRevocationList<'a>>,
    pub(super) now_seconds: i64,
    /// Whether the caller checks the authorities' name constraints.
    pub(super) are_constraints_checked: bool,
}

impl Search<'_> {
    pub(super) fn check(&self, leaf: &X509Certificate<'_>) -> Result<(), String> {
        self.climb(leaf, 0, &mut { SIGNATURES_MAX })
    }

    /// `height` counts the certificates below `subject`.
    fn climb(
        &self,
        subject: &X509Certificate<'_>,
        height: u32,
        signatures_left: &mut usize,
    ) -> Result<(), String> {
        let refusal = |reason: &str| format!("the certificate of {} {reason}", subject.subject());
        let is_trusted = self.roots.iter().any(|root| root.as_raw() == subject.as_raw());
        let is_own_issuer = subject.issuer().as_raw() == subject.subject().as_raw();
        self.check_alone(subject, height).map_err(refusal)?;
        // Only an issuer's key shows that a list is that issuer's.
        if is_trusted && (is_own_issuer || self.lists.is_empty()) {
            return self.check_unrevoked(subject, subject).map_err(refusal);
        }
        if [OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA]
            .contains(&subject.signature_algorithm.algorithm)
        {
            return Err(refusal("is signed with SHA-1"));
        }
        let mut failure = None;
        let roots = self.roots.iter().map(|root| (root, true));
        for (issuer, is_root) in roots.chain(self.sent.iter().map(|sent| (sent, false))) {
            let is_named = issuer.subject().as_raw() == subject.issuer().as_raw();
            if !is_named || issuer.as_raw() == subject.as_raw() || *signatures_left == 0 {
                continue;
            }
            *signatures_left -= 1;
            if subject.verify_signature(Some(issuer.public_key())).is_err() {
                continue;
            }
            let checked = if may_issue(issuer, is_root, height) {
                self.check_unrevoked(subject, issuer).map_err(refusal)
            } else {
                Err(refusal("is signed by one that may not sign it"))
            };
            match checked.and_then(|()| self.climb(issuer, height + 1, signatures_left)) {
                Ok(()) => return Ok(()),
                Err(cause) => failure = failure.or(Some(cause)),
            }
        }
        Err(failure.unwrap_or_else(|| {
            refusal("is not trusted; name it, or its authority's certificate, in sslrootcert")
        }))
    }

    fn check_alone(&self, subject: &X509Certificate<'_>, height: u32) -> Result<(), &'static str> {
        if self.now_seconds < subject.validity().not_before.timestamp() {
            return Err("is not valid yet");
        }
        if self.now_seconds > subject.validity().not_after.timestamp() {
            return Err("has expired");
        }
        let usage = subject.extended_key_usage();
        if !usage.is_ok_and(|usage| usage.is_none_or(|usage| usage.value.server_auth)) {
            return Err("is not meant for servers");
        }
        if height > 0
            && !self.are_constraints_checked
            && !matches!(subject.name_constraints(), Ok(None))
        {
            return Err("limits names, so the server's must have the host in subjectAltName");
        }
        let mut critical = subject.extensions().iter().filter(|extension| extension.critical);
        let are_understood = critical.all(|extension| {
            matches!(
                extension.parsed_extension(),
                ParsedExtension::BasicConstraints(_)
                    | ParsedExtension::CertificatePolicies(_)
                    | ParsedExtension::ExtendedKeyUsage(_)
                    | ParsedExtension::KeyUsage(_)
                    | ParsedExtension::NameConstraints(_)
                    | ParsedExtension::SubjectAlternativeName(_)
            )
        });
        if are_understood { Ok(()) } else { Err("has a critical extension that is not supported") }
    }

    fn check_unrevoked(
        &self,
        subject: &X509Certificate<'_>,
        issuer: &X509Certificate<'_>,
    ) -> Result<(), &'static str> {
        let mut is_covered = self.lists.is_empty();
        for list in &self.lists {
            if list.issuer().as_raw() != subject.issuer().as_raw()
                || list.verify_signature(issuer.public_key()).is_err()
            {
                continue;
            }
            if list.iter_revoked_certificates().any(|revoked| *revoked.serial() == subject.serial) {
                return Err("is revoked");
            }
            // A critical extension says that the list is only a part of the whole.
            is_covered |= list.last_update().timestamp() <= self.now_seconds
                && list.next_update().is_none_or(|end| self.now_seconds <= end.timestamp())
                && !list.extensions().iter().any(|extension| extension.critical);
        }
        is_covered.then_some(()).ok_or("has no current, complete revocation list from its issuer")
    }
}

/// `authorities_below` counts those between `issuer` and the server's certificate.
fn may_issue(issuer: &X509Certificate<'_>, is_root: bool, authorities_below: u32) -> bool {
    let is_authority = match issuer.basic_constraints() {
        Ok(Some(basic)) => {
            let length = basic.value.path_len_constraint;
            basic.value.ca && length.is_none_or(|length| authorities_below <= length)
        }
        // Version 1 has no way to say so.
        Ok(None) => {
            is_root
                && issuer.version() == X509Version::V1
                && issuer.issuer().as_raw() == issuer.subject().as_raw()
        }
        Err(_) => false,
    };
    let usage = issuer.key_usage();
    is_authority && usage.is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
}
