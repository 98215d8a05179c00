//! Finds the SSH agent, and the key in it that `agent_identity` means.

use std::path::PathBuf;

use russh::keys::PublicKey;
use russh::keys::agent::AgentIdentity;

use super::credentials::private_key;

pub struct Agent {
    pub socket: PathBuf,
    /// `agent_identity`: the comment of a key, or the path of its file.
    preferred_name: Option<String>,
    preferred_key: Option<PublicKey>,
}

impl Agent {
    /// Unless `agent` is set, it is used if there is one.
    pub fn find(wanted: Option<bool>, identity: Option<&str>) -> Result<Option<Agent>, String> {
        let socket = std::env::var_os("SSH_AUTH_SOCK").filter(|socket| !socket.is_empty());
        let socket = match (wanted, socket) {
            (Some(true), None) => return Err("`agent` is true, but SSH_AUTH_SOCK names no SSH agent.".into()),
            (Some(false), _) | (None, None) => return Ok(None),
            (_, Some(socket)) => socket.into(),
        };
        let preferred_key = identity.and_then(|path| {
            let files =
                [format!("{path}.pub"), path.into()].map(|path| std::fs::read_to_string(super::local_path(&path)));
            files.into_iter().flatten().find_map(|text| {
                PublicKey::from_openssh(text.trim())
                    .ok()
                    .or_else(|| Some(private_key(&text).ok()?.public_key().clone()))
            })
        });
        Ok(Some(Agent { socket, preferred_name: identity.map(Into::into), preferred_key }))
    }

    pub fn prefers(&self, identity: &AgentIdentity) -> bool {
        self.preferred_key.as_ref().is_some_and(|key| key.key_data() == identity.public_key().key_data())
            || self.preferred_name.as_ref().is_some_and(|name| identity.comment().ends_with(name))
    }
}
