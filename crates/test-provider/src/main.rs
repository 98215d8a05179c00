//! The test provider as a plugin. The library documents its switches.

use terrane_plugin::wire::{MAGIC_COOKIE, Protocol};
use terrane_test_provider::{SchemaRule, Switches, serve_as_plugin};

fn main() -> std::io::Result<()> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    if variable(MAGIC_COOKIE.0) != MAGIC_COOKIE.1 {
        return Err(std::io::Error::other("this is a provider, to be started by terrane"));
    }
    let protocol = if variable("TEST_PROVIDER_PROTOCOL") == "5" { Protocol::V5 } else { Protocol::V6 };
    let schema_rule = match variable("TEST_PROVIDER_SCHEMA").as_str() {
        "required" => SchemaRule::Required,
        "trap" => SchemaRule::Trap,
        _ => SchemaRule::Optional,
    };
    let leaked_bytes = variable("TEST_PROVIDER_LEAK").parse().unwrap_or(0);
    serve_as_plugin(Switches { protocol, schema_rule, leaked_bytes })
}
