//! Output for people.

mod actions;
mod causes;
mod diagnostic;
mod event;
mod heading;
mod listing;
mod live;
mod plan;
mod schema;
mod state;
mod tree;
mod value;

pub use causes::cause;
pub use diagnostic::{compact_warnings, diagnostic};
pub use event::{applied, event};
pub use live::Live;
pub use plan::plan;
pub(crate) use plan::{beside_changes, change};
pub use schema::schema;
pub use state::{instance, state};
use terrane_addr::{Mode, ResourceName};
pub use tree::{TreeNode, tree};
pub use value::{outputs, raw_output, type_name, value};

use crate::Style;

/// Wrapped to the style's width.
pub fn paragraph(out: &mut String, text: &str, style: Style) {
    style.wrap(out, &terrane_diagnostics::secrets::redact(text));
}

/// `resource "type" "name" `, up to the brace.
fn block_header(out: &mut String, name: &ResourceName) {
    let keyword = if name.mode == Mode::Managed { "resource" } else { name.mode.as_str() };
    out.extend([keyword, " \"", &name.type_name, "\" \"", &name.name, "\" "]);
}
