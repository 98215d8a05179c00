//! The file that `-generate-config-out` writes.

use std::io::Write;
use std::path::Path;

use terrane_diagnostics::Diagnostic;

use crate::map_to_diagnostic;

pub(crate) fn require_new(path: &Path) -> Result<(), Diagnostic> {
    if !path.exists() {
        return Ok(());
    }
    let detail = format!("{} is there already, and is never overwritten. Choose a new file.", path.display());
    Err(Diagnostic::error("Target generated file already exists").detail(detail))
}

/// Creates no file if `blocks` is empty.
pub(crate) fn write_blocks(path: &Path, blocks: &[&str]) -> Result<(), Diagnostic> {
    if blocks.is_empty() {
        return Ok(());
    }
    let blocks: String = blocks.iter().map(|block| format!("\n{}\n", block.trim_end())).collect();
    let text = format!("# Generated from existing objects. Review each block before you apply it.\n{blocks}");
    let written = fs_err::File::create_new(path).and_then(|mut file| {
        // A truncated file would be loaded as configuration by the next command.
        file.write_all(text.as_bytes()).inspect_err(|_| drop(std::fs::remove_file(path)))
    });
    written.map_err(map_to_diagnostic("Failed to write the generated configuration"))
}
