//! Chooses between text and the JSON stream, and sends each thing to the stream that the peers send it to.

use std::collections::BTreeMap;

use terrane_config::Deprecations;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_plan::{Event, Observer, Plan, PlanMode, Totals};
use terrane_render::{Paint, Style, arrange, consolidate_errors, report, stream, text};
use terrane_state::Output;
use terrane_value::Str;

use crate::args::{Cli, RevealFlag};
use crate::{CommandResult, environment, live, output, reveal};

const DEFAULT_WIDTH: usize = 78;

/// What standard output carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    /// Text without progress lines.
    Concise,
    Stream,
    /// Something for a program to read, so warnings go to standard error.
    Data,
}

#[derive(Clone, Copy)]
pub struct Ui {
    pub form: OutputFormat,
    pub style: Style,
    compact_warnings: bool,
    consolidate_warnings: bool,
    consolidate_errors: bool,
    pub deprecations: Deprecations,
}

impl Default for Ui {
    fn default() -> Ui {
        let columns = terrane_sys::terminal::get_stdout_size().map_or(0, |size| size.column_count);
        let color = environment("NO_COLOR").is_none() && !std::env::args_os().any(|word| word == "-no-color");
        let style = Style { color, width: if columns == 0 { DEFAULT_WIDTH } else { columns }, show_sensitive: false };
        Ui {
            form: OutputFormat::Text,
            style,
            compact_warnings: false,
            consolidate_warnings: true,
            consolidate_errors: false,
            deprecations: Deprecations::All,
        }
    }
}

/// Prints what `write` appends.
pub fn print_with<B: Default + AsRef<[u8]>, T>(write: impl FnOnce(&mut B) -> T) -> T {
    let mut buffer = B::default();
    let result = write(&mut buffer);
    output::print(buffer);
    result
}

/// Prints a document only if all of it could be made.
pub fn print_whole<B: Default + AsRef<[u8]>>(
    write: impl FnOnce(&mut B) -> Result<(), Diagnostic>,
) -> CommandResult<()> {
    let mut buffer = B::default();
    write(&mut buffer)?;
    output::print(buffer);
    Ok(())
}

impl Ui {
    pub fn new(cli: &Cli) -> Ui {
        let mut ui = Ui::default().started(cli.command.form());
        ui.style.color &= !cli.no_color;
        ui.style.show_sensitive = cli.command.plan_flags().is_some_and(|flags| flags.reveal.show_sensitive);
        Ui {
            compact_warnings: cli.compact_warnings,
            consolidate_warnings: cli.consolidate_warnings != Some(false),
            consolidate_errors: cli.consolidate_errors,
            deprecations: cli.deprecation.unwrap_or_default(),
            ..ui
        }
    }

    /// A program that asked for the stream reads the refusal there.
    pub fn for_unreadable_arguments() -> Ui {
        let has = |words: &[&str]| std::env::args_os().any(|word| words.iter().any(|wanted| word == *wanted));
        let streams = has(&["plan", "apply", "destroy", "refresh", "test"]) && has(&["-json", "--json"]);
        Ui::default().started(if streams { OutputFormat::Stream } else { OutputFormat::Text })
    }

    fn started(self, form: OutputFormat) -> Ui {
        if form == OutputFormat::Stream {
            print_with(stream::version);
        }
        Ui { form, ..self }
    }

    /// For the commands whose `-show-sensitive` is not among the plan flags.
    pub fn with_reveal_flag(mut self, flag: &RevealFlag) -> Ui {
        self.style.show_sensitive = flag.show_sensitive;
        self
    }

    pub fn streams(&self) -> bool {
        self.form == OutputFormat::Stream
    }

    pub fn render_diagnostic(&self, diagnostic: &Diagnostic) -> String {
        let mut out = String::new();
        text::diagnostic(&mut out, diagnostic, self.style);
        out
    }

    pub fn diagnostics(&self, diagnostics: &[Diagnostic]) {
        let compact = self.compact_warnings && !diagnostics.is_empty() && !diagnostics.iter().any(Diagnostic::is_error);
        let consolidate = self.consolidate_warnings && !self.streams() && !compact;
        let diagnostics = arrange(diagnostics.iter().cloned().collect(), consolidate);
        if self.streams() {
            return diagnostics.iter().for_each(|diagnostic| print_with(|out| stream::diagnostic(out, diagnostic)));
        }
        let diagnostics = if self.consolidate_errors { consolidate_errors(&diagnostics) } else { diagnostics };
        let send = |text: String, is_error: bool| match is_error || self.form == OutputFormat::Data {
            true => output::eprint(text),
            false => output::print(text),
        };
        if compact {
            let mut out = String::new();
            text::compact_warnings(&mut out, &diagnostics, self.style);
            return send(out, false);
        }
        diagnostics.iter().for_each(|diagnostic| send(self.render_diagnostic(diagnostic), diagnostic.is_error()));
    }

    /// Prints warnings, and hands everything back if there is an error.
    pub fn check(&self, diagnostics: Diagnostics) -> CommandResult<()> {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.diagnostics(&diagnostics);
        Ok(())
    }

    /// A progress message.
    pub fn print_message(&self, line: &str) {
        self.print_styled_message(None, line);
    }

    pub fn heading(&self, line: &str) {
        self.print_styled_message(Some(Paint::Bold), line);
    }

    pub fn success(&self, line: &str) {
        self.print_styled_message(Some(Paint::BoldGreen), line);
    }

    /// A step of `init`, which programs know by its `code`.
    pub fn print_init_step(&self, code: &str, paint: Paint, line: &str) {
        match self.streams() {
            true => print_with(|out| stream::init_output(out, code, line.trim())),
            false => self.print_styled_message(Some(paint), line),
        }
    }

    fn print_styled_message(&self, paint: Option<Paint>, line: &str) {
        match paint {
            _ if self.streams() => print_with(|out| stream::log(out, line.trim())),
            Some(paint) => output::println(self.style.paint(paint, line)),
            None => output::println(line),
        }
    }

    /// A paragraph for a person, of no use to a program.
    pub fn print_hint(&self, advice: &str) {
        if !self.streams() && environment("TF_IN_AUTOMATION").is_none() {
            output::print("\n");
            print_with(|out| text::paragraph(out, advice, self.style));
        }
    }

    pub fn plan(&self, plan: &Plan) {
        terrane_render::secrets::register_plan(plan);
        match self.streams() {
            true => print_with(|out| stream::plan(out, plan)),
            false if self.style.show_sensitive => print_with(|out| text::plan(out, &reveal::plan(plan), self.style)),
            false => print_with(|out| text::plan(out, plan, self.style)),
        }
        if !self.streams() && live::is_watched() {
            print_with(|out| report::summary(out, plan, self.style));
        }
    }

    /// What a saved plan is about to do. A person has seen that already.
    pub fn planned_changes(&self, plan: &Plan) {
        if self.streams() {
            print_with(|out| stream::planned_changes(out, plan));
        }
    }

    pub fn applied(&self, totals: Totals, mode: PlanMode) {
        match self.streams() {
            true => print_with(|out| stream::applied(out, totals, mode)),
            false => print_with(|out| text::applied(out, totals, mode, self.style)),
        }
    }

    pub fn outputs(&self, outputs: &BTreeMap<Str, Output>) {
        if self.streams() {
            print_with(|out| stream::outputs(out, outputs));
        } else if !outputs.is_empty() {
            self.success("\nOutputs:\n");
            let revealed = self.style.show_sensitive.then(|| reveal::outputs(outputs));
            print_with(|out| text::outputs(out, revealed.as_ref().unwrap_or(outputs), self.style));
        }
    }
}

impl Observer for Ui {
    fn event(&self, event: Event<'_>) {
        match self.form {
            OutputFormat::Text if live::should_print_event(event) => {
                print_with(|out| text::event(out, event, self.style))
            }
            OutputFormat::Stream => print_with(|out| stream::event(out, event)),
            OutputFormat::Text | OutputFormat::Concise | OutputFormat::Data => {}
        }
    }
}
