//! A provider for tests, for what real ones will not do on demand. Terraform and OpenTofu can run it too.
//!
//! Run the binary `terraform-provider-test`, or, from another crate's tests, call [`Background::start`].
//!
//! # The provider
//!
//! - `dir`: where it keeps `objects/ID.json`, which a test may edit or remove to make drift, and `calls.log`, with a
//!   line such as `create test_object NAME` for each `read`, `plan`, `create`, `update`, `delete`, `import`, `lookup`,
//!   `open`, `renew` and `close`. Without `dir` it remembers nothing.
//! - `legacy`: sets the old SDK's flag on every plan and apply.
//! - `provider_meta` has `module`, which is added to the lines of the log as `meta=MODULE`.
//! - The variable `TEST_PROVIDER_PROTOCOL=5` selects protocol 5. `TEST_PROVIDER_SCHEMA=required` makes it refuse calls
//!   until it is asked for its schema, and `=trap` does the same while it declares that it need not be asked.
//! - `TEST_PROVIDER_LEAK=BYTES` makes it keep that much memory for each call.
//!
//! # Resources
//!
//! Each has `name`, whose change replaces it, `fault`, and an `id` of the form `NAME-1`, `NAME-2`..., which is also
//! its identity and what imports it.
//!
//! - `test_object`: `value`, a dynamic `input`, a sensitive `secret`, and `write_only`, which is logged as
//!   `write_only=VALUE`. `computed` changes with each update. Its schema is version 1; version 0 had `old_value`
//!   for `value`. Any resource with a `name` and an `id` can be moved to it.
//! - `test_nested`: the blocks `single`, `group`, `list`, `set` and `map` and, in protocol 6, the attributes
//!   `single_attr`, `list_attr`, `set_attr` and `map_attr`, each with `value`, `secret` and `computed`.
//! - `test_cluster`: the computed map `status` has `execution_cmd` only until that command has been run. `nodes` is a
//!   set of objects that cannot be set.
//! - `test_server`: in the manner of the old SDK, a new `size` changes `public_ip`, though the plan said otherwise.
//! - The data source `test_object` finds an object by `name`, and fails if there is none.
//! - The ephemeral `test_lease` gives a `token`, and asks to be renewed every `renew_ms`.
//! - The function `echo` gives back its string, and refuses an empty one.
//!
//! # Faults
//!
//! Set a resource's `fault`, or write the word to `DIR/faults/NAME` to leave the configuration alone. An
//! [`Interceptor`] can select a fault for a single call.
//!
//! | Fault | Effect |
//! |---|---|
//! | `invalid_plan` | plans a `value` other than the configured one |
//! | `unstable_plan` | plans another known `computed` each time |
//! | `defer` | defers the plan, where the client allows that |
//! | `inconsistent_result` | applies a `value` other than the planned one |
//! | `unknown_after_apply` | leaves `computed` unknown |
//! | `fail_read`, `fail_plan`, `fail_create`, `fail_update`, `fail_delete` | fails, and changes nothing |
//! | `partial_create` | creates the object, and answers with it and an error |
//! | `hang` | does not answer an apply until it is stopped, and then fails |
//! | `die` | does the apply, prints a panic and exits without answering |
//! | `empty` | the data source answers with a null object |
//! | `deny_lookup` | the data source fails with `Access denied` |
//! | `not_found` | a read reports that the object is gone, though it exists |

mod calls;
mod interceptor;
mod schema;
mod server;
mod world;

pub use interceptor::{Call, Interceptor};
pub use server::{Background, SchemaRule, Switches, serve_as_plugin};
