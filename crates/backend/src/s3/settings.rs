//! The arguments of the `s3` backend.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use terrane_aws::Aws;
use terrane_http::{Arguments, encode, encode_pairs, optional, parse_address};
use terrane_schema::Block;
use terrane_value::Type;

use crate::remote::{Result, decode_customer_key, failed, md5_base64};

pub type Headers = Vec<(&'static str, String)>;

pub fn schema() -> Block {
    const STRINGS: &str =
        "bucket key workspace_key_prefix acl kms_key_id sse_customer_key dynamodb_table dynamodb_endpoint endpoint";
    let s3_attributes = optional(Type::String, STRINGS)
        .chain(optional(Type::Bool, "encrypt use_lockfile use_path_style force_path_style skip_s3_checksum"))
        .chain(optional(Type::map(Type::String), "state_tags lock_tags"));
    let aws = terrane_aws::attributes("s3 dynamodb iam sts sso").into_iter().chain(terrane_aws::flat_role_attributes());
    Block::of_attributes(s3_attributes.chain(aws))
}

pub struct Settings {
    pub bucket: String,
    pub bucket_url: String,
    pub key: String,
    /// Empty, or ends with a slash.
    pub workspace_prefix: String,
    pub table: Option<String>,
    pub use_lockfile: bool,
    pub max_retries: Option<u32>,
    pub read_headers: Headers,
    pub state_headers: Headers,
    pub lock_headers: Headers,
}

pub const DEFAULT_WORKSPACE_PREFIX: &str = "env:/";

pub fn read(arguments: &Arguments, aws: &Aws) -> Result<Settings> {
    let (bucket, key) = (arguments.required("bucket", &[])?, arguments.required("key", &[])?);
    let prefix = arguments.value("workspace_key_prefix").and_then(|value| value.as_str());
    for (name, path) in [("key", key.as_str()), ("workspace_key_prefix", prefix.unwrap_or_default())] {
        if path.starts_with('/') || path.ends_with('/') || path.contains("//") {
            return Err(failed(format!("\"{name}\" cannot start or end with a slash, or have two in a row")));
        }
    }
    let path_style = arguments.flag("use_path_style", &[])? || arguments.flag("force_path_style", &[])?;
    let (read_headers, mut write_headers) = build_encryption_headers(arguments)?;
    write_headers.extend(arguments.text("acl", &[]).map(|acl| ("x-amz-acl", acl)));
    let build_tagged_headers = |name| {
        let tags = Some(encode_pairs(&arguments.map(name))).filter(|tags| !tags.is_empty());
        write_headers.iter().cloned().chain(tags.map(|tags| ("x-amz-tagging", tags))).collect()
    };
    Ok(Settings {
        bucket_url: build_bucket_url(&aws.endpoint("s3")?, &bucket, path_style)?,
        bucket,
        key,
        workspace_prefix: match prefix {
            None => DEFAULT_WORKSPACE_PREFIX.into(),
            Some("") => String::new(),
            Some(prefix) => format!("{prefix}/"),
        },
        table: arguments.text("dynamodb_table", &[]),
        use_lockfile: arguments.flag("use_lockfile", &[])?,
        max_retries: arguments.count("max_retries", &[])?,
        read_headers,
        state_headers: build_tagged_headers("state_tags"),
        lock_headers: build_tagged_headers("lock_tags"),
    })
}

/// Returns the read headers and the write headers. As in Terraform, both keys are ignored without `encrypt`.
fn build_encryption_headers(arguments: &Arguments) -> Result<(Headers, Headers)> {
    const KIND: &str = "x-amz-server-side-encryption";
    let keys = (arguments.text("kms_key_id", &[]), arguments.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]));
    let headers = match keys {
        (Some(_), Some(_)) => return Err(failed("\"kms_key_id\" and \"sse_customer_key\" cannot both be set")),
        (None, None) => (Vec::new(), vec![(KIND, "AES256".into())]),
        (Some(id), None) => {
            (Vec::new(), vec![(KIND, "aws:kms".into()), ("x-amz-server-side-encryption-aws-kms-key-id", id)])
        }
        (None, Some(text)) => {
            let key = decode_customer_key("sse_customer_key", &text)?;
            let headers = vec![
                ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                ("x-amz-server-side-encryption-customer-key", BASE64_STANDARD.encode(&key)),
                ("x-amz-server-side-encryption-customer-key-md5", md5_base64(&key)),
            ];
            (headers.clone(), headers)
        }
    };
    Ok(if arguments.flag("encrypt", &[])? { headers } else { Default::default() })
}

/// Uses a virtual-hosted URL where possible. No TLS certificate covers a bucket name with dots.
fn build_bucket_url(endpoint: &str, bucket: &str, path_style: bool) -> Result<String> {
    let address = parse_address(endpoint).ok_or_else(|| failed("the S3 endpoint is not a URL"))?;
    let is_ip_address =
        address.host().is_some_and(|host| host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok());
    let is_http = address.scheme_str() == Some("http");
    let is_valid_subdomain =
        bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-') || (byte == b'.' && is_http));
    Ok(if path_style || is_ip_address || !is_valid_subdomain {
        format!("{endpoint}/{}", encode(bucket))
    } else {
        endpoint.replacen("://", &format!("://{bucket}."), 1)
    })
}

#[test]
fn a_bucket_is_a_subdomain_only_if_its_name_and_endpoint_allow_it() {
    let url = |endpoint, bucket, path_style| build_bucket_url(endpoint, bucket, path_style).unwrap();
    assert_eq!(url("https://s3.test", "a-1", false), "https://a-1.s3.test");
    assert_eq!(url("https://s3.test", "a-1", true), "https://s3.test/a-1");
    assert_eq!(url("https://s3.test", "a.b", false), "https://s3.test/a.b");
    assert_eq!(url("http://127.0.0.1:9000", "a", false), "http://127.0.0.1:9000/a");
}
