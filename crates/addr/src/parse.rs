//! Reads addresses from traversals and from text.

use std::str::FromStr;

use terrane_diagnostics::{Diagnostic, Source, Span};
use terrane_syntax::{StepKind, Traversal};
use terrane_value::Str;

use crate::{
    AbsInstance, AbsResource, Key, Mode, ModuleInstance, ModuleStep, ProviderConfigAddr, ProviderSource, ResourceName,
    Target,
};

impl Target {
    pub fn from_traversal(traversal: &Traversal) -> Result<Target, Diagnostic> {
        let parts = parts(traversal)?;
        let (module, rest) = split_module(&parts);
        let (mode, rest) = match rest {
            [] => return Ok(Target::Module(module)),
            [(word, Key::None), rest @ ..] if word == "data" => (Mode::Data, rest),
            [(word, Key::None), rest @ ..] if word == "ephemeral" => (Mode::Ephemeral, rest),
            [(word, Key::None), rest @ ..] if word == "action" && rest.len() == 2 => (Mode::Action, rest),
            [(word, Key::None), rest @ ..] if word == "resource" && rest.len() == 2 => (Mode::Managed, rest),
            _ => (Mode::Managed, rest),
        };
        let [(type_name, Key::None), (name, key)] = rest else {
            return Err(invalid(
                traversal.span,
                "An address ends with a module's name, or a resource's type and name.",
            ));
        };
        let resource = ResourceName { mode, type_name: type_name.clone(), name: name.clone() };
        Ok(match key {
            Key::None => Target::Resource(AbsResource { module, resource }),
            key => Target::Instance(AbsInstance { module, resource, key: key.clone() }),
        })
    }
}

fn invalid(span: impl Into<Option<Span>>, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid address").at(span).detail(detail)
}

/// Each name with the key that follows it.
fn parts(traversal: &Traversal) -> Result<Vec<(Str, Key)>, Diagnostic> {
    let mut parts = vec![(traversal.root.clone(), Key::None)];
    for step in &traversal.steps {
        match (&step.kind, parts.last_mut()) {
            (StepKind::Attr(name), _) => parts.push((name.clone(), Key::None)),
            (StepKind::Index(value), Some((_, key @ Key::None))) => {
                *key = Key::from_value(value)
                    .ok_or_else(|| invalid(step.span, "An instance key is a string or a whole number."))?;
            }
            (StepKind::Index(_), _) => return Err(invalid(step.span, "A name can have only one instance key.")),
        }
    }
    Ok(parts)
}

fn split_module(mut parts: &[(Str, Key)]) -> (ModuleInstance, &[(Str, Key)]) {
    let mut steps = Vec::new();
    while let [(word, Key::None), (name, key), rest @ ..] = parts
        && word == "module"
    {
        steps.push(ModuleStep { name: name.clone(), key: key.clone() });
        parts = rest;
    }
    (ModuleInstance(steps.into()), parts)
}

fn traversal(text: &str) -> Result<Traversal, Diagnostic> {
    terrane_syntax::parse_traversal(Source::add("<address>", text)).map_err(|_| {
        invalid(None, format!("{text} is not an address."))
            .help("String keys need double quotes, which a shell removes unless the whole address is in single quotes.")
    })
}

impl FromStr for Target {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Target, Diagnostic> {
        Target::from_traversal(&traversal(text)?)
    }
}

impl FromStr for AbsInstance {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<AbsInstance, Diagnostic> {
        let instance = text.parse::<Target>()?.into_instance();
        instance.ok_or_else(|| invalid(None, format!("{text} is a module, but a resource instance is needed.")))
    }
}

impl FromStr for ModuleInstance {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<ModuleInstance, Diagnostic> {
        match (!text.is_empty()).then(|| text.parse()).transpose()? {
            None => Ok(ModuleInstance::default()),
            Some(Target::Module(module)) => Ok(module),
            Some(_) => Err(invalid(None, format!("{text} is not the address of a module."))),
        }
    }
}

impl ProviderConfigAddr {
    /// Reads a state's spelling, with the instance key that OpenTofu adds for a provider with `for_each`.
    /// A provider that the state names without an origin, as in `provider.null`, gets the namespace `-`.
    pub fn parse(text: &str) -> Result<(ProviderConfigAddr, Key), Diagnostic> {
        let parts = parts(&traversal(text)?)?;
        let (module, rest) = split_module(&parts);
        let malformed = || invalid(None, format!("{text} is not the address of a provider configuration."));
        let (source, rest) = match rest {
            [(word, Key::Str(source)), rest @ ..] if word == "provider" => (ProviderSource::parse(source)?, rest),
            [(word, Key::None), (name, Key::None), rest @ ..] if word == "provider" => {
                let builtin = name == "terraform";
                (if builtin { ProviderSource::builtin() } else { ProviderSource::parse(&format!("-/{name}"))? }, rest)
            }
            _ => return Err(malformed()),
        };
        let (alias, key) = match rest {
            [] => (None, Key::None),
            [(alias, key)] => (Some(alias.clone()), key.clone()),
            _ => return Err(malformed()),
        };
        Ok((ProviderConfigAddr { module: module.path(), source, alias }, key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_print_as_they_were_written() {
        for text in ["a.b", "data.a.b[0]", r#"module.m["x \"y\""].module.n.a.b["k"]"#, "module.m[1]"] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        }
        for text in ["a", "a.b.c", "a[0].b", "module", "a.b[0][1]", "a.b[1.5]", "a.b[k]"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
