//! Stops random applies at every journal and storage step, and checks what the next command finds.
//!
//! The engine runs here, on the test provider and a real session. A kill leaves the files and the objects as they are
//! at that moment, so each moment is copied, along with each way in which its last write could have been cut short.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use terrane_addr::AbsInstance;
use terrane_backend::{Access, Options, Request, Session};
use terrane_config::{Config, DiskFiles, Module};
use terrane_diagnostics::Diagnostic;
use terrane_engine::{Engine, Inputs, Settings};
use terrane_plan::{Action, Event, Observer, PlanMode, PlanOptions};
use terrane_plugin::{HostOptions, Location, PluginHost};
use terrane_render::unresolved::build_state_warnings;
use terrane_state::{Edit, Intent, IntentId, Operation, State, StateSink};
use terrane_value::{Type, Value};

use crate::cloud::Cloud;
use crate::random_changes::{configurations, text};

const NOTE: &str = ".terraform.tfstate.lock.info";
const STATE: &str = "terraform.tfstate";
const JOURNAL: &str = ".terraform.tfstate.journal";
const STEPS_BETWEEN_SNAPSHOTS: usize = 7;

/// What a kill at one moment would leave.
#[derive(Clone)]
struct Moment {
    files: BTreeMap<&'static str, Vec<u8>>,
    existing: Vec<String>,
    /// The `value` of each object whose creation or update was reported as complete, by its id. Empty during an update.
    reported: BTreeMap<String, String>,
}

fn open(directory: &Path, access: Access) -> Session {
    let options = Options { state: Some(directory.join(STATE)), ..Options::default() };
    let store = terrane_backend::open("local", &Value::null(Type::Dynamic), &options).unwrap();
    let (session, notices) =
        Session::open(store, Request { working_dir: directory, ..Request::new(access, directory) });
    assert!(notices.iter().all(|notice| notice.summary.starts_with("Recovered")), "{notices:?}");
    session.unwrap()
}

/// The address and the `value` of each object, by its id.
fn tracked(state: &State) -> BTreeMap<String, (String, String)> {
    let state: serde_json::Value = serde_json::from_slice(&state.encode()).unwrap();
    let mut objects = BTreeMap::new();
    for resource in state["resources"].as_array().unwrap() {
        for instance in resource["instances"].as_array().unwrap() {
            let key = instance.get("index_key").map_or(String::new(), |key| format!("[{key}]"));
            let addr = format!("test_object.{}{key}", resource["name"].as_str().unwrap());
            let attribute = |name: &str| instance["attributes"][name].as_str().unwrap().to_owned();
            objects.insert(attribute("id"), (addr, attribute("value")));
        }
    }
    objects
}

impl Moment {
    fn with(&self, name: &'static str, content: &[u8]) -> Moment {
        let mut changed = self.clone();
        changed.files.insert(name, content.to_vec());
        changed
    }

    fn file(&self, name: &str) -> &[u8] {
        self.files.get(name).map_or(&[], |content| content)
    }

    fn check(&self, found: &State) {
        let (tracked, journal) = (tracked(found), String::from_utf8_lossy(self.file(JOURNAL)));
        let open = |operation| found.unresolved.iter().filter(move |intent| intent.operation == operation);
        let is_open = |operation, addr: &str| open(operation).any(|intent| intent.addr.to_string() == addr);
        for id in self.existing.iter().filter(|id| !tracked.contains_key(*id)) {
            assert!(!self.reported.contains_key(id), "{id} was reported, and is lost:\n{journal}");
            let name = id.rsplit_once('-').unwrap().0;
            let intent = open(Operation::Create).find(|intent| intent.hints["name"] == name);
            let intent = intent.unwrap_or_else(|| panic!("{id} exists, and is not named:\n{journal}"));
            let summary = format!("{} was possibly created", intent.addr);
            assert!(build_state_warnings(found).iter().any(|warning| warning.summary == summary));
        }
        for (id, (addr, value)) in &tracked {
            let is_gone = !self.existing.contains(id);
            assert!(!is_gone || is_open(Operation::Delete, addr), "{id} is gone, unannounced:\n{journal}");
            let reported = self.reported.get(id).filter(|value| !value.is_empty());
            assert_eq!(reported.unwrap_or(value), value, "{id} is out of date:\n{journal}");
        }
    }

    /// A command that only reads must see the same as one that locks, and the same again after that one.
    fn check_recovery(&self, also_locked: bool) {
        let directory = tempfile::tempdir().unwrap();
        self.files.iter().for_each(|(name, content)| std::fs::write(directory.path().join(name), content).unwrap());
        self.check(open(directory.path(), Access::Read).state());
        if also_locked {
            assert!(open(directory.path(), Access::Write).finish().is_empty());
            assert!(!directory.path().join(JOURNAL).exists());
            self.check(open(directory.path(), Access::Read).state());
        }
    }
}

/// Stands between the engine and its session, and checks every moment as it passes.
struct Witness<'a> {
    cloud: &'a Cloud,
    reported: RefCell<BTreeMap<String, String>>,
    steps: RefCell<usize>,
}

impl Witness<'_> {
    fn now(&self) -> Moment {
        // In this order, a snapshot in the background cannot make the copies disagree.
        let read = |name| Some((name, std::fs::read(self.cloud.path(name)).ok()?));
        let files = [NOTE, STATE, JOURNAL].into_iter().filter_map(read).collect();
        Moment { files, existing: self.cloud.objects(), reported: self.reported.borrow().clone() }
    }

    /// Checks the moments within `action`, which appends to the journal and may then replace the state.
    fn step<T>(&self, action: impl FnOnce() -> T) -> T {
        // The open file stays readable after the last step has removed it.
        let (before, held) = (self.now(), std::fs::File::open(self.cloud.path(JOURNAL)));
        let result = action();
        let after = self.now();
        let journal = held.and_then(std::io::read_to_string).map_or(after.file(JOURNAL).to_vec(), String::into_bytes);
        let (start, end) = (before.file(JOURNAL).len(), journal.len());
        let is_stored = before.file(STATE) != after.file(STATE);
        if end > start {
            for length in [start, start + 1, start.midpoint(end), end - 1] {
                before.with(JOURNAL, &journal[..length]).check_recovery(false);
            }
        }
        if is_stored {
            let (journalled, new) = (before.with(JOURNAL, &journal), after.file(STATE));
            journalled.with(".terraform.tfstate.draft-torn", &new[..new.len() / 2]).check_recovery(true);
            journalled.with(STATE, new).check_recovery(true);
        }
        after.check_recovery(false);
        result
    }
}

impl Observer for Witness<'_> {
    fn event(&self, event: Event<'_>) {
        let text = |object: &Value, name: &str| object.get(name).and_then(Value::as_str).unwrap().to_owned();
        match event {
            Event::Started { action: Action::Update, before, .. } => {
                self.reported.borrow_mut().entry(text(before, "id")).and_modify(String::clear);
            }
            Event::Finished { action: Action::Create | Action::Update, after, failed: false, .. } => {
                self.reported.borrow_mut().insert(text(after, "id"), text(after, "value"));
                self.now().check_recovery(false);
            }
            _ => {}
        }
    }
}

struct Watched<'a>(&'a Witness<'a>, &'a Session);

impl Watched<'_> {
    fn step<T>(&self, action: impl FnOnce(&Session) -> T) -> T {
        let Watched(witness, session) = self;
        let result = witness.step(|| action(session));
        if witness.steps.replace_with(|steps| *steps + 1).is_multiple_of(STEPS_BETWEEN_SNAPSHOTS) {
            witness.step(|| session.take_snapshot());
        }
        result
    }
}

impl StateSink for Watched<'_> {
    fn rebase(&self, state: &State, imported: &[AbsInstance]) -> Result<(), Diagnostic> {
        self.0.step(|| self.1.rebase(state, imported))
    }

    fn record_intent(&self, intent: Intent) -> Result<IntentId, Diagnostic> {
        self.step(|session| session.record_intent(intent))
    }

    fn record(&self, settles: Option<IntentId>, edits: Vec<Edit>) -> Result<(), Diagnostic> {
        self.step(|session| session.record(settles, edits))
    }

    fn current(&self) -> State {
        self.1.current()
    }
}

async fn apply(witness: &Witness<'_>, mode: PlanMode, parallelism: usize) {
    let directory = witness.cloud.path("");
    let (root, errors) = Module::load(&DiskFiles, &directory);
    assert!(errors.is_empty(), "{errors:?}");
    let providers = Location::parse_reattach(&witness.cloud.environment[0].1).unwrap().into_iter().collect();
    let host = PluginHost::new(HostOptions { providers, ..HostOptions::default() });
    let config = Config::of_root(root, directory.clone());
    let engine = Engine::new(Settings {
        config: &config,
        providers: &host,
        observer: witness,
        workspace: "default".into(),
        working_dir: Default::default(),
        original_dir: directory.clone(),
        parallelism,
        interrupt: Default::default(),
        harness: None,
    });
    let (session, inputs) = (open(&directory, Access::Write), Inputs::new());
    let (options, mut previous) = (PlanOptions { mode, ..PlanOptions::default() }, None);
    loop {
        let (plan, diagnostics) = engine.plan(&session.current(), &inputs, &options, previous.as_ref()).await;
        assert!(!diagnostics.has_errors(), "{diagnostics:?}");
        let outcome = engine.apply(&plan.unwrap(), &inputs, &Watched(witness, &session)).await;
        assert!(!outcome.diagnostics.has_errors(), "{:?}", outcome.diagnostics);
        previous = outcome.next_round;
        if previous.is_none() {
            break;
        }
    }
    assert!(witness.step(|| session.finish()).is_empty());
}

#[test]
fn a_creation_that_failed_after_a_snapshot_is_not_possibly_created() {
    let (running, killed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let session = open(running.path(), Access::Write);
    let intent = Intent::new("a.b".parse().unwrap(), Operation::Create);
    let id = session.record_intent(intent).unwrap();
    session.take_snapshot();
    session.record(Some(id), Vec::new()).unwrap();
    for name in [STATE, JOURNAL] {
        std::fs::copy(running.path().join(name), killed.path().join(name)).unwrap();
    }
    assert_eq!(open(killed.path(), Access::Read).state().unresolved, []);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(3), failure_persistence: None, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn a_kill_at_any_step_loses_no_object(configurations in configurations(), parallelism in 1..5usize) {
        let cloud = Cloud::new("");
        let witness = Witness { cloud: &cloud, reported: RefCell::default(), steps: RefCell::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for configuration in &configurations {
            cloud.write("main.tf", text(configuration));
            runtime.block_on(apply(&witness, PlanMode::Normal, parallelism));
        }
        runtime.block_on(apply(&witness, PlanMode::Destroy, parallelism));
        assert!(cloud.objects().is_empty() && !witness.reported.borrow().is_empty());
    }
}
