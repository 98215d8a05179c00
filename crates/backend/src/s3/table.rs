//! Locks and digests in a DynamoDB table.

use serde_json::{Value as Json, json};
use terrane_aws::{Aws, is_exception};
use terrane_http::{Response, get_json_string};

use crate::LockInfo;
use crate::lock::check_lock_id;
use crate::remote::Result;

const SERVICE: &str = "DynamoDB";
const CONDITION_FAILED: &str = "ConditionalCheckFailedException";

/// The items of one state.
pub struct Table<'a> {
    pub aws: &'a Aws,
    pub name: &'a str,
    /// `<bucket>/<key>`
    pub path: String,
}

impl Table<'_> {
    fn call(&self, action: &str, mut input: Json) -> Result<Response> {
        input["TableName"] = json!(self.name);
        Ok(self.aws.call("dynamodb", "1.0", &format!("DynamoDB_20120810.{action}"), &input)?)
    }

    fn build_key(&self, suffix: &str) -> Json {
        json!({"S": format!("{}{suffix}", self.path)})
    }

    fn read_field(&self, suffix: &str, name: &str) -> Result<Option<String>> {
        let response =
            self.call("GetItem", json!({"Key": {"LockID": self.build_key(suffix)}, "ConsistentRead": true}))?;
        Ok(get_json_string(&response.json(SERVICE)?, &format!("/Item/{name}/S")).ok())
    }

    /// Returns `false` if the condition in `input` fails.
    fn write_item(&self, action: &str, input: Json) -> Result<bool> {
        let response = self.call(action, input)?;
        if is_exception(&response, CONDITION_FAILED) {
            return Ok(false);
        }
        response.check_status(SERVICE)?;
        Ok(true)
    }

    pub fn read_digest(&self) -> Result<Option<String>> {
        Ok(self.read_field("-md5", "Digest")?.filter(|digest| !digest.is_empty()))
    }

    pub fn set_digest(&self, digest: &str) -> Result<()> {
        self.write_item("PutItem", json!({"Item": {"LockID": self.build_key("-md5"), "Digest": {"S": digest}}}))
            .map(drop)
    }

    pub fn delete_digest(&self) -> Result<()> {
        self.write_item("DeleteItem", json!({"Key": {"LockID": self.build_key("-md5")}})).map(drop)
    }

    pub fn lock(&self, info: &LockInfo) -> Result<()> {
        let item = json!({"LockID": self.build_key(""), "Info": {"S": info.encode_record(&self.path)}});
        if self.write_item("PutItem", json!({"Item": item, "ConditionExpression": "attribute_not_exists(LockID)"}))? {
            return Ok(());
        }
        check_lock_id(self.read_field("", "Info")?.unwrap_or_default().as_bytes(), &info.id)
    }

    pub fn unlock(&self, id: &str) -> Result<bool> {
        let Some(record) = self.read_field("", "Info")? else { return Ok(false) };
        check_lock_id(record.as_bytes(), id)?;
        let input = json!({
            "Key": {"LockID": self.build_key("")},
            "ConditionExpression": "Info = :info",
            "ExpressionAttributeValues": {":info": {"S": record}},
        });
        self.write_item("DeleteItem", input)
    }
}
