//! Writes format 4, byte for byte as Terraform lays it out.

use std::rc::Rc;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use terrane_addr::{AbsResource, Key, ModuleInstance, ProviderConfigAddr};
use terrane_value::json::Writer;
use terrane_value::{Marks, Path, Step, Type, Value, json};

use crate::{
    Attributes, CheckKind, CheckResult, CheckStatus, DeposedKey, FORMAT_VERSION, Instance, Intent, Object, Operation,
    Output, Resource, State, TERRAFORM_VERSION,
};

impl State {
    /// The state file. It names [`TERRAFORM_VERSION`] as its writer, whatever wrote the state before.
    pub fn encode(&self) -> Vec<u8> {
        self.encode_with_origin(None)
    }

    /// With an `origin`, a state that could not be stored says where it belongs: see [`State::decode_with_origin`].
    pub fn encode_with_origin(&self, origin: Option<&str>) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.generous_length());
        Writer::pretty(&mut out).object(|w| {
            w.key("version").number(FORMAT_VERSION);
            w.key("terraform_version").string(TERRAFORM_VERSION);
            w.key("serial").number(self.serial);
            w.key("lineage").string(&self.lineage);
            w.key("outputs").map(&self.outputs, output);
            w.key("resources").array(self.in_file_order(), |w, (module, addr, stored)| {
                let objects = stored.instances.iter().flat_map(|(key, instance)| {
                    instance.objects().map(move |(deposed, object)| (key, deposed, &**object))
                });
                resource(w, &module, addr, &stored.provider, &objects.collect::<Vec<_>>());
            });
            checks(w.key("check_results"), &self.checks);
            if !self.unresolved.is_empty() {
                w.key("unresolved").array(&self.unresolved, intent);
            }
            if let Some(origin) = origin {
                w.key("origin").string(origin);
            }
        });
        out.push(b'\n');
        out
    }

    /// More than most documents about this state take. Unused capacity costs nothing, and growing a buffer doubles
    /// its memory.
    pub fn generous_length(&self) -> usize {
        let objects =
            self.resources.values().flat_map(|resource| resource.instances.values().flat_map(Instance::objects));
        let length = |(_, object): (_, &Arc<Object>)| match &object.attributes {
            Attributes::Json(json) => 512 + 2 * json.len(),
            Attributes::Flat(_) => 512,
        };
        objects.map(length).sum()
    }

    /// A file orders modules by their addresses as text, unlike listings.
    fn in_file_order(&self) -> Vec<(Rc<str>, &AbsResource, &Resource)> {
        let mut last = (&ModuleInstance::default(), Rc::<str>::from(""));
        let mut resources = Vec::with_capacity(self.resources.len());
        for (addr, resource) in &self.resources {
            if addr.module != *last.0 {
                last = (&addr.module, addr.module.to_string().into());
            }
            resources.push((Rc::clone(&last.1), addr, resource));
        }
        resources.sort_by(|a, b| a.0.cmp(&b.0));
        resources
    }
}

pub(crate) fn resource(
    w: &mut Writer,
    module: &str,
    addr: &AbsResource,
    provider: &ProviderConfigAddr,
    objects: &[(&Key, Option<&DeposedKey>, &Object)],
) {
    // OpenTofu names the provider on each instance, and not on the resource, when the provider has `for_each`.
    let keyed = objects.iter().any(|(_, _, object)| !object.provider_key.is_none());
    w.object(|w| {
        if !module.is_empty() {
            w.key("module").string(module);
        }
        w.key("mode").string(addr.resource.mode.as_str());
        w.key("type").string(&addr.resource.type_name);
        w.key("name").string(&addr.resource.name);
        if !keyed {
            w.key("provider").string(&provider.to_string());
        }
        w.key("instances").array(objects, |w, &(key, deposed, object)| {
            w.object(|w| {
                match key {
                    Key::None => {}
                    Key::Int(index) => w.key("index_key").number(*index),
                    Key::Str(text) => w.key("index_key").string(text),
                }
                if object.tainted {
                    w.key("status").string("tainted");
                }
                if let Some(deposed) = deposed {
                    w.key("deposed").string(deposed);
                }
                if keyed {
                    w.key("provider").string(&format!("{provider}{}", object.provider_key));
                }
                object_members(w, object);
            });
        });
    });
}

fn object_members(w: &mut Writer, object: &Object) {
    w.key("schema_version").number(object.schema_version);
    match &object.attributes {
        Attributes::Json(json) => w.key("attributes").json(json.as_bytes()),
        Attributes::Flat(flat) => w.key("attributes_flat").map(flat, |w, text| w.string(text)),
    }
    w.key("sensitive_attributes").array(&object.sensitive_paths, path);
    w.key("identity_schema_version").number(object.identity.as_ref().map_or(0, |identity| identity.schema_version));
    if let Some(identity) = &object.identity {
        w.key("identity").json(identity.json.as_bytes());
    }
    if !object.private.is_empty() {
        w.key("private").string(&BASE64_STANDARD.encode(&object.private));
    }
    if !object.dependencies.is_empty() {
        w.key("dependencies").array(&*object.dependencies, |w, addr| w.string(addr));
    }
    if object.create_before_destroy {
        w.key("create_before_destroy").word("true");
    }
    if object.skip_destroy {
        w.key("skip_destroy").word("true");
    }
    if object.is_duplicate {
        w.key("duplicate").word("true");
    }
    if !object.pending_triggers.is_empty() {
        w.key("pending_triggers").map(&object.pending_triggers, |w, status| w.string(status.as_str()));
    }
    if !object.captures.is_empty() {
        w.key("captures").map(&object.captures, |w, value| {
            w.object(|w| {
                value_and_type(w, value);
                w.key("sensitive_paths").array(&value.marked_paths(Marks::SENSITIVE), path);
            });
        });
    }
}

fn path(w: &mut Writer, path: &Path) {
    w.array(&path.0, |w, step| {
        w.object(|w| match step {
            Step::Attr(name) => {
                w.key("type").string("get_attr");
                w.key("value").string(name);
            }
            Step::Index(key) => {
                w.key("type").string("index");
                w.key("value").object(|w| value_and_type(w, key));
            }
        });
    });
}

pub(crate) fn output(w: &mut Writer, output: &Output) {
    w.object(|w| {
        value_and_type(w, &output.value);
        if output.sensitive {
            w.key("sensitive").word("true");
        }
    });
}

/// What JSON cannot hold, such as infinity, is stored as null: one odd value must not cost the whole state.
fn value_and_type(w: &mut Writer, value: &Value) {
    let value = value.unmarked_deep().unknown_as_null();
    let ty: &Type = value.ty_ref();
    let mut text = Vec::new();
    let encoded = json::encode(&value, ty, &mut text);
    w.key("value").json(if encoded.is_ok() { &text } else { b"null" });
    text.clear();
    ty.write_json(&mut text);
    w.key("type").json(&text);
}

pub(crate) fn checks(w: &mut Writer, checks: &[CheckResult]) {
    if checks.is_empty() {
        return w.word("null");
    }
    w.array(checks, |w, check| {
        w.object(|w| {
            w.key("object_kind").string(check.kind.file_name());
            w.key("config_addr").string(&check.config_addr);
            w.key("status").string(check.status.as_str());
            let Some(objects) = check.objects.as_ref().filter(|objects| !objects.is_empty()) else {
                return w.key("objects").word("null");
            };
            w.key("objects").array(objects, |w, object| {
                w.object(|w| {
                    w.key("object_addr").string(&object.addr);
                    w.key("status").string(object.status.as_str());
                    if !object.failures.is_empty() {
                        w.key("failure_messages").array(&object.failures, |w, message| w.string(message));
                    }
                });
            });
        });
    });
}

pub(crate) fn intent(w: &mut Writer, intent: &Intent) {
    w.object(|w| {
        if let Some(id) = &intent.id {
            w.key("id").string(id);
        }
        w.key("address").string(&intent.addr.to_string());
        w.key("operation").string(intent.operation.as_str());
        if let Some((provider, key)) = &intent.provider {
            w.key("provider").string(&format!("{provider}{key}"));
        }
        w.key("hints").map(&intent.hints, |w, hint| w.string(hint));
    });
}

impl CheckKind {
    pub(crate) fn file_name(self) -> &'static str {
        match self {
            CheckKind::Resource => "resource",
            CheckKind::Output => "output",
            CheckKind::Check => "check",
            CheckKind::Variable => "var",
        }
    }
}

impl CheckStatus {
    /// The word in state files and JSON output.
    pub fn as_str(self) -> &'static str {
        match self {
            CheckStatus::Pass => "pass",
            CheckStatus::Unknown => "unknown",
            CheckStatus::Fail => "fail",
            CheckStatus::Error => "error",
        }
    }
}

impl Operation {
    pub fn as_str(self) -> &'static str {
        match self {
            Operation::Create => "create",
            Operation::Update => "update",
            Operation::Delete => "delete",
        }
    }
}
