//! `modules.json`, which says what is installed for each module call, and the locator that reads it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use terrane_addr::ModulePath;
use terrane_config::{ModuleLocator, ModuleRequest};
use terrane_diagnostics::Diagnostic;

use super::source::{Package, Source};
use crate::error::Error;
use crate::files;
use crate::net::without_secrets;
use crate::settings::Settings;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Record {
    /// The names of the calls from the root down, with dots between them.
    pub key: String,
    #[serde(default)]
    pub source: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    pub dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Option<Vec<Record>>,
}

#[derive(Clone, Debug)]
pub struct InstalledModules {
    /// `.terraform/modules`
    pub(super) root: PathBuf,
    pub(super) records: BTreeMap<String, Record>,
    default_registry: String,
}

pub fn key_of(path: &ModulePath) -> String {
    path.0.join(".")
}

impl InstalledModules {
    pub(super) fn none(settings: &Settings) -> InstalledModules {
        let (root, default_registry) = (settings.data_dir.join("modules"), settings.default_registry.clone());
        InstalledModules { root, records: BTreeMap::new(), default_registry }
    }

    pub fn read(settings: &Settings) -> Result<InstalledModules, Diagnostic> {
        let mut installed = InstalledModules::none(settings);
        let records = installed.read_records().map_err(|error| {
            error
                .explain("Failed to read module manifest", "The list of modules is unusable")
                .help("Run \"terrane init\".")
        })?;
        installed.records = records.into_iter().map(|record| (record.key.clone(), record)).collect();
        Ok(installed)
    }

    /// The full address and the version of what is installed for a call. Only a registry's modules have versions.
    pub fn resolved(&self, path: &ModulePath) -> Option<(&str, &str)> {
        self.records.get(&key_of(path)).map(|record| (record.source.as_str(), record.version.as_str()))
    }

    fn path(&self) -> PathBuf {
        self.root.join("modules.json")
    }

    fn read_records(&self) -> Result<Vec<Record>, Error> {
        let Some(text) = files::read_if_present(&self.path())?.filter(|text| !text.is_empty()) else {
            return Ok(Vec::new());
        };
        let manifest: Manifest =
            serde_json::from_str(&text).map_err(|error| Error::with_context(self.path().display(), error))?;
        Ok(manifest.modules.unwrap_or_default())
    }

    pub(super) fn save(&self) -> Result<(), Diagnostic> {
        let text = serde_json::to_string(&Manifest { modules: Some(self.records.values().cloned().collect()) });
        let saved = text.map_err(std::io::Error::from).and_then(|text| files::replace(&self.path(), &text, 0o644));
        saved.map_err(|error| Error::from(error).explain("Failed to update module manifest", "It was not written"))
    }

    /// Forgets a call and every call below it.
    pub(super) fn forget(&mut self, key: &str) {
        // The slash is the character after the dot.
        self.records.extract_if(format!("{key}.")..format!("{key}/"), |_, _| true).for_each(drop);
        self.records.remove(key);
    }

    pub(super) fn source_of(&self, request: &ModuleRequest) -> Result<Source, Diagnostic> {
        let (shown, span) = (without_secrets(request.source), request.call.source.span);
        let source = Source::parse(request.source, &self.default_registry);
        if request.version.is_some() && !matches!(source, Ok(Source { package: Package::Registry { .. }, .. })) {
            return Err(Diagnostic::error("Invalid registry module source address")
                .at(span)
                .detail(format!(
                    "\"{shown}\" is not [host/]namespace/name/system, and only such a module has versions."
                ))
                .help("Correct the address, or remove the version argument. A git source takes ?ref= instead."));
        }
        source.map_err(|error| {
            error.explain("Invalid module source address", format!("\"{shown}\" cannot be used")).at(span)
        })
    }

    /// The directory of a call, if what is installed there is still what the call asks for.
    pub(super) fn find(&self, request: &ModuleRequest, source: &Source) -> Result<PathBuf, Diagnostic> {
        let ModuleRequest { path, call, .. } = request;
        let stale = |summary, span, detail| {
            Err(Diagnostic::error(summary).at(span).detail(detail).help("Run \"terrane init\"."))
        };
        let Some(record) = self.records.get(&key_of(path)) else {
            return stale("Module not installed", call.span, format!("{path} has not been downloaded."));
        };
        if !Source::parse(&record.source, &self.default_registry).is_ok_and(|recorded| recorded.is_same_as(source)) {
            let detail = format!("{path} was installed from {}.", without_secrets(&record.source));
            return stale("Module source has changed", call.source.span, detail);
        }
        if request
            .version
            .is_some_and(|wanted| !record.version.parse().is_ok_and(|version| wanted.allows_loosely(&version)))
        {
            let detail = format!("Version {} of {path} is installed, which the constraint rules out.", record.version);
            return stale("Module version requirements have changed", call.source.span, detail);
        }
        if !record.dir.is_dir() {
            return stale("Module not installed", call.span, format!("{} is gone.", record.dir.display()));
        }
        Ok(record.dir.clone())
    }
}

impl ModuleLocator for InstalledModules {
    fn locate(&self, request: &ModuleRequest) -> Result<PathBuf, Diagnostic> {
        self.find(request, &self.source_of(request)?)
    }
}
