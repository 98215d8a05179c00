//! The states that runs build up. Each is journalled in a private directory from its first apply on, so a test that is
//! killed loses track of nothing, and the directory goes once the state is empty.

use std::path::{Path, PathBuf};

use terrane_addr::Mode;
use terrane_backend::{Access, Backup, Options, Request, Session};
use terrane_config::Variable;
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_encryption::Cipher;
use terrane_state::{Operation, StateSink};
use terrane_sys::files::create_private_temp_directory;
use terrane_value::Value;

use crate::Leftover;

const PREFIX: &str = "test-state-";
const FILE: &str = "terraform.tfstate";

/// The value of a root module's variable in one run, if it is set.
pub type VariableLookup<'a> = &'a dyn Fn(&Variable) -> Result<Option<Value>, Diagnostic>;

pub trait StateCiphers {
    /// The cipher of a new state. `variable` gives the values of the run that creates it.
    fn select_cipher(&self, variable: VariableLookup<'_>) -> Result<Cipher, Diagnostics>;
}

pub(crate) struct TestState {
    dir: PathBuf,
    pub session: Session,
}

impl TestState {
    pub fn create(data_dir: &Path, cipher: &Cipher) -> Result<TestState, Diagnostics> {
        let made = fs_err::create_dir_all(data_dir).and_then(|()| create_private_temp_directory(data_dir, PREFIX));
        let made =
            made.map_err(|error| Diagnostic::error("Failed to create a test state").detail(error.to_string()))?;
        let dir = data_dir.join(made.path().file_name().unwrap_or_default());
        let options = Options { state: Some(dir.join(FILE)), backup: Backup::None, ..Options::default() };
        let store = terrane_backend::open("local", &Value::null(Default::default()), &options)?;
        let request =
            Request { operation: "test", working_dir: &dir, cipher: Some(cipher), ..Request::new(Access::Write, &dir) };
        let (session, diagnostics) = Session::open(store, request);
        let session = session.ok_or(diagnostics)?;
        // From here on it may hold the only record of an object, so only `close` removes it.
        let _ = made.keep();
        Ok(TestState { dir, session })
    }

    /// Says what is still in it, and removes it if nothing is.
    pub fn close(self) -> Leftover {
        let (state, mut leftover) = (self.session.current(), Leftover::default());
        for (addr, _, instance) in state.instances().filter(|(addr, ..)| addr.resource.mode == Mode::Managed) {
            leftover.objects.extend(instance.objects().map(|(deposed, _)| (addr.to_string(), deposed.cloned())));
        }
        let uncertain = state.unresolved.iter().filter(|intent| intent.operation == Operation::Create);
        leftover.objects.extend(uncertain.map(|intent| (intent.addr.to_string(), None)));
        leftover.diagnostics = self.session.finish();
        if !leftover.objects.is_empty() {
            leftover.kept = Some(self.dir.join(FILE));
        } else if let Err(error) = fs_err::remove_dir_all(&self.dir) {
            leftover.diagnostics.push(Diagnostic::warning("Failed to remove a test state").detail(error.to_string()));
        }
        leftover
    }
}

/// A warning for each state that another test has not cleared away.
pub(crate) fn left_earlier(data_dir: &Path) -> Diagnostics {
    let entries = fs_err::read_dir(data_dir).into_iter().flatten().flatten();
    let warnings = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)).map(|entry| {
        let path = entry.path().join(FILE);
        Diagnostic::warning("Another test left a state")
            .detail(format!("{} may have objects that still exist, unless that test is running now.", path.display()))
            .help("Destroy them by passing that path to `terrane destroy -state=`, then delete its directory.")
    });
    warnings.collect()
}
