//! Runs steps on the real binary, and checks the invariants after each.

mod runs;
mod state_steps;

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_test_provider::{Background, Switches};

use super::Coverage;
use super::accounting;
use super::configuration::{Configuration, EXTERNAL_NAMES, Edit, Gate, SECRET_PREFIX};
use super::invariants::{Invariant, Violation};
use super::objects::{Objects, Status};
use super::outcome::Outcome;
use super::process::{Output, run_command};
use super::recorder::{Event, Recorder, Recording};
use super::state_server::StateServer;
use super::state_view::StateView;
use super::step::{Backend, Mode, Run, Step};
use crate::cloud::Cloud;
use crate::directory::Directory;

const ERRORED_STATE: &str = "errored.tfstate";

/// One attempt for each kind of refusal, and one that must succeed.
const MAX_CONVERGENCE_ATTEMPTS: usize = 6;

pub struct Simulation {
    pub configuration: Configuration,
    pub backend: Backend,
    pub objects: Objects,
    /// The index of the checkout in use, 0 or 1.
    pub checkout: usize,
    /// The state as the checkout in use sees it.
    pub view: StateView,
    /// Whether each checkout has a journal that the backend's state does not include.
    pub has_unsaved_state: [bool; 2],
    /// The outcome of the previous step, if it was a run.
    pub last_outcome: Option<Outcome>,
    pub coverage: Coverage,
    /// The first checkout, which also holds the provider's objects.
    cloud: Cloud,
    second_checkout: Directory,
    recorder: Arc<Recorder>,
    server: StateServer,
    /// Makes the location of each backend unique.
    migration_count: usize,
    /// The checkout whose killed process holds the lock of the HTTP backend.
    dead_lock_holder: Option<usize>,
    history: Vec<String>,
    last_output: String,
}

impl Simulation {
    pub fn new(configuration: Configuration, backend: Backend) -> Simulation {
        let recorder = Arc::new(Recorder::default());
        let provider = Background::start_with_interceptor(Switches::default(), Some(recorder.clone())).unwrap();
        let cloud = Cloud::with_provider("", provider);
        for name in EXTERNAL_NAMES {
            let object = serde_json::json!({ "id": format!("{name}-1"), "name": name, "value": EXTERNAL_NAMES[1] });
            cloud.write(&format!("cloud/objects/{name}-1.json"), object.to_string());
        }
        let mut second_checkout = Directory::new("");
        second_checkout.environment = cloud.environment.clone();
        second_checkout.write("provider.tf", format!("provider \"test\" {{ dir = {:?} }}", cloud.path("cloud")));
        Simulation {
            history: vec![format!("initial configuration:\n{}initial backend: {backend:?}", configuration.render())],
            configuration,
            backend,
            objects: Objects::new(),
            checkout: 0,
            view: StateView::default(),
            has_unsaved_state: [false; 2],
            last_outcome: None,
            coverage: Coverage::default(),
            cloud,
            second_checkout,
            recorder,
            server: StateServer::start(),
            migration_count: 0,
            dead_lock_holder: None,
            last_output: String::new(),
        }
    }

    pub fn format_report(&self) -> String {
        format!(
            "{}\n---- final configuration:\n{}---- output of the last command:\n{}\n---- unresolved records: {:?}",
            self.history.join("\n"),
            self.configuration.render(),
            self.last_output,
            self.view.records,
        )
    }

    fn get_directory(&self) -> &Directory {
        if self.checkout == 0 { &self.cloud } else { &self.second_checkout }
    }

    pub fn has_errored_state(&self) -> bool {
        self.get_directory().path(ERRORED_STATE).exists()
    }

    pub fn is_locked_by_other_checkout(&self) -> bool {
        self.dead_lock_holder.is_some_and(|holder| holder != self.checkout)
    }

    fn get_local_state_name(&self) -> String {
        format!("{}.tfstate", self.migration_count)
    }

    fn write_configuration(&self) {
        let settings = match self.backend {
            Backend::Local => format!("backend \"local\" {{ path = \"{}\" }}", self.get_local_state_name()),
            Backend::Http => {
                let url = format!("\"http://{}/{}\"", self.server.address, self.migration_count);
                format!("backend \"http\" {{\naddress = {url}\nlock_address = {url}\nunlock_address = {url}\n}}")
            }
        };
        let directory = self.get_directory();
        directory.write("backend.tf", format!("terraform {{\n{settings}\n}}\n"));
        directory.write("main.tf", self.configuration.render());
        directory.write("terraform.tfvars", self.configuration.render_variables());
    }

    /// Runs a command, and checks its output for secrets unless it is JSON.
    fn run_interactively(&mut self, line: &str, approval_count: usize) -> Result<Output, Violation> {
        let output = run_command(self.get_directory(), line, &self.recorder, approval_count);
        self.history.push(format!("    $ terrane {line} -> {:?}", output.code));
        self.last_output = output.text.clone();
        if !line.contains("-json") && output.text.contains(SECRET_PREFIX) {
            return Err(Violation::new(Invariant::SecretsHidden, format!("`{line}` printed the secret")));
        }
        Ok(output)
    }

    fn run_successfully(&mut self, line: &str) -> Result<String, Violation> {
        let output = self.run_interactively(line, 0)?;
        if output.code != Some(0) {
            return Err(report_unexpected_error(&output));
        }
        Ok(output.text)
    }

    pub fn initialize_backend(&mut self) -> Result<(), Violation> {
        self.write_configuration();
        self.run_successfully("init -reconfigure").map(drop)
    }

    /// The gate of each current object. A gate without a current object of its own is never read, so it is omitted.
    fn collect_gates(&self) -> BTreeMap<String, Gate> {
        let current = || self.objects.iter().filter(|(_, object)| object.status == Status::Current);
        let gates = current().filter_map(|(id, object)| {
            let gate = self.configuration.blocks.get(&object.instance.block)?.gate?;
            let is_readable =
                gate == Gate::DataSource || current().any(|(_, source)| gate == Gate::Resource(source.instance.block));
            is_readable.then(|| (id.clone(), gate))
        });
        gates.collect()
    }

    pub fn run_step(&mut self, step: &Step) -> Result<(), Violation> {
        self.history.push(format!("{step:?}"));
        self.coverage.count_variant(step);
        self.last_outcome = None;
        let fault = if let Step::Run(run) = step { run.fault } else { None };
        *self.recorder.lock() = Recording::new(fault, self.collect_gates());
        let write_count = self.server.lock_storage().accepted_write_count;
        match step {
            Step::Edit(edit) => {
                self.edit_configuration(edit);
                return Ok(());
            }
            Step::Run(run) => return self.perform_run(run),
            Step::SwitchCheckout => return self.switch_checkout(),
            Step::DeleteExternally(id) => {
                std::fs::remove_file(self.cloud.path(&format!("cloud/objects/{id}.json"))).unwrap();
                self.objects.remove(id);
                return Ok(());
            }
            Step::ShowState => return self.run_successfully("show").map(drop),
            Step::ImportCommand(import) => self.import_object(import)?,
            Step::ImportUndeclared(import) => self.import_undeclared_instance(import)?,
            Step::Dismiss(address) => self.dismiss_records(address)?,
            Step::ForceUnlock => self.force_unlock()?,
            Step::DiscardErroredState => self.discard_errored_state(),
            Step::Migrate(backend) => self.migrate_state(*backend)?,
            Step::DropExtraFields => self.rewrite_state(),
        }
        self.update_unsaved_state(write_count);
        self.check_state()
    }

    fn edit_configuration(&mut self, edit: &Edit) {
        self.coverage.count_variant(edit);
        let previous = self.configuration.clone();
        self.configuration.apply_edit(edit.clone());
        for object in self.objects.values_mut() {
            if previous.get_trigger(object.instance.block) != self.configuration.get_trigger(object.instance.block) {
                object.make_replacement_optional();
            }
        }
        self.write_configuration();
    }

    /// Notes that a command released the lock or stored a state. `write_count` is the server's count before it.
    fn update_unsaved_state(&mut self, write_count: usize) {
        let storage = self.server.lock_storage();
        let has_stored = storage.accepted_write_count > write_count;
        if storage.lock_info.is_none() {
            self.dead_lock_holder = None;
        }
        drop(storage);
        if has_stored {
            self.mark_state_saved();
        }
    }

    fn mark_state_saved(&mut self) {
        self.has_unsaved_state[self.checkout] = false;
        for object in self.objects.values_mut() {
            object.known_only_to.take_if(|creator| *creator == self.checkout);
        }
    }

    /// Continuing without another checkout's journal loses the dependencies and triggers that it recorded.
    fn allow_journal_loss(&mut self) {
        for object in self.objects.values_mut() {
            object.make_replacement_optional();
            object.dependencies.clear();
        }
    }

    fn pull_state(&mut self) -> Result<StateView, Violation> {
        let pulled = self.get_directory().answer("state pull", "");
        let view = StateView::parse(&pulled.stdout).filter(|_| pulled.code == 0);
        view.ok_or_else(|| {
            self.last_output = pulled.stdout + &pulled.stderr;
            Violation::new(Invariant::NoUnexpectedError, "`state pull` returned no valid state")
        })
    }

    fn check_state(&mut self) -> Result<(), Violation> {
        let mut ids = self.cloud.objects();
        ids.retain(|id| !id.starts_with(EXTERNAL_NAMES[0]));
        if !ids.iter().eq(self.objects.keys()) {
            let message = format!("the provider has {ids:?}, but its recorded calls give {:?}", self.objects.keys());
            return Err(Violation::new(Invariant::ObjectsAccountedFor, message));
        }
        let view = self.pull_state()?;
        let previous_view = std::mem::replace(&mut self.view, view);
        accounting::update_statuses(&mut self.objects, &self.view);
        if let Some(id) = accounting::find_forgotten(&self.objects, &previous_view) {
            let recording = self.recorder.lock();
            let was_hidden =
                recording.events.iter().any(|event| matches!(event, Event::HiddenRead(read) if read == id));
            let invariant =
                if was_hidden { Invariant::RefreshFindsLiveObjects } else { Invariant::ObjectsAccountedFor };
            return Err(Violation::new(invariant, format!("{id} exists, but was removed from the state")));
        }
        if self.objects.values().any(|object| object.needs_record(self.checkout)) {
            self.coverage.count("object with a record");
        }
        accounting::check_records(&self.objects, &self.view, self.checkout)
    }

    fn run_until_completed(&mut self, mode: Mode) -> Result<(), Violation> {
        for _ in 0..MAX_CONVERGENCE_ATTEMPTS {
            self.run_step(&Step::Run(Run::new(mode)))?;
            match self.last_outcome.and_then(Outcome::get_remedy) {
                Some(remedy) => self.run_step(&remedy)?,
                None if self.last_outcome == Some(Outcome::Completed) => return Ok(()),
                None => break,
            }
        }
        Err(Violation::new(Invariant::Convergence, format!("{mode:?} does not complete without faults")))
    }

    pub fn check_convergence(&mut self) -> Result<(), Violation> {
        self.run_step(&Step::Edit(Edit::ClearGuards))?;
        self.run_until_completed(Mode::Apply)?;
        *self.recorder.lock() = Recording::new(None, self.collect_gates());
        if self.run_interactively("plan -parallelism=1 -detailed-exitcode", 0)?.code != Some(0) {
            return Err(Violation::new(Invariant::Convergence, "the plan after a completed apply is not empty"));
        }
        self.run_until_completed(Mode::Destroy)?;
        if self.has_unsaved_state[1 - self.checkout] {
            self.run_step(&Step::SwitchCheckout)?;
        }
        Ok(())
    }
}

fn report_unexpected_error(output: &Output) -> Violation {
    let error = output.text.lines().find(|line| line.contains("Error: ")).unwrap_or_default();
    Violation::new(Invariant::NoUnexpectedError, format!("exit code {:?}: {error}", output.code))
}
