//! Decides whether a server's certificate is to be trusted.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use ureq::tls::Certificate;

/// Also accepts a leaf certificate that is itself trusted. `openssl req -x509` marks such a certificate as a CA, which
/// rustls rejects for a server and Terraform accepts.
#[derive(Debug)]
pub struct Verifier {
    trusted: Option<Vec<Certificate<'static>>>,
    anchors: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type TlsResult<T> = Result<T, rustls::Error>;

impl Verifier {
    /// If `trusted` is `None`, every certificate is accepted, and the connection is encrypted but not authenticated.
    pub fn new(trusted: Option<Vec<Certificate<'static>>>, checks_name: bool) -> Verifier {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(trusted.iter().flatten().map(|root| root.der().into()));
        let algorithms = crate::tls::create_crypto_provider().signature_verification_algorithms;
        Verifier { trusted, anchors, checks_name, algorithms }
    }

    /// Without verification, also accepts an X.509 version 1 certificate, which rustls cannot parse.
    fn ignore_if_unverified(&self, error: rustls::Error) -> TlsResult<HandshakeSignatureValid> {
        if self.trusted.is_none() { Ok(HandshakeSignatureValid::assertion()) } else { Err(error) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(leaf)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.anchors, intermediates, now, self.algorithms.all)
        {
            // An expired certificate has an error of its own, which comes first.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_) | CertificateError::UnknownIssuer))
                if trusted.iter().any(|root| root.der() == leaf.as_ref()) => {}
            result => result?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
            .or_else(|error| self.ignore_if_unverified(error))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
            .or_else(|error| self.ignore_if_unverified(error))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
