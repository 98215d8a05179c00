//! `test`: runs the test files, and destroys what they create.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use terrane_config::{Variable, clean};
use terrane_diagnostics::Diagnostics;
use terrane_engine::Input;
use terrane_operations::{DEFAULT_PARALLELISM, RawVariableValues};
use terrane_testing::{Globals, Progress, Status, Summary, TestFile, report};

use crate::args::VariableFlags;
use crate::suite::{self, TestDirectory};
use crate::test_encryption::TestEncryption;
use crate::ui::{Ui, print_with};
use crate::{App, CommandResult, Exit, map_to_diagnostic, output, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Run only this test file; may be repeated
    #[arg(long, value_name = "FILE")]
    filter: Vec<String>,
    /// Print a stream of JSON messages
    #[arg(long)]
    pub json: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit_xml: Option<PathBuf>,
    /// Print the plan or the state of each run
    #[arg(long)]
    verbose: bool,
    /// The most provider calls at one time [default: 10]
    #[arg(long, value_name = "N")]
    parallelism: Option<usize>,
    #[command(flatten)]
    directory: TestDirectory,
    #[command(flatten)]
    variables: VariableFlags,
}

/// The variable files in the test directory count only for the test files there, and outweigh all else.
struct Variables<'a> {
    everywhere: RawVariableValues<'a>,
    in_directory: RawVariableValues<'a>,
    directory: PathBuf,
}

impl Globals for Variables<'_> {
    fn get(&self, file: &TestFile, name: &str, declared: Option<&Variable>) -> Option<Result<Input, Diagnostics>> {
        let is_inside = Path::new(&file.path).parent() == Some(&self.directory);
        let own = is_inside.then(|| self.in_directory.get_input(name, declared)).flatten();
        own.or_else(|| self.everywhere.get_input(name, declared))
    }
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    app.root.get_providers()?.prepare_all();
    let (config, mut diagnostics) = app.load_config(&args.variables)?;
    let (mut suite, warnings) = args.directory.read()?;
    diagnostics.extend(warnings.into_iter().chain(suite.filter(&args.filter)));
    let (all, warnings) = suite::with_helpers(app, &mut suite, config, &args.variables)?;
    let (root, directory) = (&config.root().module, clean(args.directory.path()));
    let everywhere = RawVariableValues::collect(root, &app.root.environment, &args.variables)?;
    let in_directory = RawVariableValues::collect_from_directory(root, &app.root.environment, &directory)?;
    let runner =
        suite::runner(app, &suite, config, args.parallelism.filter(|&n| n > 0).unwrap_or(DEFAULT_PARALLELISM))?;
    diagnostics.extend(warnings.into_iter().chain(app.root.get_providers()?.check(all, None)));
    app.ui.check(diagnostics)?;
    // This is for `terraform_remote_state`, which reports a missing key itself. Test states have their own ciphers.
    let _ = app.root.set_up_encryption(config, &args.variables);
    // These are about no test of this run, so they stay out of its output.
    runner.earlier_leftovers().iter().for_each(|warning| output::eprint(app.ui.render_diagnostic(warning)));

    signals::watch()?;
    let variables = Variables { everywhere, in_directory, directory };
    let ciphers = TestEncryption::new(app, config, &args.variables);
    let has_kept_state = Cell::new(false);
    let on_progress = |progress: Progress| {
        if matches!(progress, Progress::RunTornDown { leftover, .. } if leftover.kept.is_some()) {
            has_kept_state.set(true);
        }
        print(&app.ui, progress, args.verbose);
    };
    let results = runner.run(&variables, &ciphers, &on_progress).await;
    if !has_kept_state.get() {
        ciphers.remove_generated_key()?;
    }
    if let Some(path) = &args.junit_xml {
        fs_err::write(path, report::junit(&results))
            .map_err(map_to_diagnostic("Failed to write the JUnit XML report"))?;
    }
    app.root.check_interrupt()?;
    Ok(if Summary::of(&results).status <= Status::Pass { Exit::SUCCESS } else { Exit::FAILURE })
}

fn print(ui: &Ui, progress: Progress, verbose: bool) {
    if ui.streams() {
        return print_with(|out| report::stream(out, progress, verbose));
    }
    let printed = report::text(progress, verbose, ui.style);
    output::print(printed.output);
    ui.diagnostics(&printed.diagnostics);
    output::eprint(printed.complaint);
}
