//! Finds the test files, and loads the modules that their runs name.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Component, Path, PathBuf};

use terrane_addr::ModulePath;
use terrane_config::{
    Config, Constraints, Early, EarlyInputs, Files, ModuleCall, ModuleLocator, ModuleNode, ModuleOrigin, ModuleRequest,
    clean,
};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_value::Str;

use crate::{Run, TestFile};

pub const DEFAULT_DIRECTORY: &str = "tests";

/// Each suffix, with the one of OpenTofu's that hides it.
const SUFFIXES: [(&str, &str); 2] = [(".tftest.hcl", ".tofutest.hcl"), (".tftest.json", ".tofutest.json")];

#[derive(Default)]
pub struct Suite {
    /// Sorted by path.
    pub files: Vec<TestFile>,
    /// By the path under which each is installed.
    helpers: BTreeMap<ModulePath, Helper>,
}

pub(crate) struct Helper {
    pub config: Config,
    pub origin: ModuleOrigin,
}

impl Suite {
    /// Reads the working directory and `directory`. Helper modules are left to [`Suite::load_helpers`].
    pub fn load(files: &dyn Files, directory: &Path) -> (Suite, Diagnostics) {
        let (mut suite, mut diagnostics, directory) = (Suite::default(), Diagnostics::new(), clean(directory));
        if !directory.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            let detail = "-test-directory takes a relative path that stays inside the working directory.";
            return (suite, Diagnostic::error("Invalid testing directory").detail(detail).into());
        }
        let mut paths = BTreeSet::new();
        for dir in [Path::new("."), &directory] {
            let cannot_read = |error| format!("Cannot read {}: {error}.", dir.display());
            match files.list(dir) {
                Ok(names) => paths.extend(select(&names).map(|name| clean(&dir.join(name)).display().to_string())),
                Err(error) if !matches!(error.kind(), NotFound | NotADirectory) => {
                    diagnostics.push(Diagnostic::error("Failed to read test directory").detail(cannot_read(error)));
                }
                Err(_) if dir == Path::new(DEFAULT_DIRECTORY) => {}
                Err(error) => {
                    diagnostics.push(Diagnostic::warning("Test directory does not exist").detail(cannot_read(error)));
                }
            }
        }
        for path in paths {
            let (file, found) = TestFile::load(files, &path);
            suite.files.push(file);
            diagnostics.extend(found);
        }
        (suite, diagnostics)
    }

    /// Keeps only the files at `paths`, if there are any, and warns of those that name no file.
    pub fn filter(&mut self, paths: &[String]) -> Diagnostics {
        let mut unmatched = BTreeSet::from_iter(paths.iter().map(|path| clean(Path::new(path))));
        self.files.retain(|file| paths.is_empty() || unmatched.remove(Path::new(&file.path)));
        let warning = |path: PathBuf| {
            Diagnostic::warning("Unknown test file")
                .detail(format!("-filter names {}, which is not among the test files.", path.display()))
        };
        unmatched.into_iter().map(warning).collect()
    }

    pub fn load_helpers(
        &mut self,
        files: &dyn Files,
        locator: &dyn ModuleLocator,
        root: &Config,
        inputs: EarlyInputs,
    ) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        self.helpers.clear();
        for (file, run) in self.files.iter().flat_map(|file| file.runs.iter().map(move |run| (file, run))) {
            let Some(call) = &run.module else { continue };
            let nested = Nested { locator, prefix: installed_path(file, run) };
            let Some((origin, dir)) = diagnostics.take(nested.locate_root(call, root, inputs)) else { continue };
            let (config, found) = Config::load_with(files, &nested, &dir, inputs);
            diagnostics.extend(found.into_iter().map(|found| {
                let span = found.span.unwrap_or(call.source.span);
                found.at(span)
            }));
            self.helpers.insert(nested.prefix, Helper { config, origin });
        }
        diagnostics
    }

    /// Lists the helper modules in `config`, so that installing it installs them and their providers. The result is
    /// not a tree that can be planned.
    pub fn append_helpers(&self, config: &mut Config) {
        for (prefix, helper) in &self.helpers {
            let first = config.modules.len();
            config.modules.extend(helper.config.modules.iter().map(|node| ModuleNode {
                path: joined(prefix, &node.path),
                parent: node.parent.map(|(id, call)| (first + id, call)),
                children: node.children.iter().map(|(name, id)| (name.clone(), first + id)).collect(),
                origin: node.origin.clone().or_else(|| Some(helper.origin.clone())),
                ..node.clone()
            }));
        }
    }

    pub(crate) fn helper(&self, file: &TestFile, run: &Run) -> Option<&Helper> {
        self.helpers.get(&installed_path(file, run))
    }
}

fn select(names: &[String]) -> impl Iterator<Item = &String> {
    let present = BTreeSet::from_iter(names);
    names.iter().filter(|name| !name.starts_with('.')).filter(move |name| {
        SUFFIXES.iter().any(|(common, own)| {
            name.ends_with(own)
                || name.strip_suffix(common).is_some_and(|stem| !present.contains(&format!("{stem}{own}")))
        })
    })
}

/// The same as Terraform's, so that either tool's `init` serves the other.
fn installed_path(file: &TestFile, run: &Run) -> ModulePath {
    let stem = file.path.strip_suffix(SUFFIXES[0].0).unwrap_or(&file.path);
    ModulePath(["test"].into_iter().chain(stem.split('/')).chain([run.name.as_str()]).map(Str::from).collect())
}

fn joined(prefix: &ModulePath, path: &ModulePath) -> ModulePath {
    ModulePath(prefix.0.iter().chain(path.0.iter()).cloned().collect())
}

/// Finds a helper module and those that it calls.
struct Nested<'a> {
    locator: &'a dyn ModuleLocator,
    prefix: ModulePath,
}

impl Nested<'_> {
    fn locate_root(
        &self,
        call: &ModuleCall,
        root: &Config,
        inputs: EarlyInputs,
    ) -> Result<(ModuleOrigin, PathBuf), Diagnostics> {
        const INVALID: &str = "Invalid module source address";
        let evaluate = |expr| Early::new(root, inputs, INVALID).evaluate(0, expr);
        let source = evaluate(&call.source)?;
        let source = source.as_str().filter(|_| source.marks().is_empty()).ok_or_else(|| {
            Diagnostic::error(INVALID).at(call.source.span).detail("A source is a string that is not sensitive.")
        })?;
        let version = match &call.version {
            Some(expr) => Some(Constraints::from_value(&evaluate(expr)?, expr.span)?),
            None => None,
        };
        let origin = ModuleOrigin { source: source.into(), version: version.as_ref().map(|v| v.to_string().into()) };
        let dir = match origin.is_local() && version.is_none() {
            true => source.replace('\\', "/").into(),
            false => {
                self.locator.locate(&ModuleRequest { path: &self.prefix, source, version: version.as_ref(), call })?
            }
        };
        Ok((origin, dir))
    }
}

impl ModuleLocator for Nested<'_> {
    fn locate(&self, request: &ModuleRequest) -> Result<PathBuf, Diagnostic> {
        self.locator.locate(&ModuleRequest { path: &joined(&self.prefix, request.path), ..*request })
    }
}
