//! The arguments of a block, with the environment variables that stand in for them.

use std::path::PathBuf;
use std::sync::Arc;

use terrane_schema::Attribute;
use terrane_value::{Type, Value};

use crate::{Result, failed};

/// Schema entries for optional arguments of one type, given as names with spaces between them.
pub fn optional(ty: Type, names: &'static str) -> impl Iterator<Item = (&'static str, Attribute)> {
    names.split_whitespace().map(move |name| (name, Attribute::optional(ty.clone())))
}

/// Environment variables. An empty one counts as unset.
#[derive(Clone)]
pub struct Environment(Option<Arc<[(String, String)]>>);

impl Environment {
    pub fn of_process() -> Environment {
        Environment(None)
    }

    pub fn only(variables: &[(&str, &str)]) -> Environment {
        Environment(Some(variables.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect()))
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let text = match &self.0 {
            None => std::env::var(name).ok(),
            Some(variables) => variables.iter().find(|(key, _)| key == name).map(|(_, text)| text.clone()),
        };
        text.filter(|text| !text.is_empty())
    }

    pub fn first(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.get(name))
    }

    /// The first of `names` that is set, as true or false.
    pub fn flag(&self, names: &[&str]) -> Result<Option<bool>> {
        self.first(names).map(|text| parse_flag(&text, names[0])).transpose()
    }

    /// Expands a leading `~/`.
    pub fn path(&self, text: &str) -> PathBuf {
        match (text.strip_prefix("~/"), self.get("HOME")) {
            (Some(rest), Some(home)) => PathBuf::from(home).join(rest),
            _ => text.into(),
        }
    }
}

/// An object's members. One that is missing, null or an empty string is unset.
#[derive(Clone)]
pub struct Arguments {
    value: Value,
    pub environment: Environment,
}

impl Arguments {
    pub fn new(value: Value, environment: Environment) -> Arguments {
        Arguments { value, environment }
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.value.as_dict()?.get(name).filter(|value| !value.is_null())
    }

    /// The argument, or else the first of the environment `variables` that is set.
    pub fn text(&self, name: &str, variables: &[&str]) -> Option<String> {
        let given = self.value(name).and_then(as_text).filter(|text| !text.is_empty());
        given.or_else(|| self.environment.first(variables))
    }

    pub fn required(&self, name: &str, variables: &[&str]) -> Result<String> {
        let alternative = variables.first().map(|variable| format!(" (or {variable})")).unwrap_or_default();
        self.text(name, variables).ok_or_else(|| failed(format!("\"{name}\"{alternative} is required")))
    }

    pub fn flag(&self, name: &str, variables: &[&str]) -> Result<bool> {
        self.flag_or(name, variables, false)
    }

    pub fn flag_or(&self, name: &str, variables: &[&str], default: bool) -> Result<bool> {
        self.text(name, variables).map_or(Ok(default), |text| parse_flag(&text, variables.first().unwrap_or(&name)))
    }

    pub fn count(&self, name: &str, variables: &[&str]) -> Result<Option<u32>> {
        let count = self.text(name, variables).map(|text| text.parse()).transpose();
        count.map_err(|_| failed(format!("\"{name}\" must be a whole number, zero or more")))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        self.value(name).and_then(Value::as_slice).unwrap_or_default().iter().filter_map(as_text).collect()
    }

    pub fn map(&self, name: &str) -> Vec<(String, String)> {
        let entries = self.value(name).and_then(Value::as_dict).into_iter().flat_map(|entries| entries.iter());
        entries.filter_map(|(key, value)| Some((key.to_string(), as_text(value)?))).collect()
    }

    /// The objects in a list, or a single one.
    pub fn objects(&self, name: &str) -> Vec<Arguments> {
        let values = self.value(name).map(|value| value.as_slice().unwrap_or(std::slice::from_ref(value)));
        let within = |value: &Value| Arguments::new(value.clone(), self.environment.clone());
        values.unwrap_or_default().iter().map(within).collect()
    }

    pub fn object(&self, name: &str) -> Option<Arguments> {
        self.objects(name).into_iter().next()
    }

    /// An object, in which everything is unset if it is unset itself.
    pub fn within(&self, name: &str) -> Arguments {
        self.object(name).unwrap_or_else(|| Arguments::new(Value::null(Type::Dynamic), self.environment.clone()))
    }

    pub fn at_most_one(&self, first: &str, second: &str) -> Result<()> {
        let set = |name| self.text(name, &[]).is_some() || !self.list(name).is_empty();
        if set(first) && set(second) {
            Err(failed(format!("\"{first}\" and \"{second}\" cannot both be set")))
        } else {
            Ok(())
        }
    }
}

fn parse_flag(text: &str, name: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(failed(format!("{name} must be true or false"))),
    }
}

fn as_text(value: &Value) -> Option<String> {
    let number = || value.as_number().map(ToString::to_string);
    value.as_str().map(str::to_owned).or_else(number).or_else(|| value.as_bool().map(|flag| flag.to_string()))
}
