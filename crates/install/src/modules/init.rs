//! What `init` and `get` do for modules. The tree is loaded in rounds: each finds the calls whose packages are missing,
//! and those are fetched together before the next.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use terrane_config::{Config, Constraints, ModuleLocator, ModuleRequest};
use terrane_diagnostics::{Diagnostic, Diagnostics, Span};

use super::fetch::{Fetched, Fetcher, Order};
use super::manifest::{InstalledModules, Record, key_of};
use super::source::Source;
use crate::parallel;
use crate::settings::Settings;

/// A call whose package is to be fetched.
struct Missing {
    key: String,
    source: Source,
    constraints: Constraints,
    span: Span,
}

struct Rounds {
    installed: InstalledModules,
    failures: BTreeMap<String, Diagnostic>,
    /// Fetched by this run.
    fresh: BTreeSet<String>,
    missing: RefCell<Vec<Missing>>,
}

impl ModuleLocator for Rounds {
    fn locate(&self, request: &ModuleRequest) -> Result<PathBuf, Diagnostic> {
        // The names become a directory's name, and those in a downloaded module are a stranger's.
        // The path of a test's module holds the name of its file.
        let is_test = request.path.0.first().is_some_and(|name| name == "test");
        let is_safe = |name: &str| terrane_syntax::is_identifier(name) || (is_test && !name.contains(['/', '\\']));
        if let Some(name) = request.path.0.iter().find(|name| !is_safe(name)) {
            let detail = format!("Nothing is installed under {name:?}, which is not a valid name.");
            return Err(Diagnostic::error("Invalid module instance name").at(request.call.span).detail(detail));
        }
        let (key, source) = (key_of(request.path), self.installed.source_of(request)?);
        if let Some(failure) = self.failures.get(&key) {
            return Err(failure.clone());
        }
        let found = self.installed.find(request, &source);
        if found.is_err() && !self.fresh.contains(&key) {
            let constraints = request.version.cloned().unwrap_or_default();
            self.missing.borrow_mut().push(Missing { key, source, constraints, span: request.call.span });
        }
        found
    }
}

/// Installs whatever `load` asks its locator for, and gives what it loaded last.
pub fn install_modules(
    settings: &Settings,
    upgrade: bool,
    load: &dyn Fn(&dyn ModuleLocator) -> (Config, Diagnostics),
    say: &mut dyn FnMut(&str),
) -> (Config, Diagnostics) {
    // A damaged manifest is made anew.
    let earlier = InstalledModules::read(settings).ok();
    let installed = earlier.clone().filter(|_| !upgrade).unwrap_or_else(|| InstalledModules::none(settings));
    let mut rounds =
        Rounds { installed, failures: BTreeMap::new(), fresh: BTreeSet::new(), missing: RefCell::default() };
    let fetcher = std::cell::LazyCell::new(|| Fetcher::new(settings, upgrade));
    loop {
        let (config, mut diagnostics) = load(&rounds);
        let missing = rounds.missing.take();
        if missing.is_empty() {
            let is_whole = !diagnostics.has_errors();
            rounds.record_tree(&config, is_whole, say);
            let is_changed = earlier.is_none_or(|earlier| earlier.records != rounds.installed.records);
            if !rounds.fresh.is_empty() || (is_whole && is_changed) {
                diagnostics.take(rounds.installed.save());
            }
            return (config, diagnostics);
        }
        if let Err(error) =
            fetcher.as_ref().map_err(Clone::clone).and_then(|fetcher| rounds.fetch(fetcher, missing, say))
        {
            return (config, error.into());
        }
    }
}

impl Rounds {
    fn fetch(&mut self, fetcher: &Fetcher, missing: Vec<Missing>, say: &mut dyn FnMut(&str)) -> Result<(), Diagnostic> {
        // The manifest stops listing a directory before that changes, so a killed run leaves no half module in use.
        missing.iter().for_each(|call| self.installed.forget(&call.key));
        self.installed.save()?;
        let root = &self.installed.root;
        let outcomes = parallel::map(&missing, say, |Missing { key, source, constraints, .. }, progress| {
            let fetched =
                fetcher.fetch(&Order { name: key, source, constraints, destination: &root.join(key) }, progress)?;
            progress.say(format!("- {key} in {}", fetched.dir.display()));
            Ok::<_, Diagnostic>(fetched)
        });
        for (Missing { key, source, span, .. }, outcome) in missing.into_iter().zip(outcomes) {
            self.fresh.insert(key.clone());
            match outcome {
                Ok(Fetched { dir, version }) => {
                    let version = version.map(|version| version.to_string()).unwrap_or_default();
                    self.installed
                        .records
                        .insert(key.clone(), Record { key, source: source.to_string(), version, dir });
                }
                Err(error) => _ = self.failures.insert(key, error.at(span)),
            }
        }
        Ok(())
    }

    /// Lists local calls too, which the peers need. If the tree `is_whole`, calls that are gone are dropped.
    fn record_tree(&mut self, config: &Config, is_whole: bool, say: &mut dyn FnMut(&str)) {
        let records = &mut self.installed.records;
        let keys: Vec<String> = config.modules.iter().map(|node| key_of(&node.path)).collect();
        if is_whole {
            let present: BTreeSet<&String> = keys.iter().collect();
            records.retain(|key, _| present.contains(key));
        }
        if keys.len() > 1 {
            records.insert(
                String::new(),
                Record { key: String::new(), source: String::new(), version: String::new(), dir: ".".into() },
            );
        }
        for (node, key) in config.modules.iter().zip(keys) {
            let Some(origin) = node.origin.as_ref().filter(|origin| origin.is_local()) else { continue };
            let record = Record {
                key: key.clone(),
                source: tidy_local(&origin.source),
                version: String::new(),
                dir: node.dir.clone(),
            };
            if records.get(&key) != Some(&record) {
                say(&format!("- {key} in {}", node.dir.display()));
                records.insert(key, record);
            }
        }
    }
}

/// A local source as the peers' manifests spell it.
fn tidy_local(source: &str) -> String {
    let path = terrane_config::clean(Path::new(&source.replace('\\', "/"))).display().to_string();
    match path.as_str() {
        "." | ".." => path + "/",
        _ if path.starts_with("../") => path,
        _ => format!("./{path}"),
    }
}
