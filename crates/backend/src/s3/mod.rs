//! The `s3` backend: an object for each state, locked by an object beside it, by DynamoDB, or by both.

mod settings;
mod table;

use terrane_aws::Aws;
use terrane_http::{Arguments, Request, Response, encode_path, origin, parse_address};

pub use self::settings::schema;
use self::settings::{DEFAULT_WORKSPACE_PREFIX, Headers, Settings};
use self::table::Table;
use crate::lock::check_lock_id;
use crate::remote::{
    PutResult, RemoteClient, Result, VersionedObject, failed, for_each_page, md5_base64, md5_hex, require_field,
};
use crate::{DEFAULT_WORKSPACE, LockInfo, Retries, StoreError};

/// Holds the table's digest at the time the object was written. An object and its digest cannot be updated atomically,
/// and this distinguishes an interrupted write from a stale read.
const PREVIOUS_DIGEST_HEADER: &str = "x-amz-meta-terrane-follows";

struct S3 {
    aws: Aws,
    settings: Settings,
    /// As last read from the table or written to it.
    digest: Option<String>,
    locked: bool,
}

pub fn open(arguments: Arguments) -> Result<Box<dyn RemoteClient>> {
    let aws = Aws::new(arguments.clone())?;
    Ok(Box::new(S3 { settings: settings::read(&arguments, &aws)?, aws, digest: None, locked: false }))
}

fn has_error_code(response: &Response, code: &str) -> bool {
    !response.is_success() && response.find_xml_element("Code").is_some_and(|configured| configured == code)
}

/// Some S3-compatible stores do not support conditional requests.
fn is_condition_unsupported(response: &Response) -> bool {
    response.status == 501 || has_error_code(response, "NotImplemented") || has_error_code(response, "InvalidArgument")
}

impl S3 {
    fn format_state_key(&self, workspace: &str) -> String {
        let Settings { key, workspace_prefix, .. } = &self.settings;
        if workspace == DEFAULT_WORKSPACE { key.clone() } else { format!("{workspace_prefix}{workspace}/{key}") }
    }

    fn format_lock_key(&self, workspace: &str) -> String {
        format!("{}.tflock", self.format_state_key(workspace))
    }

    fn format_state_path(&self, workspace: &str) -> String {
        format!("{}/{}", self.settings.bucket, self.format_state_key(workspace))
    }

    fn get_table(&self, workspace: &str) -> Option<Table<'_>> {
        Some(Table { aws: &self.aws, name: self.settings.table.as_ref()?, path: self.format_state_path(workspace) })
    }

    fn build_request<'a>(&self, method: &str, key: &str) -> Request<'a> {
        Request::new(method, format!("{}/{}", self.settings.bucket_url, encode_path(key)))
    }

    fn build_upload_request<'a>(&self, key: &str, headers: &Headers, body: &'a [u8]) -> Request<'a> {
        self.build_request("PUT", key)
            .headers(headers)
            .header("content-md5", md5_base64(body))
            .body("application/json", body)
    }

    fn send(&self, request: Request<'_>) -> Result<Response> {
        let response = self.aws.send("s3", request)?;
        let bucket = &self.settings.bucket;
        if has_error_code(&response, "NoSuchBucket") {
            return Err(failed(format!("S3 bucket does not exist: there is none named {bucket:?}")));
        }
        if let (301 | 307, Some(region)) = (response.status, response.header("x-amz-bucket-region")) {
            return Err(failed(format!("the bucket {bucket:?} is in {region}, so \"region\" must say that")));
        }
        if ["RequestTimeout", "ConditionalRequestConflict", "OperationAborted"]
            .iter()
            .any(|c| has_error_code(&response, c))
        {
            return Err(response.build_transient_error("S3").into());
        }
        Ok(response)
    }

    fn download(&self, key: &str) -> Result<Option<Response>> {
        let response = self.send(self.build_request("GET", key).headers(&self.settings.read_headers))?;
        Ok(if has_error_code(&response, "NoSuchKey") { None } else { Some(response.check_status("S3")?) })
    }

    fn check_digest(&mut self, workspace: &str, object: Option<&Response>) -> Result<()> {
        let Some(table) = self.get_table(workspace) else { return Ok(()) };
        let mut recorded = table.read_digest()?;
        let actual = object.map(|object| md5_hex(&object.body));
        if let Some(digest) = recorded.as_deref().filter(|_| recorded != actual) {
            if object.and_then(|object| object.header(PREVIOUS_DIGEST_HEADER)) != Some(digest) {
                let remedy = actual.map_or("delete that item".into(), |actual| format!("set its Digest to {actual}"));
                return Err(StoreError::Unavailable(format!(
                    "it does not match the item \"{}-md5\" in DynamoDB. If what S3 has is right, {remedy}",
                    table.path
                )));
            }
            if let Some(actual) = actual.filter(|_| self.locked) {
                table.set_digest(&actual)?;
                recorded = Some(actual);
            }
        }
        self.digest = recorded;
        Ok(())
    }

    fn lock_file(&self, workspace: &str, info: &LockInfo) -> Result<()> {
        let (key, record) = (self.format_lock_key(workspace), info.encode_record(&self.format_state_path(workspace)));
        // Some compatible stores ignore `if-none-match`. After a failed read, the conditional write still decides.
        if self.aws.custom_endpoint("s3").is_some()
            && let Ok(Some(holder)) = self.download(&key)
        {
            return check_lock_id(&holder.body, &info.id);
        }
        let upload = self.build_upload_request(&key, &self.settings.lock_headers, record.as_bytes());
        let response = self.send(upload.header("if-none-match", "*"))?;
        if response.status != 412 {
            return Ok(response.check_status("S3").map(drop)?);
        }
        check_lock_id(&self.download(&key)?.map(|holder| holder.body).unwrap_or_default(), &info.id)
    }

    fn unlock_file(&self, workspace: &str, id: &str) -> Result<bool> {
        let key = self.format_lock_key(workspace);
        let Some(holder) = self.download(&key)? else { return Ok(false) };
        check_lock_id(&holder.body, id)?;
        let mut response =
            self.send(self.build_request("DELETE", &key).maybe_header("if-match", holder.header("etag")))?;
        if response.status == 412 || is_condition_unsupported(&response) {
            if self.download(&key)?.is_none_or(|current| current.body != holder.body) {
                return Ok(false);
            }
            response = self.send(self.build_request("DELETE", &key))?;
        }
        if response.status == 404 {
            return Ok(false);
        }
        response.check_status("S3")?;
        Ok(true)
    }
}

impl RemoteClient for S3 {
    fn location(&self, workspace: &str) -> String {
        let custom = self.aws.custom_endpoint("s3").and_then(|url| parse_address(&url));
        let endpoint_suffix = custom.map(|address| format!(" ({})", origin(&address)));
        format!("s3://{}{}", self.format_state_path(workspace), endpoint_suffix.unwrap_or_default())
    }

    fn get(&mut self, workspace: &str) -> Result<Option<VersionedObject>> {
        let object = self.download(&self.format_state_key(workspace))?;
        self.check_digest(workspace, object.as_ref())?;
        object
            .map(|response| {
                Ok(VersionedObject { version: require_field(response.header("etag"), "ETag")?, bytes: response.body })
            })
            .transpose()
    }

    fn put(&mut self, workspace: &str, state: &[u8], expected: Option<&str>) -> Result<PutResult> {
        let key = self.format_state_key(workspace);
        let upload = self
            .build_upload_request(&key, &self.settings.state_headers, state)
            .maybe_header(PREVIOUS_DIGEST_HEADER, self.digest.as_ref());
        let (condition, tag) = expected.map_or(("if-none-match", "*"), |tag| ("if-match", tag));
        let mut response = self.send(upload.clone().header(condition, tag))?;
        // Some stores also reject a condition that is true.
        if matches!(response.status, 404 | 412) || is_condition_unsupported(&response) {
            if self.download(&key)?.as_ref().and_then(|current| current.header("etag")) != expected {
                return Ok(PutResult::Conflict);
            }
            response = self.send(upload)?;
        }
        let version = require_field(response.check_status("S3")?.header("etag"), "ETag")?;
        if let Some(table) = self.get_table(workspace) {
            let digest = md5_hex(state);
            table.set_digest(&digest)?;
            self.digest = Some(digest);
        }
        Ok(PutResult::Done { version })
    }

    fn delete(&mut self, workspace: &str) -> Result<()> {
        self.get_table(workspace).map(|table| table.delete_digest()).transpose()?;
        Ok(self.send(self.build_request("DELETE", &self.format_state_key(workspace)))?.check_status("S3").map(drop)?)
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let (prefix, suffix) = (&self.settings.workspace_prefix, format!("/{}", self.settings.key));
        let mut names = Vec::new();
        for_each_page(|token| {
            let request = self.build_request("GET", "").query("list-type", "2").query("prefix", prefix);
            let response = self.send(request.maybe_query("continuation-token", token))?;
            // As in Terraform, a user without workspaces needs no permission to list them.
            if prefix == DEFAULT_WORKSPACE_PREFIX && token.is_none() && has_error_code(&response, "AccessDenied") {
                return Ok(None);
            }
            let response = response.check_status("S3")?;
            let keys = response.get_xml_elements("Key")?;
            names.extend(keys.iter().filter_map(|key| Some(key.strip_prefix(prefix)?.strip_suffix(&suffix)?.into())));
            Ok(response.find_xml_element("NextContinuationToken"))
        })?;
        Ok(names)
    }

    fn lock(&mut self, workspace: &str, info: &LockInfo) -> Result<()> {
        if self.settings.use_lockfile {
            self.lock_file(workspace, info)?;
        }
        let table_result = self.get_table(workspace).map_or(Ok(()), |table| table.lock(info));
        if table_result.is_err() && self.settings.use_lockfile {
            self.unlock_file(workspace, &info.id)?;
        }
        self.locked = table_result.is_ok();
        table_result
    }

    fn unlock(&mut self, workspace: &str, id: &str) -> Result<bool> {
        self.locked = false;
        let table_result = self.get_table(workspace).map_or(Ok(false), |table| table.unlock(id));
        let file_result = if self.settings.use_lockfile { self.unlock_file(workspace, id) } else { Ok(false) };
        match (table_result, file_result) {
            // Another command that is acquiring both locks holds one of them briefly.
            (Ok(true), Err(StoreError::Locked(_))) | (Err(StoreError::Locked(_)), Ok(true)) => Ok(true),
            (table_result, file_result) => Ok(table_result? | file_result?),
        }
    }

    fn retries(&self) -> Retries {
        Retries { max: self.settings.max_retries, ..Retries::default() }
    }
}
