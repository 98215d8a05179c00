//! `schema TYPE[.PATH]`: prints what can be set in a resource, data source or nested block, and what can only be read.

use terrane_addr::{Mode, ProviderSource};
use terrane_diagnostics::{Diagnostic, did_you_mean};
use terrane_operations::collect_sources;
use terrane_provider::ProviderHost;
use terrane_render::text;
use terrane_value::Str;

use crate::args::VariableFlags;
use crate::{App, CommandResult, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    variables: VariableFlags,
    /// Such as aws_instance, aws_instance.root_block_device or data.aws_ami
    #[arg(value_name = "TYPE[.PATH]")]
    subject: String,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let names: Vec<&str> = args.subject.split('.').collect();
    let (modes, type_name, path): (&[Mode], _, _) = match names.as_slice() {
        ["data", name, path @ ..] => (&[Mode::Data], *name, path),
        ["ephemeral", name, path @ ..] => (&[Mode::Ephemeral], *name, path),
        [name, path @ ..] => (&[Mode::Managed, Mode::Data, Mode::Ephemeral], *name, path),
        [] => (&[], "", &[][..]),
    };
    let ((config, _), installed) = (app.load_config(&args.variables)?, app.root.get_providers()?);
    app.ui.check(installed.check(config, None))?;
    let mut known = Vec::new();
    let likely = config.root().module.provider_source(type_name.split('_').next().unwrap_or(""));
    let mut sources = Vec::from_iter(collect_sources(config).into_iter().chain([ProviderSource::builtin()]));
    sources.sort_by_key(|source| *source != likely);
    for source in sources {
        let provider = installed.host.schema(&source).await?;
        if let Some((mode, schema)) = modes.iter().find_map(|&mode| Some((mode, provider.resource(mode, type_name)?))) {
            let mut body = String::new();
            text::schema(&mut body, &schema.block, type_name, path)?;
            output::print(format!("{} ({} of {})\n{body}", args.subject, mode.noun(), source.short()));
            return Ok(Exit::SUCCESS);
        }
        known.extend(modes.iter().flat_map(|&mode| provider.resource_types(mode)));
    }
    Err(Diagnostic::error("Unknown resource type")
        .detail(format!("No provider of this configuration has a type named \"{type_name}\"."))
        .help("Add its provider to required_providers and run `terrane init`.")
        .maybe_help(did_you_mean(type_name, known.iter().map(Str::as_str)))
        .into())
}
