//! Times the calls of a no-op plan of `null_resource` instances with no engine around them, ten at a time.
//!
//!     cargo run --release -p terrane-plugin --example floor -- PATH/terraform-provider-null 150x40 150x1
//!
//! Each operand after the first gives a number of instances and how many triggers each has.

use std::error::Error;
use std::time::Instant;

use futures_util::{TryStreamExt, stream};
use terrane_addr::{Mode, ProviderSource};
use terrane_diagnostics::Diagnostic;
use terrane_plugin::*;
use terrane_provider::*;
use terrane_value::{Type, Value};

const IN_FLIGHT: usize = 10;

fn unwrap_response<T>(response: Response<T>) -> Result<T, String> {
    let failure = response.diagnostics.first().map(|entry| entry.diagnostic.summary.clone());
    response.value.filter(|_| failure.is_none()).ok_or_else(|| failure.unwrap_or_default())
}

async fn refresh_and_plan(
    provider: &dyn Provider,
    ty: ResourceType<'_>,
    number: usize,
    triggers: usize,
) -> Result<(), String> {
    let triggers = Vec::from_iter((0..triggers).map(|index| format!(r#""option_{index}":"{number:09}""#))).join(",");
    let stored = format!(r#"{{"id":"{number:019}","triggers":{{{triggers}}}}}"#);
    let value = unwrap_response(provider.upgrade_state(ty, 0, RawState::Json(&stored)).await)?;
    let prior = unwrap_response(provider.read(ty, &RemoteObject { value, private: Vec::new(), identity: None }).await)?;
    let triggers = prior.value.get("triggers").cloned().ok_or("the object has no triggers")?;
    let config = Value::object([("id".into(), Value::null(Type::String)), ("triggers".into(), triggers)]);
    unwrap_response(provider.validate_resource(Mode::Managed, ty, &config).await)?;
    let request = PlanRequest { prior: &prior, proposed: &prior.value, config: &config, allow_deferral: false };
    unwrap_response(provider.plan(ty, request).await).map(drop)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, executable, groups @ ..] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give the provider's executable".into());
    };
    let mut sizes = Vec::new();
    for group in groups {
        let (instances, triggers) = group.split_once('x').ok_or("write INSTANCESxTRIGGERS")?;
        sizes.extend(std::iter::repeat_n(triggers.parse::<usize>()?, instances.parse()?));
    }
    let (start, source) = (Instant::now(), ProviderSource::implied("null"));
    let location = Location::Package { executable: executable.into(), hashes: None };
    let host = PluginHost::new(HostOptions { providers: [(source.clone(), location)].into(), ..Default::default() });
    let explain = |error: Diagnostic| error.detail.clone();
    let (schemas, provider) =
        (host.schema(&source).await.map_err(explain)?, host.start(&source).await.map_err(explain)?);
    unwrap_response(provider.configure(&schemas.config().empty_value()).await)?;
    let schema = schemas.resource(Mode::Managed, "null_resource").ok_or("this is not the null provider")?;
    let ty = ResourceType { name: "null_resource", schema: &schema, meta: None };
    let instances = stream::iter(sizes.into_iter().enumerate().map(Ok));
    instances
        .try_for_each_concurrent(IN_FLIGHT, |(number, size)| refresh_and_plan(&*provider, ty, number, size))
        .await?;
    println!("{:.3} s", start.elapsed().as_secs_f64());
    Ok(())
}
