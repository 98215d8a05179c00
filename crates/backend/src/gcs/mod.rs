//! The `gcs` backend: an object for each state, locked by an object beside it.

pub mod auth;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};
use terrane_http::{Arguments, Request, Response, encode, get_json_string, optional, origin, parse_address};
use terrane_schema::Block;
use terrane_value::Type;

use self::auth::{Auth, read_file_or_literal};
use crate::remote::{
    PutResult, RemoteClient, Result, VersionedObject, decode_customer_key, failed, for_each_page, md5_base64,
    require_field,
};
use crate::{LockInfo, StoreError};

const SERVICE: &str = "Cloud Storage";
const DEFAULT_SERVER: &str = "https://storage.googleapis.com";

pub fn schema() -> Block {
    const STRINGS: &str = "bucket prefix credentials access_token impersonate_service_account encryption_key
        kms_encryption_key storage_custom_endpoint";
    let delegates = optional(Type::list(Type::String), "impersonate_service_account_delegates");
    Block::of_attributes(optional(Type::String, STRINGS).chain(delegates))
}

struct Gcs {
    auth: Auth,
    /// An emulator takes no credentials.
    anonymous: bool,
    server: String,
    bucket: String,
    /// Empty, or ends with a slash.
    prefix: String,
    key_headers: Vec<(&'static str, String)>,
    kms_key: Option<String>,
}

pub fn open(arguments: Arguments) -> Result<Box<dyn RemoteClient>> {
    let variables = ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
    let emulator = arguments.environment.get("STORAGE_EMULATOR_HOST");
    let emulator = emulator.map(|host| if host.contains("://") { host } else { format!("http://{host}") });
    let server = arguments.text("storage_custom_endpoint", &variables).or(emulator.clone());
    let server = parse_address(server.as_deref().unwrap_or(DEFAULT_SERVER));
    let prefix = arguments.text("prefix", &[]).unwrap_or_default();
    let prefix = prefix.trim_start_matches('/');
    let kms_key = arguments.text("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"]);
    let key_headers = build_key_headers(&arguments)?;
    if kms_key.is_some() && !key_headers.is_empty() {
        return Err(failed("\"encryption_key\" and \"kms_encryption_key\" cannot both be set"));
    }
    Ok(Box::new(Gcs {
        anonymous: emulator.is_some(),
        server: origin(&server.ok_or_else(|| failed("\"storage_custom_endpoint\" is not a URL"))?),
        bucket: arguments.required("bucket", &[])?,
        prefix: if prefix.is_empty() { String::new() } else { format!("{}/", prefix.trim_end_matches('/')) },
        key_headers,
        kms_key,
        auth: Auth::new(arguments),
    }))
}

fn build_key_headers(arguments: &Arguments) -> Result<Vec<(&'static str, String)>> {
    let Some(text) = arguments.text("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]) else { return Ok(Vec::new()) };
    let key = decode_customer_key("encryption_key", &read_file_or_literal(arguments, text)?)?;
    Ok(vec![
        ("x-goog-encryption-algorithm", "AES256".into()),
        ("x-goog-encryption-key", BASE64_STANDARD.encode(&key)),
        ("x-goog-encryption-key-sha256", BASE64_STANDARD.encode(Sha256::digest(&key))),
    ])
}

impl Gcs {
    fn format_state_name(&self, workspace: &str) -> String {
        format!("{}{workspace}.tfstate", self.prefix)
    }

    fn format_lock_name(&self, workspace: &str) -> String {
        format!("{}{workspace}.tflock", self.prefix)
    }

    fn build_object_request<'a>(&self, method: &str, name: &str) -> Request<'a> {
        Request::new(method, format!("{}/storage/v1/b/{}/o/{}", self.server, encode(&self.bucket), encode(name)))
    }

    fn build_list_request<'a>(&self, prefix: &str) -> Request<'a> {
        Request::new("GET", format!("{}/storage/v1/b/{}/o", self.server, encode(&self.bucket))).query("prefix", prefix)
    }

    fn build_upload_request<'a>(&self, name: &str, body: &'a [u8], generation: Option<&str>) -> Request<'a> {
        Request::new("POST", format!("{}/upload/storage/v1/b/{}/o", self.server, encode(&self.bucket)))
            .query("uploadType", "media")
            .query("name", name)
            .query("ifGenerationMatch", generation.unwrap_or("0"))
            .header("x-goog-hash", format!("md5={}", md5_base64(body)))
            .body("application/json", body)
    }

    fn send(&self, request: Request<'_>) -> Result<Response> {
        Ok(self.auth.client.send(&if self.anonymous { request } else { self.auth.authorize(request)? })?)
    }

    fn download(&self, request: Request<'_>) -> Result<Option<VersionedObject>> {
        let response = self.send(request.query("alt", "media"))?;
        if response.status == 404 {
            return Ok(None);
        }
        let response = response.check_status(SERVICE)?;
        Ok(Some(VersionedObject {
            version: require_field(response.header("x-goog-generation"), "generation")?,
            bytes: response.body,
        }))
    }

    /// Returns the lock's generation if `id` matches. Terraform and OpenTofu print the generation as the lock ID, and
    /// accept it for `force-unlock`.
    fn find_lock_generation(&self, workspace: &str, id: &str) -> Result<Option<String>> {
        let Some(lock) = self.download(self.build_object_request("GET", &self.format_lock_name(workspace)))? else {
            return Ok(None);
        };
        let holder: LockInfo = serde_json::from_slice(&lock.bytes).unwrap_or_default();
        if id == holder.id || id == lock.version {
            return Ok(Some(lock.version));
        }
        Err(StoreError::Locked(Some(Box::new(LockInfo { id: lock.version, ..holder }))))
    }
}

impl RemoteClient for Gcs {
    fn location(&self, workspace: &str) -> String {
        let endpoint_suffix = if self.server == DEFAULT_SERVER { String::new() } else { format!(" ({})", self.server) };
        format!("gs://{}/{}{endpoint_suffix}", self.bucket, self.format_state_name(workspace))
    }

    fn get(&mut self, workspace: &str) -> Result<Option<VersionedObject>> {
        let name = self.format_state_name(workspace);
        let stored = self.download(self.build_object_request("GET", &name).headers(&self.key_headers))?;
        if stored.is_none() {
            // A download returns 404 for a missing bucket too. A list request distinguishes the two.
            self.send(self.build_list_request(&name).query("maxResults", "1"))?.json(SERVICE)?;
        }
        Ok(stored)
    }

    fn put(&mut self, workspace: &str, state: &[u8], expected: Option<&str>) -> Result<PutResult> {
        let upload =
            self.build_upload_request(&self.format_state_name(workspace), state, expected).headers(&self.key_headers);
        let response = self.send(upload.maybe_query("kmsKeyName", self.kms_key.as_ref()))?;
        if response.status == 412 {
            return Ok(PutResult::Conflict);
        }
        Ok(PutResult::Done { version: get_json_string(&response.json(SERVICE)?, "/generation")? })
    }

    fn delete(&mut self, workspace: &str) -> Result<()> {
        let response = self.send(self.build_object_request("DELETE", &self.format_state_name(workspace)))?;
        if response.is_success() || response.status == 404 { Ok(()) } else { Err(response.build_error(SERVICE).into()) }
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for_each_page(|token| {
            let request = self.build_list_request(&self.prefix).query("delimiter", "/").maybe_query("pageToken", token);
            let page = self.send(request)?.json(SERVICE)?;
            let objects = page["items"].as_array().into_iter().flatten().filter_map(|item| item["name"].as_str());
            names.extend(
                objects.filter_map(|name| Some(name.strip_prefix(&self.prefix)?.strip_suffix(".tfstate")?.into())),
            );
            Ok(get_json_string(&page, "/nextPageToken").ok())
        })?;
        Ok(names)
    }

    fn lock(&mut self, workspace: &str, info: &LockInfo) -> Result<()> {
        let name = self.format_lock_name(workspace);
        let record = info.encode_record(&format!("gs://{}/{name}", self.bucket));
        let response = self.send(self.build_upload_request(&name, record.as_bytes(), None))?;
        if response.status != 412 {
            return Ok(response.check_status(SERVICE).map(drop)?);
        }
        self.find_lock_generation(workspace, &info.id)?.map(drop).ok_or(StoreError::Locked(None))
    }

    fn unlock(&mut self, workspace: &str, id: &str) -> Result<bool> {
        let Some(generation) = self.find_lock_generation(workspace, id)? else { return Ok(false) };
        let response = self.send(
            self.build_object_request("DELETE", &self.format_lock_name(workspace))
                .query("ifGenerationMatch", &generation),
        )?;
        if matches!(response.status, 404 | 412) {
            return Ok(false);
        }
        response.check_status(SERVICE)?;
        Ok(true)
    }
}
