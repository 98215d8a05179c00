//! The `http` backend: a state that is fetched, stored and locked with plain requests.

mod settings;

use sha2::{Digest, Sha256};
use terrane_diagnostics::Diagnostic;
use terrane_http::{
    Arguments, Client, Environment, Method, RedirectPolicy, Request, Response, StatusCode, Uri, origin,
};
use terrane_value::Value;

use self::settings::Settings;
pub use self::settings::schema;
use crate::remote::md5_base64;
use crate::{DEFAULT_WORKSPACE, LockInfo, Options, Retries, Store, StoreError};

pub struct Http {
    settings: Settings,
    client: Client,
    lock_id: Option<String>,
}

const NO_WORKSPACES: &str = "the http backend has no workspace but the default one";

impl Http {
    pub fn new(config: &Value, options: &Options) -> Result<Http, Diagnostic> {
        if options.workspace != DEFAULT_WORKSPACE {
            return Err(Diagnostic::error("Workspaces not supported")
                .detail(format!("The workspace \"{}\" is selected, but {NO_WORKSPACES}.", options.workspace)));
        }
        let (settings, client) = settings::read(&Arguments::new(config.clone(), Environment::of_process()))?;
        Ok(Http { settings, client, lock_id: None })
    }

    fn build_request<'a>(&self, method: &Method, address: &Uri) -> Request<'a> {
        // Some servers close an idle connection silently, and requests to this backend are infrequent.
        Request::new(method.as_str(), address.to_string())
            .header("connection", "close")
            .follow_redirects(RedirectPolicy::PreserveMethod, self.settings.headers.clone())
    }

    fn send_json(&self, method: &Method, address: &Uri, body: &[u8]) -> Result<Response, StoreError> {
        let request = self.build_request(method, address).body("application/json", body);
        Ok(self.client.send(&request.header("content-md5", md5_base64(body)))?)
    }

    fn send_unlock(&self, info: &LockInfo) -> Result<(), StoreError> {
        let Some(address) = &self.settings.unlock_address else { return Ok(()) };
        let response = self.send_json(&self.settings.unlock_method, address, &encode_lock_info(info))?;
        if matches!(response.status, 200 | 204) { Ok(()) } else { Err(build_status_error(&response)) }
    }

    /// Adds the lock ID to the address, so that the server can reject a run whose lock was force-released.
    fn build_update_address(&self) -> Result<Uri, StoreError> {
        let address = &self.settings.address;
        let Some(id) = &self.lock_id else { return Ok(address.clone()) };
        let separator = if address.query().is_some() { '&' } else { '?' };
        format!("{address}{separator}ID={id}").parse().map_err(|_| StoreError::Failed("the address is too long".into()))
    }
}

/// Omits the response body, in which a server may repeat the state.
fn build_status_error(response: &Response) -> StoreError {
    let status = response.status;
    let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    let error = terrane_http::Error::Status {
        service: "the server".into(),
        status,
        explanation: reason.unwrap_or_default().into(),
        is_transient: response.is_transient(),
    };
    if matches!(status, 401 | 403) {
        return error.with_hint("check the username and password".into()).into();
    }
    error.into()
}

fn encode_lock_info(info: &LockInfo) -> Vec<u8> {
    serde_json::to_vec(info).unwrap_or_default()
}

impl Store for Http {
    /// Leaves out the user, the password and the query, any of which may be a token.
    fn location(&self) -> String {
        format!("{}{}", origin(&self.settings.address), self.settings.address.path())
    }

    fn identity(&self) -> String {
        match self.settings.address.query() {
            Some(query) => format!("{}?{}", self.location(), hex::encode(&Sha256::digest(query)[..8])),
            None => self.location(),
        }
    }

    fn workspace(&self) -> &str {
        DEFAULT_WORKSPACE
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        let response = self.client.send(&self.build_request(&Method::GET, &self.settings.address))?;
        match response.status {
            200 => Ok(Some(response.body).filter(|body| !body.is_empty())),
            204 | 404 => Ok(None),
            _ => Err(build_status_error(&response)),
        }
    }

    fn write(&mut self, state: &[u8]) -> Result<(), StoreError> {
        let response = self.send_json(&self.settings.update_method, &self.build_update_address()?, state)?;
        if matches!(response.status, 200 | 201 | 204) { Ok(()) } else { Err(build_status_error(&response)) }
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), StoreError> {
        let Some(address) = &self.settings.lock_address else { return Ok(()) };
        // Set first, because the server may grant the lock even if the response is lost.
        self.lock_id = Some(info.id.clone());
        let response = self.send_json(&self.settings.lock_method, address, &encode_lock_info(info))?;
        match response.status {
            200 => Ok(()),
            409 | 423 => Err(StoreError::Locked(serde_json::from_slice(&response.body).ok())),
            _ => Err(build_status_error(&response)),
        }
    }

    fn unlock(&mut self, info: &LockInfo) -> Result<(), StoreError> {
        self.send_unlock(info)?;
        self.lock_id = None;
        Ok(())
    }

    fn force_unlock(&mut self, id: &str) -> Result<(), StoreError> {
        if self.settings.unlock_address.is_none() {
            return Err(StoreError::Failed("the http backend has no unlock_address".into()));
        }
        // Servers written in Go reject a record with an invalid timestamp.
        self.send_unlock(&LockInfo { id: id.into(), created: "0001-01-01T00:00:00Z".into(), ..LockInfo::default() })
    }

    fn workspaces(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(vec![DEFAULT_WORKSPACE.into()])
    }

    fn create_workspace(&mut self, name: &str) -> Result<(), StoreError> {
        if name == DEFAULT_WORKSPACE { Ok(()) } else { Err(StoreError::Failed(NO_WORKSPACES.into())) }
    }

    fn delete_workspace(&mut self, _: &str) -> Result<(), StoreError> {
        Err(StoreError::Failed(NO_WORKSPACES.into()))
    }

    fn retries(&self) -> Retries {
        self.settings.retries
    }
}
