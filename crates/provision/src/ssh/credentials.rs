//! Logging in: by key, certificate, password or agent.

use std::sync::Arc;

use russh::client::{Handle, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, decode_secret_key};

use super::agent::Agent;
use super::connect::{Client, Failure};

/// A server may go on asking questions for ever.
const MAX_PROMPT_ROUNDS: usize = 5;

pub struct Credentials<'a> {
    pub user: &'a str,
    pub password: Option<&'a str>,
    pub key: Option<Arc<PrivateKey>>,
    pub certificate: Option<Certificate>,
}

/// Without the indentation of a heredoc or the marks of an editor.
pub fn tidy_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}

pub fn private_key(text: &str) -> Result<Arc<PrivateKey>, String> {
    if !text.contains("PRIVATE KEY-----") {
        return Err("the private key must be the text of a PEM file; to read one, use `file(...)`".into());
    }
    match decode_secret_key(&tidy_lines(text).collect::<Vec<_>>().join("\n"), None) {
        Ok(key) => Ok(Arc::new(key)),
        Err(error) if matches!(error, russh::keys::Error::KeyIsEncrypted) || text.contains("ENCRYPTED") => {
            Err("the private key has a passphrase; add it to an SSH agent instead".into())
        }
        Err(error) => Err(format!("the private key cannot be read ({error})")),
    }
}

impl<'a> Credentials<'a> {
    pub fn new(
        user: &'a str,
        password: Option<&'a str>,
        key: Option<&str>,
        certificate: Option<&str>,
    ) -> Result<Credentials<'a>, String> {
        let certificate = certificate.filter(|_| key.is_some()).map(|text| {
            Certificate::from_openssh(tidy_lines(text).next().unwrap_or_default())
                .map_err(|error| format!("the certificate cannot be read ({error})"))
        });
        Ok(Credentials {
            user,
            password,
            key: key.map(private_key).transpose()?,
            certificate: certificate.transpose()?,
        })
    }

    /// Tries each way in turn, which also satisfies a server that wants several.
    pub async fn log_in(&self, server: &mut Handle<Client>, agent: Option<&Agent>) -> Result<(), Failure> {
        if server.authenticate_none(self.user).await?.success()
            || self.by_key(server).await?
            || self.by_password(server).await?
            || self.by_agent(server, agent).await?
        {
            return Ok(());
        }
        let ways =
            [("private key", self.key.is_some()), ("password", self.password.is_some()), ("agent", agent.is_some())];
        let tried: Vec<&str> = ways.iter().filter(|(_, given)| *given).map(|(way, _)| *way).collect();
        let tried = if tried.is_empty() {
            "no key, password or agent was given".into()
        } else {
            format!("tried: {}", tried.join(", "))
        };
        Err(format!("it refused the user {:?} ({tried})", self.user).into())
    }

    async fn by_key(&self, server: &mut Handle<Client>) -> Result<bool, Failure> {
        let Some(key) = &self.key else { return Ok(false) };
        let key = PrivateKeyWithHashAlg::new(key.clone(), rsa_hash(server, key.public_key()).await?);
        let result = match &self.certificate {
            Some(certificate) => server.authenticate_openssh_cert(self.user, key, certificate.clone()).await,
            None => server.authenticate_publickey(self.user, key).await,
        };
        Ok(result?.success())
    }

    async fn by_password(&self, server: &mut Handle<Client>) -> Result<bool, Failure> {
        let Some(password) = self.password else { return Ok(false) };
        if server.authenticate_password(self.user, password).await?.success() {
            return Ok(true);
        }
        let mut response = server.authenticate_keyboard_interactive_start(self.user, None).await?;
        for _ in 0..MAX_PROMPT_ROUNDS {
            let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = response else { break };
            response = server.authenticate_keyboard_interactive_respond(vec![password.into(); prompts.len()]).await?;
        }
        Ok(matches!(response, KeyboardInteractiveAuthResponse::Success))
    }

    async fn by_agent(&self, server: &mut Handle<Client>, agent: Option<&Agent>) -> Result<bool, Failure> {
        let Some(agent) = agent else { return Ok(false) };
        let unreachable = |error| format!("the SSH agent does not answer ({error})");
        let mut signer = AgentClient::connect_uds(&agent.socket).await.map_err(unreachable)?;
        let mut identities = signer.request_identities().await.map_err(unreachable)?;
        // Servers hang up after a few wrong keys.
        identities.sort_by_key(|identity| !agent.prefers(identity));
        for identity in identities {
            let hash = rsa_hash(server, &identity.public_key()).await?;
            let result = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    server.authenticate_publickey_with(self.user, key, hash, &mut signer).await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    server.authenticate_certificate_with(self.user, certificate, hash, &mut signer).await
                }
            };
            if server.is_closed() {
                return Err(
                    "it hung up on the agent's keys; if there are many, choose one with `agent_identity`".into()
                );
            }
            if result?.success() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

async fn rsa_hash(server: &Handle<Client>, key: &PublicKey) -> Result<Option<HashAlg>, Failure> {
    Ok(if key.algorithm().is_rsa() { server.best_supported_rsa_hash().await?.flatten() } else { None })
}
