//! The paths of the journal and the errored state that belong to a state.

use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::{Request, Store};

/// The location of one state, and the paths of its local files.
pub struct StatePaths {
    pub location: String,
    pub backend: String,
    pub workspace: String,
    pub journal: PathBuf,
    pub errored_state: PathBuf,
}

impl StatePaths {
    pub const ERRORED_STATE_FILE: &str = "errored.tfstate";

    pub fn new(store: &dyn Store, request: &Request<'_>) -> StatePaths {
        let backend = store.identity();
        let workspace = store.workspace().to_owned();
        let journal = store.journal_path().unwrap_or_else(|| {
            let digest = Sha256::digest(format!("{backend}\n{workspace}"));
            request.data_dir.join(format!("{}.tfstate.journal", hex::encode(&digest[..8])))
        });
        let errored_state = request.working_dir.join(StatePaths::ERRORED_STATE_FILE);
        StatePaths { location: store.location(), backend, workspace, journal, errored_state }
    }

    /// Identifies the backend and workspace in `errored.tfstate`.
    pub fn format_origin(&self) -> String {
        format!("{} ({})", self.backend, self.workspace)
    }
}
