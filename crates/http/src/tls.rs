//! The root certificates and the client certificate of a TLS connection.

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use ureq::tls::Certificate;

use crate::verifier::Verifier;
use crate::{Result, failed};

#[derive(Clone, Debug, Default)]
pub struct Tls {
    /// Replace the system's.
    pub roots: Option<Vec<Certificate<'static>>>,
    pub identity: Option<Arc<CertifiedKey>>,
    pub skip_verification: bool,
}

impl Tls {
    pub fn from_pem(authorities: Option<&str>, certificate: Option<&str>, key: Option<&str>) -> Result<Tls> {
        let parse =
            |pem, subject| certificates(pem).ok_or_else(|| failed(format!("{subject} is not a certificate in PEM")));
        let identity = match (certificate, key) {
            (None, None) => None,
            (Some(certificate), Some(key)) => Some(
                identity(&parse(certificate, "the client certificate")?, key)
                    .ok_or_else(|| failed("the client key is not the unencrypted key of the client certificate"))?,
            ),
            _ => return Err(failed("a client certificate and its key must be given together")),
        };
        let roots = authorities.map(|pem| parse(pem, "the certificate authority")).transpose()?;
        Ok(Tls { roots, identity, skip_verification: false })
    }

    /// Slow if it loads the system's certificates. Without `checks_name`, a certificate for any host is accepted.
    pub fn client_config(&self, checks_name: bool) -> Result<ClientConfig, &'static str> {
        let roots = (!self.skip_verification).then(|| self.roots.clone().unwrap_or_else(load_system_roots));
        if roots.as_ref().is_some_and(Vec::is_empty) {
            return Err("no trusted certificates were found; set SSL_CERT_FILE");
        }
        let builder = ClientConfig::builder_with_provider(Arc::new(create_crypto_provider()));
        let builder = builder.with_safe_default_protocol_versions().map_err(|_| "no version of TLS is usable")?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier::new(roots, checks_name)));
        Ok(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.clone()))),
            None => builder.with_no_client_auth(),
        })
    }
}

#[expect(deprecated, reason = "the other provider is slow to build, and adds only post-quantum key exchange")]
pub(crate) fn create_crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn load_system_roots() -> Vec<Certificate<'static>> {
    rustls_native_certs::load_native_certs().certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}

pub fn certificates(pem: &str) -> Option<Vec<Certificate<'static>>> {
    let all =
        CertificateDer::pem_slice_iter(pem.as_bytes()).map(|der| Some(Certificate::from_der(&der.ok()?).to_owned()));
    all.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
}

/// `None` unless the key is that of the chain's first certificate.
pub fn identity(chain: &[Certificate<'static>], key_pem: &str) -> Option<Arc<CertifiedKey>> {
    let der = chain.iter().map(|certificate| certificate.der().to_vec().into()).collect();
    CertifiedKey::from_der(der, PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).ok()?, &create_crypto_provider())
        .ok()
        .map(Arc::new)
}
