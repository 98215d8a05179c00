//! `fmt`: lays out configuration files in the canonical style.

use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use terrane_diagnostics::{Diagnostic, Diagnostics, Source};

use crate::overwrite::overwrite_file;
use crate::{App, CommandResult, Exit, map_to_diagnostic, output};

const SUFFIXES: [&str; 7] = [".tf", ".tofu", ".tfvars", ".tftest.hcl", ".tofutest.hcl", ".tfmock.hcl", ".tfquery.hcl"];
const FAILED: Exit = Exit(2);
const NOT_FORMATTED: Exit = Exit(3);

#[derive(clap::Args)]
pub struct Args {
    /// With false, do not print the names of files whose layout differs
    #[arg(long, value_name = "false")]
    list: Option<bool>,
    /// With false, leave the files as they are
    #[arg(long, value_name = "false")]
    write: Option<bool>,
    /// Print the changes as a diff
    #[arg(long)]
    diff: bool,
    /// Change nothing, and exit with 3 if any layout differs
    #[arg(long)]
    check: bool,
    /// Also visit subdirectories
    #[arg(long)]
    recursive: bool,
    /// Files or directories, or "-" for standard input [default: .]
    targets: Vec<PathBuf>,
}

impl Args {
    fn should_list(&self) -> bool {
        self.list != Some(false)
    }

    fn should_write(&self) -> bool {
        self.write != Some(false) && !self.check
    }
}

struct FormattedFile {
    /// What to print for the file.
    report: String,
    change: Option<Change>,
}

struct Change {
    original: String,
    formatted: String,
}

type FormatResult = Result<FormattedFile, Diagnostics>;

pub fn run(mut args: Args, app: &App) -> CommandResult {
    let mut diagnostics = Diagnostics::new();
    let results = if args.targets.first().is_some_and(|target| target == Path::new("-")) {
        (args.list, args.write) = (Some(false), Some(false));
        let text = io::read_to_string(io::stdin()).map_err(map_to_diagnostic("Failed to read standard input"));
        vec![text.map_err(Diagnostics::from).and_then(|text| format_text(&args, Path::new("<stdin>"), text))]
    } else {
        let paths = find_files(&args, &mut diagnostics);
        // Several paths may be links to one file, so writes are sequential and start after all concurrent reads.
        let results = paths.iter().zip(format_files(&args, &paths));
        results.map(|(path, result)| write_change(&args, path, result?)).collect()
    };
    let mut differs = false;
    for file in results.into_iter().filter_map(|result| diagnostics.take(result)) {
        output::print(file.report);
        differs |= file.change.is_some();
    }
    app.ui.diagnostics(&diagnostics);
    Ok(match diagnostics.has_errors() {
        true => FAILED,
        false if args.check && differs => NOT_FORMATTED,
        false => Exit::SUCCESS,
    })
}

fn is_formattable(path: &Path) -> bool {
    SUFFIXES.iter().any(|suffix| path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes()))
}

fn find_files(args: &Args, diagnostics: &mut Diagnostics) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let here = [PathBuf::from(".")];
    for target in if args.targets.is_empty() { &here[..] } else { &args.targets } {
        if target.is_dir() {
            diagnostics.take(
                list(target, args.recursive, &mut files).map_err(map_to_diagnostic("Failed to read a directory")),
            );
        } else if !target.exists() {
            diagnostics.push(Diagnostic::error(format!("No file or directory at {}", target.display())));
        } else if is_formattable(target) {
            files.push(target.clone());
        } else {
            let detail = format!("{} does not end in one of {}.", target.display(), SUFFIXES.join(", "));
            diagnostics.push(Diagnostic::error("Unsupported kind of file").detail(detail));
        }
    }
    let base = std::env::current_dir().unwrap_or_default();
    let shorten = |file: &PathBuf| file.strip_prefix(".").or(file.strip_prefix(&base)).unwrap_or(file).to_owned();
    files.iter().map(shorten).collect()
}

/// Links to directories are not followed, so there can be no loop.
fn list(directory: &Path, recursive: bool, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = fs_err::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs_err::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') || (name.starts_with('#') && name.ends_with('#')) {
            continue;
        }
        match entry.file_type()?.is_dir() {
            true if recursive => list(&entry.path(), recursive, files)?,
            false if is_formattable(&entry.path()) => files.push(entry.path()),
            _ => {}
        }
    }
    Ok(())
}

fn read_file(path: &Path) -> Result<String, Diagnostic> {
    fs_err::read_to_string(path).map_err(map_to_diagnostic("Failed to read a file"))
}

fn write_change(args: &Args, path: &Path, mut file: FormattedFile) -> FormatResult {
    let Some(change) = file.change.as_ref().filter(|_| args.should_write()) else { return Ok(file) };
    let current_text = read_file(path)?;
    if current_text != change.original {
        file = format_text(args, path, current_text)?;
    }
    if let Some(Change { original, formatted }) = &file.change {
        overwrite_file(path, original.as_bytes(), formatted.as_bytes()).map_err(|error| {
            Diagnostic::error(format!("Failed to write {}", path.display())).detail(format!("{error}."))
        })?;
    }
    Ok(file)
}

fn format_files(args: &Args, files: &[PathBuf]) -> Vec<FormatResult> {
    let format_file = |path: &PathBuf| format_text(args, path, read_file(path)?);
    let format_all = |share: &[PathBuf]| share.iter().map(format_file).collect::<Vec<_>>();
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let builder = || std::thread::Builder::new().stack_size(crate::HELPER_STACK_SIZE);
    std::thread::scope(|scope| {
        let spawn = |share| (share, builder().spawn_scoped(scope, move || format_all(share)).ok());
        let workers: Vec<_> = files.chunks(files.len().div_ceil(threads).max(1)).map(spawn).collect();
        let mut reports = Vec::new();
        for (share, worker) in workers {
            reports.extend(worker.and_then(|worker| worker.join().ok()).unwrap_or_else(|| format_all(share)));
        }
        reports
    })
}

fn format_text(args: &Args, path: &Path, original: String) -> FormatResult {
    let name = path.display().to_string();
    let (_, diagnostics) = terrane_syntax::parse_file(Source::add(&name, original.as_str()));
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    let formatted = terrane_syntax::format(&original);
    let differs = formatted != original;
    let prints_text = !(args.should_list() || args.should_write() || args.diff || args.check);
    if differs && (args.should_write() || prints_text) {
        check_syntax(&name, &formatted)?;
    }
    let mut report = if prints_text { formatted.clone() } else { String::new() };
    if differs && args.should_list() {
        report = format!("{name}\n");
    }
    if differs && args.diff {
        // Past the time limit the diff is still right, but no longer the shortest.
        let diff = similar::TextDiff::configure()
            .timeout(std::time::Duration::from_millis(200))
            .diff_lines(&original, &formatted);
        report += &diff.unified_diff().header(&format!("old/{name}"), &format!("new/{name}")).to_string();
    }
    Ok(FormattedFile { report, change: differs.then_some(Change { original, formatted }) })
}

/// Guards the user's file against a bug in the formatter.
fn check_syntax(name: &str, formatted: &str) -> Result<(), Diagnostic> {
    let (_, diagnostics) = terrane_syntax::parse_file(Source::add(name, formatted));
    let Some(error) = diagnostics.iter().find(|diagnostic| diagnostic.is_error()) else { return Ok(()) };
    Err(Diagnostic::error("Failed to format a file")
        .detail(format!("{name} was not changed, because its formatted text has a syntax error: {}.", error.summary))
        .help("This is a bug in terrane. Please report it with the file."))
}
