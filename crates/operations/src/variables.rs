//! Collects the root module's variables from the environment, files, flags and prompts.

use std::collections::BTreeMap;
use std::path::Path;

use terrane_config::{Module, Variable, read_variables_file};
use terrane_diagnostics::{Diagnostic, Diagnostics, did_you_mean, secrets};
use terrane_engine::{Input, Inputs};
use terrane_syntax::Expr;
use terrane_value::{Marks, Str, Value};

use crate::static_eval::evaluate_text;
use crate::{Environment, Frontend, map_to_diagnostic};

/// Values for undeclared variables beyond this many share one warning.
const MAX_LISTED_UNDECLARED: usize = 2;

#[derive(Clone, Debug)]
pub enum Assignment {
    /// `NAME=VALUE`, as for `-var`.
    Pair(String),
    /// The path of a variables file, as for `-var-file`.
    File(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Environment,
    AutomaticFile,
    NamedFile,
    Flag,
    Prompt,
}

enum RawValue {
    Text(String),
    Expression(Expr),
}

/// The value with the highest precedence for each name. Only these are evaluated.
pub struct RawVariableValues<'a> {
    root: &'a Module,
    values: BTreeMap<Str, (RawValue, Origin)>,
}

fn is_secret(variable: &Variable) -> bool {
    variable.sensitive || variable.ephemeral
}

impl<'a> RawVariableValues<'a> {
    pub fn collect(
        root: &'a Module,
        environment: &Environment,
        assignments: &[Assignment],
    ) -> Result<RawVariableValues<'a>, Diagnostics> {
        let mut collected = RawVariableValues { root, values: BTreeMap::new() };
        let mut diagnostics = Diagnostics::new();
        for (name, text) in &environment.variables {
            if let Some(name) = name.to_str().and_then(|name| name.strip_prefix("TF_VAR_")) {
                collected.set(name.into(), RawValue::Text(text.to_string_lossy().into_owned()), Origin::Environment);
            }
        }
        for file in diagnostics.take(list_automatic_files(environment, Path::new("."))).unwrap_or_default() {
            diagnostics.take(collected.read_file(environment, &file, Origin::AutomaticFile));
        }
        for assignment in assignments {
            diagnostics.take(match assignment {
                Assignment::File(file) => collected.read_file(environment, file, Origin::NamedFile),
                Assignment::Pair(pair) => collected.read_flag(pair).map_err(Diagnostics::from),
            });
        }
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(collected) }
    }

    /// Reads only the automatically loaded files of `directory`, which need not exist.
    pub fn collect_from_directory(
        root: &'a Module,
        environment: &Environment,
        directory: &Path,
    ) -> Result<RawVariableValues<'a>, Diagnostics> {
        let mut collected = RawVariableValues { root, values: BTreeMap::new() };
        let files = if environment.resolve_path(directory).is_dir() {
            list_automatic_files(environment, directory)?
        } else {
            Vec::new()
        };
        files
            .iter()
            .try_for_each(|file| collected.read_file(environment, file, Origin::AutomaticFile))
            .map(|()| collected)
    }

    /// A secret is registered even if a later value replaces it, since an excerpt can show either.
    fn set(&mut self, name: Str, raw: RawValue, origin: Origin) {
        if self.root.variables.get(&name).is_some_and(is_secret) {
            match &raw {
                RawValue::Text(text) => register_text(text),
                RawValue::Expression(expr) => register_text(&expr.span.text()),
            }
        }
        self.values.insert(name, (raw, origin));
    }

    fn read_flag(&mut self, pair: &str) -> Result<(), Diagnostic> {
        let invalid = |detail: String| Diagnostic::error("Invalid -var option").detail(detail);
        let Some((name, text)) = pair.split_once('=') else {
            return Err(invalid("One -var option has no equals sign. Write it as -var=\"name=value\".".into()));
        };
        if name.ends_with(' ') {
            return Err(invalid(format!("Remove the space between \"{}\" and its equals sign.", name.trim_end())));
        }
        self.set(name.into(), RawValue::Text(text.into()), Origin::Flag);
        Ok(())
    }

    fn read_file(&mut self, environment: &Environment, file: &str, origin: Origin) -> Result<(), Diagnostics> {
        let bytes =
            fs_err::read(environment.resolve_path(file)).map_err(map_to_diagnostic("Failed to read variables file"))?;
        let assignments = parse_file(file, &bytes).inspect_err(|_| {
            find_possible_secrets(self.root, &String::from_utf8_lossy(&bytes)).for_each(register_text)
        })?;
        assignments.into_iter().for_each(|(name, expr)| self.set(name, RawValue::Expression(expr), origin));
        Ok(())
    }

    pub(crate) fn get_origin(&self, name: &str) -> Option<Origin> {
        self.values.get(name).map(|(_, origin)| *origin)
    }

    /// Asks for each required variable that has no value, in the order of their names.
    pub(crate) async fn prompt_for_missing(&mut self, frontend: &dyn Frontend) -> Result<(), Diagnostic> {
        for variable in self.list_missing() {
            match frontend.read_variable(variable).await? {
                Some(answer) => self.set(variable.name.clone(), RawValue::Text(answer), Origin::Prompt),
                None => break,
            }
        }
        Ok(())
    }

    fn list_missing(&self) -> Vec<&'a Variable> {
        let is_missing = |variable: &&Variable| variable.default.is_none() && !self.values.contains_key(&variable.name);
        let mut missing: Vec<_> = self.root.variables.values().filter(is_missing).collect();
        missing.sort_by_key(|variable| &variable.name);
        missing
    }

    pub(crate) fn report_missing(&self, diagnostics: &mut Diagnostics) {
        diagnostics.extend(self.list_missing().into_iter().map(build_missing_value_error));
    }

    pub(crate) fn get_value(&self, variable: &Variable) -> Option<Result<Value, Diagnostics>> {
        let value = evaluate(Some(variable), &self.values.get(&variable.name)?.0);
        if let (Ok(value), true) = (&value, is_secret(variable)) {
            value.clone().with_marks(Marks::SENSITIVE).register_secrets();
        }
        Some(value)
    }

    pub fn evaluate(&self, diagnostics: &mut Diagnostics) -> Inputs {
        self.report_undeclared(diagnostics);
        let mut inputs = Inputs::new();
        for (name, variable) in self.values.keys().filter_map(|name| self.root.variables.get_key_value(name)) {
            let input = self.get_input(name, Some(variable)).and_then(|input| diagnostics.take(input));
            inputs.extend(input.map(|input| (name.clone(), input)));
        }
        inputs
    }

    /// With no declaration, text is taken as a string.
    pub fn get_input(&self, name: &str, declared: Option<&Variable>) -> Option<Result<Input, Diagnostics>> {
        let (raw, origin) = self.values.get(name)?;
        let value = declared.map_or_else(|| Some(evaluate(None, raw)), |variable| self.get_value(variable))?;
        let (span, origin) = match (raw, origin) {
            (RawValue::Expression(expr), _) => (Some(expr.span), expr.span.source.get().name.clone()),
            (_, Origin::Environment) => (None, format!("TF_VAR_{name}")),
            (_, Origin::Prompt) => (None, "the prompt".into()),
            _ => (None, "-var".into()),
        };
        Some(value.map(|value| Input { value, span, origin }))
    }

    /// A file may be shared by several configurations, and the environment by anything, but a flag is a mistake.
    fn report_undeclared(&self, diagnostics: &mut Diagnostics) {
        const SUMMARY: &str = "Value for undeclared variable";
        let hint = |name: &str| did_you_mean(name, self.root.variables.keys().map(Str::as_str));
        let mut in_files = Vec::new();
        for (name, entry) in self.values.iter().filter(|(name, _)| !self.root.variables.contains_key(*name)) {
            match entry {
                (RawValue::Expression(expr), _) => in_files.push((name.as_str(), expr.span)),
                (_, Origin::Flag) => diagnostics.push(
                    Diagnostic::error(SUMMARY)
                        .detail(format!("-var sets \"{name}\", but the root module has no variable of that name."))
                        .maybe_help(hint(name)),
                ),
                _ => {}
            }
        }
        let (named, rest) = in_files.split_at(in_files.len().min(MAX_LISTED_UNDECLARED));
        for (name, span) in named {
            let detail = format!("{span} sets \"{name}\", but the root module has no variable of that name.");
            diagnostics.push(Diagnostic::warning(SUMMARY).detail(detail).maybe_help(hint(name)));
        }
        if !rest.is_empty() {
            let names = rest.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            let detail = format!("These are also set in files but not declared: {names}.");
            diagnostics.push(Diagnostic::warning("Values for undeclared variables").detail(detail));
        }
    }
}

pub(crate) fn build_missing_value_error(variable: &Variable) -> Diagnostic {
    let name = &variable.name;
    Diagnostic::error("No value for required variable")
        .at(variable.span)
        .detail(format!("The variable \"{name}\" needs a value and was given none."))
        .help(format!("Set it with -var, in a .tfvars file, or as TF_VAR_{name} in the environment."))
}

fn parse_file(file: &str, bytes: &[u8]) -> Result<Vec<(Str, Expr)>, Diagnostics> {
    let source = terrane_syntax::add_source(file, bytes).map_err(|error| {
        // An excerpt would show secrets in an encoding in which they cannot be recognised.
        let is_wide = bytes.contains(&0);
        if is_wide { error.at(None) } else { error }
    })?;
    let (assignments, diagnostics) = read_variables_file(source);
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(assignments) }
}

fn evaluate(variable: Option<&Variable>, raw: &RawValue) -> Result<Value, Diagnostics> {
    match (raw, variable) {
        (RawValue::Expression(expr), _) => terrane_eval::eval_constant(expr),
        (RawValue::Text(text), Some(variable)) if variable.parses_expressions => {
            evaluate_text(format!("<value for var.{}>", variable.name), text)
        }
        (RawValue::Text(text), _) => Ok(Value::string(text.as_str())),
    }
}

/// Returns the files in increasing order of precedence.
fn list_automatic_files(environment: &Environment, directory: &Path) -> Result<Vec<String>, Diagnostic> {
    let entries = fs_err::read_dir(environment.resolve_path(directory))
        .map_err(map_to_diagnostic("Failed to read variables file"))?;
    let mut names: Vec<String> = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.retain(|name| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json"));
    names.sort();
    let fixed = ["terraform.tfvars", "terraform.tfvars.json"]
        .into_iter()
        .filter(|name| environment.resolve_path(directory).join(name).exists());
    let names = fixed.map(str::to_owned).chain(names);
    Ok(names.map(|name| terrane_config::clean(&directory.join(name)).display().to_string()).collect())
}

fn register_text(text: &str) {
    secrets::register(text.trim().trim_matches('"'));
}

/// Returns the possible secrets in a file that does not parse: the text from a secret variable's name to the next assignment.
fn find_possible_secrets<'a>(root: &'a Module, text: &'a str) -> impl Iterator<Item = &'a str> {
    let mut within_secret = false;
    text.lines().filter_map(move |line| {
        let is_name_part = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let mut names = line.split(|c| !is_name_part(c)).filter(|word| !word.is_empty()).peekable();
        let first = names.peek().and_then(|name| root.variables.get(*name));
        if first.is_some() && !line.starts_with(char::is_whitespace) {
            within_secret = false;
        }
        if within_secret {
            return Some(line);
        }
        let name = names.find(|name| root.variables.get(*name).is_some_and(is_secret))?;
        within_secret = true;
        let end = line.substr_range(name)?.end;
        Some(line[end..].trim_start_matches([' ', '\t', '"', '=', ':']))
    })
}
