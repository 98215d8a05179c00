//! `console`: evaluates expressions against the configuration and the state.

use std::io::{self, IsTerminal};

use rustyline::error::ReadlineError;
use terrane_backend::Access;
use terrane_diagnostics::{Diagnostics, Source};
use terrane_engine::Console;
use terrane_operations::{DEFAULT_PARALLELISM, RawVariableValues};
use terrane_plan::PlanOptions;
use terrane_render::{Style, text};
use terrane_state::State;
use terrane_syntax::{Expr, ExprKind};

use crate::args::ReadFlags;
use crate::{App, CommandResult, Exit, map_to_diagnostic, output};

const HELP: &str =
    "Type an expression to see its value, or type(EXPRESSION) to see its type. Leave with exit or Ctrl-D.";
const UNREADABLE: &str = "Failed to read the input";

#[derive(clap::Args)]
pub struct Args {
    /// Plan first, and give objects their planned values
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    read: ReadFlags,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let (config, mut diagnostics) = app.load_config(&args.read.variables)?;
    let root = &config.root().module;
    let inputs =
        RawVariableValues::collect(root, &app.root.environment, &args.read.variables)?.evaluate(&mut diagnostics);
    let location =
        app.root.locate_state(app.root.load_backend(config, &args.read.variables)?, &args.read.paths().to_options())?;
    let (state, empty) = (app.read_state_at(&location, Access::Read)?, State::default());
    diagnostics.extend(app.root.get_providers()?.check(config, state));
    app.ui.check(diagnostics)?;
    let engine = app.root.create_engine(config, &location.options.workspace, DEFAULT_PARALLELISM)?;
    let state = state.unwrap_or(&empty);
    let (plan, problems) = match args.plan {
        true => engine.plan(state, &inputs, &PlanOptions::default(), None).await,
        false => (None, Diagnostics::new()),
    };
    if args.plan && plan.is_none() {
        return Err(problems);
    }
    let (console, mut diagnostics) = engine.console(state, plan.as_ref(), &inputs).await;
    diagnostics.extend(problems);
    let Some(console) = console else { return Err(diagnostics) };
    // The console is most needed where part of the configuration fails.
    app.ui.diagnostics(&diagnostics);
    let mut reader = Reader { console: &console, pending: String::new() };
    if io::stdin().is_terminal() { run_repl(&mut reader, app) } else { eval_stdin(&mut reader) }
}

/// As in the peers, only the last result is printed, and the first error ends it.
fn eval_stdin(reader: &mut Reader<'_>) -> CommandResult {
    let mut last = String::new();
    for line in io::stdin().lines() {
        let line = line.map_err(map_to_diagnostic(UNREADABLE))?;
        if line.trim() == "exit" {
            break;
        }
        last = reader.take(&line).transpose()?.unwrap_or(last);
    }
    if !reader.pending.is_empty() {
        return Err(parse(&reader.pending).1);
    }
    output::println(last);
    Ok(Exit::SUCCESS)
}

fn run_repl(reader: &mut Reader<'_>, app: &App) -> CommandResult {
    let config = rustyline::Config::builder().auto_add_history(true).build();
    let mut editor = rustyline::DefaultEditor::with_config(config).map_err(map_to_diagnostic(UNREADABLE))?;
    loop {
        output::flush();
        match editor.readline(if reader.pending.is_empty() { "> " } else { "  " }) {
            Ok(line) if line.trim() == "exit" => return Ok(Exit::SUCCESS),
            Ok(line) => match reader.take(&line) {
                Some(Ok(answer)) => output::println(answer),
                Some(Err(diagnostics)) => app.ui.diagnostics(&diagnostics),
                None => {}
            },
            Err(ReadlineError::Interrupted) if !reader.pending.is_empty() => reader.pending.clear(),
            Err(ReadlineError::Interrupted | ReadlineError::Eof) => return Ok(Exit::SUCCESS),
            Err(error) => return Err(map_to_diagnostic(UNREADABLE)(error).into()),
        }
    }
}

struct Reader<'a> {
    console: &'a Console<'a>,
    /// The lines of an expression whose brackets are still open.
    pending: String,
}

fn parse(text: &str) -> (Expr, Diagnostics) {
    terrane_syntax::parse_expression(Source::add("<console-input>", text))
}

impl Reader<'_> {
    /// Gives nothing until an expression is complete.
    fn take(&mut self, line: &str) -> Option<CommandResult<String>> {
        match line.trim() {
            "" => return None,
            "help" if self.pending.is_empty() => return Some(Ok(HELP.into())),
            _ => {}
        }
        let text = format!("{}{line}\n", std::mem::take(&mut self.pending));
        let (expr, diagnostics) = parse(&text);
        if !diagnostics.has_errors() {
            return Some(self.answer(&expr));
        }
        if text.matches(['(', '[', '{']).count() <= text.matches([')', ']', '}']).count() {
            return Some(Err(diagnostics));
        }
        self.pending = text;
        None
    }

    fn answer(&self, expr: &Expr) -> CommandResult<String> {
        let type_of = match &expr.kind {
            ExprKind::Call(call) if call.name == "type" && call.args.len() == 1 => call.args.first(),
            _ => None,
        };
        match self.console.eval(type_of.unwrap_or(expr)) {
            (_, diagnostics) if diagnostics.has_errors() => Err(diagnostics),
            (value, _) if type_of.is_some() => Ok(text::type_name(&value.ty())),
            (value, _) => Ok(text::value(&value, Style::default())),
        }
    }
}
