//! The `azurerm` backend: a blob for each state, locked by a lease on it, with the holder in its metadata.

mod account;
pub mod identity;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use terrane_http::{Arguments, Request, Response, encode, encode_path, optional};
use terrane_schema::Block;
use terrane_value::Type;

use self::account::Account;
use crate::lock::check_lock_id;
use crate::remote::{
    PutResult, RemoteClient, Result, VersionedObject, failed, for_each_page, md5_base64, require_field,
};
use crate::{DEFAULT_WORKSPACE, LockInfo, StoreError};

const SERVICE: &str = "Azure Storage";
const LOCK_RECORD: &str = "x-ms-meta-terraformlockid";
const LEASE: &str = "x-ms-lease-id";
/// The placeholder ID of a lease whose holder has not written its lock record yet, or was killed before it did.
const UNRECORDED: &str = "unrecorded";

pub fn schema() -> Block {
    const STRINGS: &str = "storage_account_name container_name key resource_group_name subscription_id environment
        metadata_host endpoint access_key sas_token tenant_id client_id client_id_file_path client_secret
        client_secret_file_path client_certificate client_certificate_path client_certificate_password msi_endpoint
        oidc_token oidc_token_file_path oidc_request_url oidc_request_token ado_pipeline_service_connection_id";
    const FLAGS: &str =
        "snapshot lookup_blob_endpoint use_azuread_auth use_cli use_msi use_oidc use_aks_workload_identity";
    let others = optional(Type::Bool, FLAGS).chain(optional(Type::Number, "timeout_seconds"));
    Block::of_attributes(optional(Type::String, STRINGS).chain(others))
}

type Metadata = Vec<(String, String)>;

struct Azure {
    account: Account,
    container: String,
    key: String,
    snapshot: bool,
    lease: Option<String>,
    /// The metadata of the last read. Each write must resend it, or Azure erases it.
    metadata: Metadata,
}

pub fn open(arguments: Arguments) -> Result<Box<dyn RemoteClient>> {
    Ok(Box::new(Azure {
        container: arguments.required("container_name", &[])?,
        key: arguments.required("key", &[])?,
        snapshot: arguments.flag("snapshot", &["ARM_SNAPSHOT"])?,
        account: Account::new(arguments)?,
        lease: None,
        metadata: Vec::new(),
    }))
}

fn get_error_code(response: &Response) -> &str {
    response.header("x-ms-error-code").unwrap_or_default()
}

fn get_metadata(response: &Response) -> Metadata {
    let headers = response.headers.iter().filter(|(name, _)| name.as_str().starts_with("x-ms-meta-"));
    headers.filter_map(|(name, text)| Some((name.to_string(), text.to_str().ok()?.into()))).collect()
}

fn check_holder(blob: &Response, id: &str) -> Result<()> {
    let record = blob.header(LOCK_RECORD).and_then(|text| BASE64_STANDARD.decode(text).ok());
    let record = record.filter(|record| !record.is_empty());
    check_lock_id(
        &record.unwrap_or(LockInfo { id: UNRECORDED.into(), ..LockInfo::default() }.encode_record("").into()),
        id,
    )
}

impl Azure {
    fn format_blob_name(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE { self.key.clone() } else { format!("{}env:{workspace}", self.key) }
    }

    fn build_blob_request<'a>(&self, method: &str, workspace: &str) -> Result<Request<'a>> {
        let (container, name) = (encode(&self.container), encode_path(&self.format_blob_name(workspace)));
        Ok(Request::new(method, format!("{}/{container}/{name}", self.account.get_blob_url()?)))
    }

    /// `None` if the blob is missing.
    fn send(&self, request: Request<'_>) -> Result<Option<Response>> {
        let response = self.account.send(request)?;
        Ok(if get_error_code(&response) == "BlobNotFound" { None } else { Some(response.check_status(SERVICE)?) })
    }

    fn change_lease(&self, workspace: &str, action: &str, headers: &[(&str, String)]) -> Result<Response> {
        let request =
            self.build_blob_request("PUT", workspace)?.query("comp", "lease").header("x-ms-lease-action", action);
        Ok(self.account.send(request.headers(headers))?)
    }

    fn set_lock_record(&self, workspace: &str, blob: &Response, lease: &str, record: Option<String>) -> Result<()> {
        let mut request = self.build_blob_request("PUT", workspace)?.query("comp", "metadata").header(LEASE, lease);
        request.headers.extend(get_metadata(blob).into_iter().filter(|(name, _)| name != LOCK_RECORD));
        self.send(request.maybe_header(LOCK_RECORD, record.map(|record| BASE64_STANDARD.encode(record)))).map(drop)
    }
}

impl RemoteClient for Azure {
    fn location(&self, workspace: &str) -> String {
        format!("azure://{}/{}/{}", self.account.name, self.container, self.format_blob_name(workspace))
    }

    fn get(&mut self, workspace: &str) -> Result<Option<VersionedObject>> {
        let Some(response) = self.send(self.build_blob_request("GET", workspace)?)? else { return Ok(None) };
        self.metadata = get_metadata(&response);
        Ok(Some(VersionedObject { version: require_field(response.header("etag"), "ETag")?, bytes: response.body }))
    }

    fn put(&mut self, workspace: &str, state: &[u8], expected: Option<&str>) -> Result<PutResult> {
        if self.snapshot && expected.is_some() {
            self.send(self.build_blob_request("PUT", workspace)?.query("comp", "snapshot"))?;
        }
        let (condition, tag) = expected.map_or(("if-none-match", "*"), |tag| ("if-match", tag));
        let mut request = (self.build_blob_request("PUT", workspace)?.header("x-ms-blob-type", "BlockBlob"))
            .header(condition, tag)
            .maybe_header(LEASE, self.lease.as_ref())
            .header("content-md5", md5_base64(state))
            .body("application/json", state);
        request.headers.extend(self.metadata.iter().cloned());
        let response = self.account.send(request)?;
        match get_error_code(&response) {
            "ConditionNotMet" | "BlobAlreadyExists" | "BlobNotFound" => Ok(PutResult::Conflict),
            "LeaseIdMissing" if expected.is_none() => Ok(PutResult::Conflict),
            code if code.starts_with("Lease") => Err(failed(format!("this command does not hold its lock ({code})"))),
            _ => {
                Ok(PutResult::Done { version: require_field(response.check_status(SERVICE)?.header("etag"), "ETag")? })
            }
        }
    }

    fn delete(&mut self, workspace: &str) -> Result<()> {
        self.send(self.build_blob_request("DELETE", workspace)?.header("x-ms-delete-snapshots", "include")).map(drop)
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let (url, prefix) =
            (format!("{}/{}", self.account.get_blob_url()?, encode(&self.container)), self.format_blob_name(""));
        let mut names = Vec::new();
        for_each_page(|marker| {
            let request = Request::new("GET", &url).query("restype", "container").query("comp", "list");
            let page = self
                .account
                .send(request.query("prefix", &prefix).maybe_query("marker", marker))?
                .check_status(SERVICE)?;
            names.extend(
                page.get_xml_elements("Name")?.iter().filter_map(|name| Some(name.strip_prefix(&prefix)?.into())),
            );
            Ok(page.find_xml_element("NextMarker"))
        })?;
        Ok(names)
    }

    fn lock(&mut self, workspace: &str, info: &LockInfo) -> Result<()> {
        let lease_headers = [("x-ms-lease-duration", "-1".into()), ("x-ms-proposed-lease-id", info.id.clone())];
        let mut response = self.change_lease(workspace, "acquire", &lease_headers)?;
        if get_error_code(&response) == "BlobNotFound" {
            // Only an existing blob can be leased. Terraform and OpenTofu also treat an empty blob as no state.
            self.put(workspace, b"", None)?;
            response = self.change_lease(workspace, "acquire", &lease_headers)?;
        }
        let is_acquired = !get_error_code(&response).starts_with("Lease");
        if is_acquired {
            response.check_status(SERVICE)?;
        }
        let blob = self.send(self.build_blob_request("HEAD", workspace)?)?.ok_or(StoreError::Locked(None))?;
        if !is_acquired {
            return check_holder(&blob, &info.id).and(Err(StoreError::Locked(None)));
        }
        self.lease = Some(info.id.clone());
        let record = info.encode_record(&format!("{}/{}", self.container, self.format_blob_name(workspace)));
        self.set_lock_record(workspace, &blob, &info.id, Some(record))
    }

    fn unlock(&mut self, workspace: &str, id: &str) -> Result<bool> {
        let blob = self.send(self.build_blob_request("HEAD", workspace)?)?;
        let Some(blob) = blob.filter(|blob| blob.header("x-ms-lease-status") == Some("locked")) else {
            return Ok(false);
        };
        // After a lost response, this process's lease may no longer have a lock record.
        if self.lease.as_deref() != Some(id) || blob.header(LOCK_RECORD).is_some() {
            check_holder(&blob, id)?;
        }
        let response = if id == UNRECORDED {
            self.change_lease(workspace, "break", &[("x-ms-lease-break-period", "0".into())])?
        } else {
            self.set_lock_record(workspace, &blob, id, None)?;
            self.change_lease(workspace, "release", &[(LEASE, id.into())])?
        };
        response.check_status(SERVICE)?;
        self.lease = None;
        Ok(true)
    }
}
