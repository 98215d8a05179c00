//! Loads the tree of modules, parsing each directory once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_addr::ModulePath;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_eval::Context;
use terrane_syntax::Expr;
use terrane_value::{Str, Value};

use crate::files::clean;
use crate::{
    Config, Constraints, Deprecations, Early, EarlyInputs, Files, Map, Module, ModuleCall, ModuleId, ModuleNode,
};

const MAX_MODULE_DEPTH: usize = 128;
const MAX_MODULES: usize = 200_000;

/// Says where the modules are that are not local.
pub trait ModuleLocator {
    /// The directory in which the module is installed, relative to the working directory. Calls arrive parents first.
    fn locate(&self, request: &ModuleRequest) -> Result<PathBuf, Diagnostic>;

    /// An earlier load's answer for any call, local or not, which spares evaluating its source again.
    fn recorded(&self, _path: &ModulePath) -> Option<(ModuleOrigin, PathBuf)> {
        None
    }
}

pub struct ModuleRequest<'a> {
    pub path: &'a ModulePath,
    /// The values of the call's `source` and `version`.
    pub source: &'a str,
    pub version: Option<&'a Constraints>,
    pub call: &'a ModuleCall,
}

/// The values of a call's `source` and `version`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleOrigin {
    pub source: Str,
    pub version: Option<Str>,
}

impl ModuleOrigin {
    pub fn is_local(&self) -> bool {
        ["./", "../", ".\\", "..\\"].iter().any(|prefix| self.source.starts_with(prefix))
    }
}

impl Config {
    /// Loads the tree under the working directory. Module sources can use only the defaults of variables, and no
    /// functions.
    pub fn load(files: &dyn Files, locator: &dyn ModuleLocator) -> (Config, Diagnostics) {
        let inputs =
            EarlyInputs { context: &Context::without_functions(), workspace: "default", variable: &|_| Ok(None) };
        Config::load_with(files, locator, Path::new("."), inputs)
    }

    /// Loads the tree under `dir`, with `inputs` for the module sources that are not constants.
    pub fn load_with(
        files: &dyn Files,
        locator: &dyn ModuleLocator,
        dir: &Path,
        inputs: EarlyInputs,
    ) -> (Config, Diagnostics) {
        let dir = clean(dir);
        let (root, diagnostics) = Module::load(files, &dir);
        let config = Config::of_root(root, dir);
        let mut loader = Loader { files, locator, inputs, dirs: Map::default(), config, diagnostics };
        if !loader.diagnostics.has_errors() {
            loader.load_calls();
        }
        if !loader.diagnostics.has_errors() {
            crate::passing::check(&loader.config, &mut loader.diagnostics);
        }
        (loader.config, loader.diagnostics)
    }

    pub fn warns_of_deprecations(&self, module: ModuleId) -> bool {
        let mut callers =
            std::iter::successors(Some(&self.modules[module]), |node| Some(&self.modules[node.parent?.0]));
        match self.deprecations {
            Deprecations::All => true,
            Deprecations::Local => callers.all(|node| node.origin.as_ref().is_none_or(ModuleOrigin::is_local)),
            Deprecations::None => false,
        }
    }

    /// A tree of one module, whose calls are not loaded.
    pub fn of_root(module: impl Into<Arc<Module>>, dir: PathBuf) -> Config {
        let (path, children) = (ModulePath::default(), Map::default());
        Config {
            modules: vec![ModuleNode { path, parent: None, dir, module: module.into(), children, origin: None }],
            ..Config::default()
        }
    }

    pub fn root(&self) -> &ModuleNode {
        &self.modules[0]
    }

    pub fn find(&self, path: &ModulePath) -> Option<ModuleId> {
        path.0.iter().try_fold(0, |id, name| self.modules.get(id)?.children.get(name).copied())
    }
}

struct Loader<'a> {
    files: &'a dyn Files,
    locator: &'a dyn ModuleLocator,
    inputs: EarlyInputs<'a>,
    /// Each directory as it was asked for, with where it really is and what is in it.
    dirs: Map<PathBuf, (PathBuf, Arc<Module>)>,
    config: Config,
    diagnostics: Diagnostics,
}

impl Loader<'_> {
    fn load_calls(&mut self) {
        let mut parent = 0;
        while let Some(node) = self.config.modules.get(parent) {
            for (index, call) in node.module.clone().calls.values().enumerate() {
                let id = self.config.modules.len();
                if id == MAX_MODULES || self.config.modules[parent].path.0.len() == MAX_MODULE_DEPTH {
                    let detail = format!("The limits are {MAX_MODULES} calls, nested {MAX_MODULE_DEPTH} deep.");
                    return self
                        .diagnostics
                        .push(Diagnostic::error("Too many module calls").at(call.span).detail(detail));
                }
                let child = self.child(parent, index, call);
                if let Some(child) = self.diagnostics.take(child) {
                    self.config.modules[parent].children.insert(call.name.clone(), id);
                    self.config.modules.push(child);
                }
            }
            parent += 1;
        }
    }

    fn child(&mut self, parent: ModuleId, index: usize, call: &ModuleCall) -> Result<ModuleNode, Diagnostics> {
        let path = self.config.modules[parent].path.child(call.name.clone());
        let (origin, dir) = match self.locator.recorded(&path) {
            Some(recorded) => recorded,
            None => self.locate(parent, &path, call)?,
        };
        let (dir, module) = self.directory(dir, &origin, call)?;
        let mut callers = std::iter::successors(Some(parent), |&id| self.config.modules[id].parent.map(|(id, _)| id));
        // A source that is computed can differ at each level, so only the limits can stop that kind of recursion.
        if call.source.verbatim().as_quoted().is_some() && callers.any(|id| self.config.modules[id].dir == dir) {
            let detail = format!("{path} is the module in {}, which is one of its own callers.", dir.display());
            return Err(Diagnostic::error("Module calls itself").at(call.source.span).detail(detail).into());
        }
        Ok(ModuleNode {
            path,
            parent: Some((parent, index)),
            dir,
            module,
            children: Map::default(),
            origin: Some(origin),
        })
    }

    fn locate(
        &self,
        parent: ModuleId,
        path: &ModulePath,
        call: &ModuleCall,
    ) -> Result<(ModuleOrigin, PathBuf), Diagnostics> {
        let source = self.plain_value(parent, &call.source, "source")?;
        let Some(source) = source.as_str().filter(|source| !source.is_empty()) else {
            let detail = "A source is a string: a path that starts with ./ or ../, a registry address or a URL.";
            return Err(Diagnostic::error("Invalid module source address").at(call.source.span).detail(detail).into());
        };
        let (mut origin, mut constraints) = (ModuleOrigin { source: source.into(), version: None }, None);
        if let Some(expr) = &call.version {
            let value = self.plain_value(parent, expr, "version")?;
            constraints = Some(Constraints::from_value(&value, expr.span)?).filter(|given| !given.is_empty());
            origin.version =
                constraints.as_ref().map(|given| value.as_str().map_or(given.to_string().into(), Str::from));
        }
        let dir = match (origin.is_local(), &constraints) {
            (false, version) => {
                self.locator.locate(&ModuleRequest { path, source, version: version.as_ref(), call })?
            }
            (true, None) => self.config.modules[parent].dir.join(source.replace('\\', "/")),
            (true, Some(_)) => {
                let detail = "Only a module from a registry has versions. Remove the version argument.";
                let summary = "Invalid registry module source address";
                return Err(Diagnostic::error(summary).at(call.source.span).detail(detail).into());
            }
        };
        Ok((origin, clean(&dir)))
    }

    /// The value of a call's `source` or `version`, which is written to disk and so must have no marks.
    fn plain_value(&self, module: ModuleId, expr: &Expr, name: &str) -> Result<Value, Diagnostics> {
        let value = Early::new(&self.config, self.inputs, &format!("Invalid module {name}")).evaluate(module, expr)?;
        let (summary, detail) = match &value {
            _ if !value.deep_marks().is_empty() => ("Invalid", "It is recorded in plain text, so it cannot be secret."),
            _ if !value.is_wholly_known() => ("Unknown", "It must be known before anything is planned."),
            _ => return Ok(value),
        };
        Err(Diagnostic::error(format!("{summary} module {name}")).at(expr.span).detail(detail).into())
    }

    fn directory(
        &mut self,
        asked: PathBuf,
        origin: &ModuleOrigin,
        call: &ModuleCall,
    ) -> Result<(PathBuf, Arc<Module>), Diagnostic> {
        if let Some(known) = self.dirs.get(&asked) {
            return Ok(known.clone());
        }
        let dir = if origin.is_local() { self.files.follow_links(&asked) } else { asked.clone() };
        let names = self.files.list(&dir).map_err(|error| {
            let detail = format!("Cannot read {}, where \"{}\" should be: {error}.", dir.display(), call.name);
            Diagnostic::error("Unreadable module directory").at(call.source.span).detail(detail)
        })?;
        let (module, diagnostics) = Module::load_listed(self.files, &dir, &names);
        self.diagnostics.extend(diagnostics);
        let loaded = (dir, Arc::new(module));
        self.dirs.insert(asked, loaded.clone());
        Ok(loaded)
    }
}
