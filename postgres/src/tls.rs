//! [libpq's `sslmode`][docs], on rustls.
//!
//! [docs]: https://www.postgresql.org/docs/current/libpq-ssl.html#LIBPQ-SSL-PROTECTION

use std::path::Path;
use std::sync::Arc;

use lakewright_core::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::address::{Address, Variables};

const SYSTEM_ROOTS: &str = "system";

pub struct Tls {
    /// The ways to connect, in the order in which they are tried.
    pub attempts: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

impl Tls {
    pub fn of(address: &Address, variables: &Variables) -> Result<Self> {
        let has_system_roots = address.get("sslrootcert") == Some(SYSTEM_ROOTS);
        let mode = address.get("sslmode").unwrap_or(if has_system_roots {
            "verify-full"
        } else {
            "prefer"
        });
        let attempts: &[_] = match mode {
            _ if has_system_roots && mode != "verify-full" => {
                return Err(Error::usage("sslrootcert=system needs sslmode=verify-full"));
            }
            _ if address.parts()[0].starts_with('/') => &[SslMode::Disable],
            "disable" => &[SslMode::Disable],
            "allow" => &[SslMode::Disable, SslMode::Require],
            "prefer" => &[SslMode::Prefer, SslMode::Disable],
            "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
            _ => {
                return Err(Error::usage(format!("{mode:?} is no sslmode"))
                    .with_remedy("use disable, allow, prefer, require, verify-ca or verify-full"));
            }
        };
        let file = |parameter, name| {
            address
                .file(parameter, &format!(".postgresql/{name}"), variables)
                .filter(|it| it.exists())
        };
        // Under any mode, libpq checks the certificate's issuer if there is a file to check it by.
        let trusted = match file("sslrootcert", "root.crt") {
            _ if has_system_roots => Some(rustls_native_certs::load_native_certs().certs),
            Some(path) => Some(certificates(&path)?),
            None if mode.starts_with("verify") && attempts == [SslMode::Require] => {
                return Err(Error::usage(format!("sslmode={mode} needs a root certificate"))
                    .with_remedy("name its file with sslrootcert, or set sslrootcert=system"));
            }
            None => None,
        };
        #[expect(deprecated, reason = "the clouds' clients use ring, and one provider is enough")]
        let provider = ring::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { trusted, checks_name: mode == "verify-full", algorithms };
        let builder = ClientConfig::builder_with_provider(provider.into());
        let builder = builder.with_safe_default_protocol_versions().map_err(Error::failed)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match file("sslcert", "postgresql.crt").zip(file("sslkey", "postgresql.key")) {
            Some((chain, path)) => {
                let key =
                    PrivateKeyDer::from_pem_file(&path).map_err(|it| unreadable(&path, it))?;
                let config = builder.with_client_auth_cert(certificates(&chain)?, key);
                config.map_err(|cause| unreadable(&path, cause))?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Self { attempts, connector: MakeRustlsConnect::new(config) })
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    read.map_err(|cause| unreadable(path, cause))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("{path:?} cannot be read: {cause}"))
}

#[derive(Debug)]
struct Verifier {
    /// With none, any certificate will do.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A certificate that signs itself is its own root, which rustls takes for no server's.
        if !trusted.contains(certificate) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
