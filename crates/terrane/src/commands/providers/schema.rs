//! `providers schema -json`: everything that the providers in use declare.

use terrane_addr::{Mode, ProviderSource};
use terrane_operations::collect_sources;
use terrane_provider::{FunctionParameter, FunctionSchema, ProviderHost, ProviderSchema};
use terrane_render::json;

use crate::args::VariableFlags;
use crate::ui::print_with;
use crate::{App, CommandResult, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, which is the only form
    #[arg(long, required = true)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub async fn run(args: Args, app: &App) -> CommandResult {
    let ((config, _), installed) = (app.load_config(&args.variables)?, app.root.get_providers()?);
    let state = super::state_outline(app, config, &args.variables)?;
    app.ui.check(installed.check(config, state))?;
    let mut sources = collect_sources(config);
    sources.extend(
        state.iter().flat_map(|state| state.resources.values()).map(|found| config.stored_provider(&found.provider)),
    );
    let mut schemas = Vec::new();
    for source in &sources {
        schemas.push(describe(installed.get_locked_source(source), &*installed.host.schema(source).await?));
    }
    print_with(|out| json::provider_schemas(out, crate::leak(schemas)));
    Ok(Exit::SUCCESS)
}

fn describe(source: &ProviderSource, schema: &dyn ProviderSchema) -> json::ProviderSchema {
    let types = |mode| {
        let names = schema.resource_types(mode).into_iter();
        names.filter_map(|name| Some((name.clone(), schema.resource(mode, &name)?))).collect()
    };
    let names = schema.function_names().into_iter();
    json::ProviderSchema {
        source: source.clone(),
        provider: schema.config(),
        resources: types(Mode::Managed),
        data_sources: types(Mode::Data),
        ephemeral_resources: types(Mode::Ephemeral),
        actions: types(Mode::Action),
        lists: types(Mode::List),
        functions: names.filter_map(|name| Some(function(&name, &*schema.function(&name)?))).collect(),
    }
}

fn function(name: &str, schema: &FunctionSchema) -> json::Function {
    let parameter = |parameter: &FunctionParameter| json::Parameter {
        name: parameter.name.to_string(),
        description: parameter.description.to_string(),
        ty: parameter.ty.clone(),
        nullable: parameter.allow_null,
    };
    json::Function {
        name: name.into(),
        summary: schema.summary.to_string(),
        description: schema.description.to_string(),
        deprecation_message: schema.deprecation_message.to_string(),
        return_type: schema.returns.clone(),
        parameters: schema.parameters.iter().map(parameter).collect(),
        variadic: schema.variadic.as_ref().map(parameter),
    }
}
