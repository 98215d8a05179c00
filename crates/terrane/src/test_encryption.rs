//! Chooses the cipher of each state of `terrane test`. With an `encryption` block, no such state is plain text.

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;

use terrane_config::{Config, EarlyInputs, Variable};
use terrane_diagnostics::{Diagnostic, Diagnostics};
use terrane_encryption::{Cipher, ENVIRONMENT_VARIABLE, Encryption};
use terrane_operations::RootModule;
use terrane_testing::{StateCiphers, VariableLookup};
use terrane_value::Value;

use crate::args::VariableFlags;
use crate::{App, CommandResult, environment, map_to_diagnostic, output};

const SUMMARY: &str = "Failed to encrypt the test state";

/// The values of the variables that the `encryption` block used, in the order of their use.
type KeyVariables = Vec<Option<Value>>;

pub struct TestEncryption<'a> {
    config: &'a Config,
    flags: &'a VariableFlags,
    app: &'a App,
    /// Kept because deriving or fetching a key is slow.
    ciphers: RefCell<Vec<(KeyVariables, CommandResult<Cipher>)>>,
    /// The cipher for when no configured key is available, and the file that holds its configuration.
    generated: OnceCell<(Cipher, PathBuf)>,
}

impl<'a> TestEncryption<'a> {
    pub fn new(app: &'a App, config: &'a Config, flags: &'a VariableFlags) -> TestEncryption<'a> {
        TestEncryption { config, flags, app, ciphers: RefCell::default(), generated: OnceCell::new() }
    }

    /// Call this only if no state is left, because it makes those encrypted with the generated key unreadable.
    pub fn remove_generated_key(&self) -> CommandResult<()> {
        let Some((_, path)) = self.generated.get() else { return Ok(()) };
        Ok(fs_err::remove_file(path).map_err(map_to_diagnostic("Failed to remove the generated key"))?)
    }

    fn build_configured_cipher(&self, inputs: EarlyInputs<'_>) -> CommandResult<Cipher> {
        let used = RefCell::new(KeyVariables::new());
        let variable =
            &|variable: &Variable| (inputs.variable)(variable).inspect(|value| used.borrow_mut().push(value.clone()));
        let cipher = self.app.root.evaluate_encryption(self.config, EarlyInputs { variable, ..inputs })?.state;
        let (used, mut ciphers) = (used.into_inner(), self.ciphers.borrow_mut());
        if let Some((_, cached)) = ciphers.iter().find(|(variables, _)| *variables == used) {
            return cached.clone();
        }
        // A key is fetched when it is first used, which must not be after an object has been created.
        let result = match cipher.seal(b"{}".to_vec(), None) {
            Ok(_) => Ok(cipher),
            Err(error) => Err(Diagnostic::error(SUMMARY).detail(format!("{error}.")).into()),
        };
        ciphers.push((used, result.clone()));
        result
    }

    /// OpenTofu runs tests without the keys, and many pipelines give them none, so `errors` do not fail the test.
    fn get_generated_cipher(&self, inputs: EarlyInputs<'_>, errors: &Diagnostics) -> CommandResult<Cipher> {
        if let Some((cipher, _)) = self.generated.get() {
            return Ok(cipher.clone());
        }
        let configuration = Encryption::generate_configuration().map_err(map_to_diagnostic(SUMMARY))?;
        let cipher = RootModule::evaluate_encryption_text(self.config, &configuration, inputs)?.state;
        let path = write_key_file(&configuration).map_err(map_to_diagnostic(SUMMARY))?;
        let reason = errors.first().map_or("", |error| &error.detail);
        let warning = Diagnostic::warning("Test states are encrypted with a generated key")
            .detail(format!("The configured encryption cannot be used. {reason}"))
            .help(format!(
                "To read a state that this test leaves, set {ENVIRONMENT_VARIABLE} to the contents of {}. The file is \
                 removed if no state is left.",
                path.display()
            ));
        output::eprint(self.app.ui.render_diagnostic(&warning));
        Ok(self.generated.get_or_init(|| (cipher, path)).0.clone())
    }
}

impl StateCiphers for TestEncryption<'_> {
    fn select_cipher(&self, variable: VariableLookup<'_>) -> CommandResult<Cipher> {
        if !self.app.root.is_encryption_declared(self.config) {
            return Ok(Cipher::default());
        }
        self.app.root.with_static_inputs(self.flags, |inputs| {
            self.build_configured_cipher(EarlyInputs { variable, ..inputs })
                .or_else(|errors| self.build_configured_cipher(inputs).map_err(|_| errors))
                .or_else(|errors| self.get_generated_cipher(inputs, &errors))
        })?
    }
}

/// The key goes outside the working directory, which pipelines cache and upload together with the states in it.
fn write_key_file(configuration: &str) -> std::io::Result<PathBuf> {
    let in_home = environment("HOME").map(|home| PathBuf::from(home).join(".local/state"));
    let directory = (environment("XDG_STATE_HOME").map(PathBuf::from).into_iter().chain(in_home))
        .map(|base| base.join("terrane"))
        .find(|directory| fs_err::create_dir_all(directory).is_ok())
        .unwrap_or_else(std::env::temp_dir);
    let (_, path) = tempfile::Builder::new().prefix("test-key-").tempfile_in(directory)?.keep()?;
    terrane_backend::write_private(&path, configuration.as_bytes())?;
    Ok(path)
}
