//! The addresses in `-target`, `-exclude` and `-replace`, which may hold `*`.

use std::cell::Cell;

use rustc_hash::FxHashSet;
use terrane_addr::{
    AbsInstance, ConfigResource, Key, Mode, ModuleInstance, ModulePath, ModuleStep, ResourceName, Target,
};
use terrane_diagnostics::{Diagnostic, Diagnostics};

/// Stands for `*` while the address is parsed, since a name cannot hold one.
const STAR: &str = "__any__";

/// All the addresses given to one option. Scripts give thousands, so plain ones are looked up.
#[derive(Default)]
pub struct Selectors {
    plain: FxHashSet<Target>,
    /// The same without their keys.
    plain_names: FxHashSet<(ModulePath, Option<ResourceName>)>,
    wildcards: Vec<Wildcard>,
}

struct Wildcard {
    text: String,
    pattern: Target,
    has_matched: Cell<bool>,
}

/// A `*` between quotes stays literal, as in the key `"*.example.com"`. A pattern for a key goes without quotes.
fn with_placeholders(text: &str) -> String {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('[') {
        let mut is_escaped = false;
        let closing_quote = after.char_indices().skip(1).find(|&(_, c)| {
            let is_end = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            is_end
        });
        let end = match closing_quote.filter(|_| after.starts_with('"')) {
            Some((quote, _)) => quote + 1,
            None => after.find(']').unwrap_or(after.len()),
        };
        let key = &after[..end];
        let key = match key.contains('*') && !key.starts_with('"') {
            true => terrane_syntax::quote(&key.replace('*', STAR)).to_string(),
            false => key.to_owned(),
        };
        out += &format!("{}[{key}", before.replace('*', STAR));
        rest = &after[end..];
    }
    out + &rest.replace('*', STAR)
}

fn fits(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split(STAR);
    let (first, last) = (parts.next().unwrap_or_default(), parts.last());
    let Some(last) = last else { return pattern == text };
    let inner = pattern[first.len()..pattern.len() - last.len()].split(STAR);
    let middle = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    middle.and_then(|middle| inner.into_iter().try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

fn key_fits(pattern: &Key, key: &Key) -> bool {
    match (pattern, key) {
        (Key::Str(pattern), Key::Str(key)) => fits(pattern, key),
        (Key::Str(pattern), Key::Int(index)) => pattern.contains(STAR) && fits(pattern, &index.to_string()),
        _ => pattern == key,
    }
}

fn parse(option: &str, text: &str, pattern: &str) -> Result<Target, Diagnostic> {
    let invalid = |error: Diagnostic| {
        let summary = match option {
            "-replace" => format!("Invalid force-replace address {text:?}"),
            "-invoke" => format!("Invalid target {text:?}"),
            _ => format!("Invalid {} {text:?}", &option[1..]),
        };
        Diagnostic::error(summary).detail(error.detail.replace(STAR, "*")).maybe_help(error.help.clone())
    };
    let target: Target = pattern.parse().map_err(invalid)?;
    let mode = target.resource().map(|name| name.mode);
    let rejection = match option {
        "-replace" if mode != Some(Mode::Managed) => "Only an instance of a managed resource can be replaced.",
        _ if (option == "-invoke") != (mode == Some(Mode::Action)) => {
            "Only -invoke takes an action, as in -invoke=action.TYPE.NAME."
        }
        _ => return Ok(target),
    };
    Err(invalid(Diagnostic::error("").detail(rejection)))
}

impl Selectors {
    pub fn add(&mut self, option: &str, texts: &[String], errors: &mut Diagnostics) {
        for text in texts {
            let pattern = with_placeholders(text);
            let Some(target) = errors.take(parse(option, text, &pattern)) else { continue };
            if pattern == *text {
                self.plain_names.insert((target.module().path(), target.resource().cloned()));
                self.plain.insert(target);
            } else {
                self.wildcards.push(Wildcard { text: text.clone(), pattern: target, has_matched: Cell::new(false) });
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.wildcards.is_empty()
    }

    /// Whether they could select any instance of a block.
    pub fn may_match_resource(&self, block: &ConfigResource) -> bool {
        self.touch_name(&block.module, Some(&block.resource))
    }

    /// Whether they name a module that holds `path`, whatever the keys.
    pub fn touch_module(&self, path: &ModulePath) -> bool {
        self.touch_name(path, None)
    }

    fn touch_name(&self, path: &ModulePath, name: Option<&ResourceName>) -> bool {
        self.plain_names.contains(&(path.clone(), name.cloned()))
            || (1..=path.0.len()).any(|depth| self.plain_names.contains(&(ModulePath(path.0[..depth].into()), None)))
            || self.wildcards.iter().any(|wildcard| wildcard.names_fit(path.0.iter().map(|step| step.as_str()), name))
    }

    pub fn contain(&self, addr: &AbsInstance) -> bool {
        let has_module = |depth: usize| {
            let mut steps = addr.module.0[..depth].to_vec();
            let has = |steps: &[ModuleStep]| self.plain.contains(&Target::Module(ModuleInstance(steps.into())));
            has(&steps) || {
                steps[depth - 1].key = Key::None;
                has(&steps)
            }
        };
        self.name_instance(addr)
            || self.name_resource(addr)
            || (!self.plain.is_empty() && (1..=addr.module.0.len()).any(has_module))
    }

    /// For `-replace`, where a plain address without a key means the one instance that has none.
    pub fn name_instance(&self, addr: &AbsInstance) -> bool {
        // Each wildcard is asked, so that it knows that it has matched.
        self.wildcards.iter().filter(|wildcard| wildcard.contains(addr)).count() > 0
            || (addr.key.is_none() && self.name_resource(addr))
            || (!self.plain.is_empty() && self.plain.contains(&Target::Instance(addr.clone())))
    }

    /// Whether a plain address names all the instances that `addr` is one of.
    pub fn name_resource(&self, addr: &AbsInstance) -> bool {
        !self.plain.is_empty() && self.plain.contains(&Target::Resource(addr.whole()))
    }

    pub fn unmatched_wildcards(&self) -> impl Iterator<Item = &str> {
        self.wildcards.iter().filter(|wildcard| !wildcard.has_matched.get()).map(|wildcard| wildcard.text.as_str())
    }
}

impl Wildcard {
    fn names_fit<'n>(&self, mut modules: impl ExactSizeIterator<Item = &'n str>, name: Option<&ResourceName>) -> bool {
        let steps = &self.pattern.module().0;
        let ends_right = self.pattern.resource().is_none_or(|own| {
            modules.len() == steps.len()
                && name.is_some_and(|name| {
                    own.mode == name.mode && fits(&own.type_name, &name.type_name) && fits(&own.name, &name.name)
                })
        });
        ends_right && steps.iter().all(|step| modules.next().is_some_and(|module| fits(&step.name, module)))
    }

    fn contains(&self, addr: &AbsInstance) -> bool {
        let mut steps = self.pattern.module().0.iter().zip(&*addr.module.0);
        let found = self.names_fit(addr.module.0.iter().map(|step| step.name.as_str()), Some(&addr.resource))
            && steps.all(|(pattern, step)| pattern.key.is_none() || key_fits(&pattern.key, &step.key))
            && !matches!(&self.pattern, Target::Instance(own) if !key_fits(&own.key, &addr.key));
        self.has_matched.set(self.has_matched.get() || found);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(pattern: &str, addr: &str) -> bool {
        let mut selectors = Selectors::default();
        selectors.add("-target", &[pattern.to_owned()], &mut Diagnostics::new());
        selectors.contain(&addr.parse().unwrap())
    }

    #[test]
    fn only_the_last_module_of_a_plain_address_stands_for_all_its_instances() {
        assert!(selects("module.m", "module.m[1].module.n.a.b[0]"));
        assert!(selects("module.m[1].module.n", "module.m[1].module.n[2].a.b"));
        assert!(selects("module.m[1].a.b", "module.m[1].a.b[0]"));
        assert!(!selects("module.m[0]", "module.m[1].a.b"));
        assert!(!selects("module.m.module.n", "module.m[1].module.n.a.b"));
        assert!(!selects("module.m.a.b", "module.m[1].a.b"));
    }

    #[test]
    fn a_star_matches_within_one_name_or_key() {
        assert!(selects("a.cache_*", "a.cache_east[0]"));
        assert!(!selects("a.cache_*", "module.m.a.cache_east"));
        assert!(selects("module.*.a.*x*y", r#"module.m["k"].a.wx2y"#));
        assert!(selects("a.b[web-*]", r#"a.b["web-1"]"#));
        assert!(selects("a.b[*]", "a.b[3]"));
        assert!(!selects("a.ab*b", "a.ab"));
    }

    #[test]
    fn a_star_between_quotes_is_literal() {
        assert!(selects(r#"a.b["*.example.com"]"#, r#"a.b["*.example.com"]"#));
        assert!(!selects(r#"a.b["*.example.com"]"#, r#"a.b["www.example.com"]"#));
    }
}
