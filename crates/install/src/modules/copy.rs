//! `init -from-module`: copies a module's files into the working directory, which must be empty.

use std::path::{Path, PathBuf};

use terrane_config::Constraints;
use terrane_diagnostics::Diagnostic;

use super::fetch::{Fetcher, Order};
use super::source::Source;
use crate::error::Error;
use crate::files::{self, copy_tree};
use crate::parallel;
use crate::settings::Settings;

pub fn copy_module(settings: &Settings, source: &str, say: &mut dyn FnMut(&str)) -> Result<(), Diagnostic> {
    let here = Path::new(".");
    if let Some(name) = files::names(here).iter().find(|name| !settings.data_dir.ends_with(name)) {
        let detail = format!("-from-module needs an empty directory, and this one has {name}.");
        return Err(Diagnostic::error("Can't populate non-empty directory").detail(detail));
    }
    let unusable = |error: Error| error.explain("Failed to copy module", "The module was not copied");
    let scratch = tempfile::tempdir().map_err(|error| unusable(error.into()))?;
    let destination = &scratch.path().join("package");
    let dir = if source.starts_with('.') {
        // The working directory may be inside the module, so the module is copied away first.
        copy_tree(Path::new(source), destination).map_err(|error| unusable(error.into()))?;
        destination.clone()
    } else {
        let source = &Source::parse(source, &settings.default_registry).map_err(unusable)?;
        let order = Order { name: "root", source, constraints: &Constraints::default(), destination };
        let fetcher = Fetcher::new(settings, false)?;
        let fetched = parallel::map(&[order], say, |order, progress| fetcher.fetch(order, progress));
        fetched.into_iter().map(|fetched| Ok(fetched?.dir)).collect::<Result<PathBuf, Diagnostic>>()?
    };
    let mut visible = files::names(&dir).into_iter().filter(|name| !name.starts_with('.'));
    visible.try_for_each(|name| copy_tree(&dir.join(&name), &here.join(&name))).map_err(|error| unusable(error.into()))
}
