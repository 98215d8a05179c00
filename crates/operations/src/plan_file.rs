//! The file that `plan -out` writes: a line that names the format, a checksum, then MessagePack.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use terrane_addr::ProviderSource;
use terrane_config::{Config, Snapshot};
use terrane_diagnostics::Diagnostic;
use terrane_diagnostics::secrets::{SecretSubset, lock_redactor};
use terrane_encryption::{Label, is_encrypted};
use terrane_plan::Plan;
use terrane_render::ProviderSchemas;
use terrane_state::State;

use crate::encryption::decrypt_file;
use crate::{Assignment, Backend, Result, RootModule, map_to_diagnostic, reject_errors};

const MAGIC: &str = "terrane plan ";
/// The format's number, then the release. Only the release that made a plan can be trusted to apply it as shown.
const VERSION: &str = concat!("1 ", env!("CARGO_PKG_VERSION"), "\n");
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Everything that `show` and `apply` need, independent of later changes to the configuration files.
#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    pub plan: Plan,
    pub snapshot: Snapshot,
    pub backend: Backend,
    pub workspace: String,
    /// The locked version of each provider.
    pub selections: BTreeMap<ProviderSource, String>,
    pub provider_schemas: ProviderSchemas,
    /// The secrets that have unmarked copies in `plan`.
    pub secrets: SecretSubset,
}

/// Whether this is some tool's plan rather than a state.
pub fn is_plan(bytes: &[u8]) -> bool {
    let is_encrypted_plan = || is_encrypted(bytes) && Label::of(bytes).is_none();
    bytes.starts_with(MAGIC.as_bytes()) || bytes.starts_with(ZIP_MAGIC) || is_encrypted_plan()
}

impl SavedPlan {
    pub(crate) fn write(&self, root: &RootModule, path: &Path) -> Result<(), Diagnostic> {
        const SUMMARY: &str = "Failed to write plan file";
        let body = rmp_serde::to_vec(self).map_err(map_to_diagnostic(SUMMARY))?;
        let bytes = [MAGIC.as_bytes(), VERSION.as_bytes(), &crc32fast::hash(&body).to_be_bytes(), &body].concat();
        let bytes = root.get_encryption().plan.seal(bytes, None).map_err(map_to_diagnostic(SUMMARY))?;
        terrane_backend::write_private(&root.environment.resolve_path(path), &bytes).map_err(map_to_diagnostic(SUMMARY))
    }

    pub fn read(root: &RootModule, path: &Path, variables: &[Assignment]) -> Result<SavedPlan> {
        let summary = &format!("Failed to load \"{}\" as a plan file", path.display());
        let file = fs_err::read(root.environment.resolve_path(path)).map_err(map_to_diagnostic(summary))?;
        root.set_up_encryption_for_file(&file, variables)?;
        SavedPlan::decrypt_and_decode(root, file, summary)
    }

    /// Requires [`RootModule::set_up_encryption_for_file`]. `summary` is that of the error.
    pub fn decrypt_and_decode(root: &RootModule, content: Vec<u8>, summary: &str) -> Result<SavedPlan> {
        let bytes = decrypt_file(&root.get_encryption().plan, content, summary)?;
        Ok(SavedPlan::decode(&bytes).map_err(map_to_diagnostic(summary))?)
    }

    fn decode(bytes: &[u8]) -> Result<SavedPlan, String> {
        const HINT: &str = "Make a new plan with `terrane plan -out=FILE`.";
        if bytes.starts_with(ZIP_MAGIC) {
            return Err(format!("It looks like a plan of Terraform or OpenTofu, which only they can read. {HINT}"));
        }
        let rest = bytes.strip_prefix(MAGIC.as_bytes()).ok_or_else(|| format!("It is not a saved plan. {HINT}"))?;
        let other_release = || format!("Another release of terrane made it. {HINT}");
        let rest = rest.strip_prefix(VERSION.as_bytes()).ok_or_else(other_release)?;
        let verified =
            rest.split_first_chunk().filter(|(sum, body)| u32::from_be_bytes(**sum) == crc32fast::hash(body));
        let saved = verified.and_then(|(_, body)| rmp_serde::from_slice(body).ok());
        let saved: SavedPlan = saved.ok_or_else(|| format!("It is damaged or cut short. {HINT}"))?;
        lock_redactor().import_subset(&saved.secrets);
        terrane_render::secrets::register_plan(&saved.plan);
        Ok(saved)
    }

    /// Omits the warnings, which were reported when the plan was made.
    pub fn load_config(&self) -> Result<Config> {
        Ok(reject_errors(Config::load(&self.snapshot, &self.snapshot))?.0)
    }

    pub(crate) fn check_applicable(&self, workspace: &str) -> Result<(), Diagnostic> {
        if self.plan.errored {
            let detail = "Planning failed, so this plan shows only how far it got. Fix the errors and plan again.";
            return Err(Diagnostic::error("Cannot apply incomplete plan").detail(detail));
        }
        if self.workspace != workspace {
            return Err(Diagnostic::error("Saved plan is for another workspace")
                .detail(format!("It was made in \"{}\", but \"{workspace}\" is selected.", self.workspace))
                .help(format!("Run `terrane workspace select {}` first.", self.workspace)));
        }
        Ok(())
    }

    /// Rejects any `state` other than the one that the plan was made against.
    pub(crate) fn check_state(&self, state: &State) -> Result<(), Diagnostic> {
        let prior = &self.plan.prior_state;
        let error = if (&prior.lineage, prior.serial) == (&state.lineage, state.serial) {
            return Ok(());
        } else if prior.lineage == state.lineage || prior.lineage.is_empty() || state.lineage.is_empty() {
            Diagnostic::error("Saved plan is stale").detail("The state has changed since this plan was made.")
        } else {
            Diagnostic::error("Saved plan does not match the given state").detail(format!(
                "The plan was made for a state of lineage {}, but this one's is {}.",
                prior.lineage, state.lineage
            ))
        };
        Err(error.help("Make a new plan."))
    }

    pub(crate) fn check_selections(&self, current: &BTreeMap<ProviderSource, String>) -> Result<(), Diagnostic> {
        let differing = self.selections.iter().filter(|(source, version)| current.get(source) != Some(version));
        let differing: Vec<_> = differing.map(|(source, version)| format!("{source} {version}")).collect();
        if differing.is_empty() {
            return Ok(());
        }
        Err(Diagnostic::error("Inconsistent dependency lock file")
            .detail(format!("The plan was made with {}, which the lock file does not select.", differing.join(", ")))
            .help("Restore the lock file and run `terrane init`, or make a new plan."))
    }
}
