//! Root modules that run in one process, each with its own directory, environment and keys.

use std::path::Path;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use async_trait::async_trait;
use terrane_backend::Access;
use terrane_diagnostics::Diagnostic;
use terrane_operations::{
    Approval, ApprovalRequest, Environment, Frontend, PlanFiles, Result, RootModule, RunOptions, SavedPlan, StatePaths,
};
use terrane_plan::{Event, Observer, PlanOptions};
use terrane_value::Value;

const CONFIG: &str = r#"
variable "passphrase" { sensitive = true }

terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
  }
}

resource "terraform_data" "file" { input = file("${path.module}/input.txt") }
output "content" { value = terraform_data.file.output }
"#;

/// Approves nothing.
struct DefaultFrontend;

impl Observer for DefaultFrontend {
    fn event(&self, _event: Event<'_>) {}
}

impl Frontend for DefaultFrontend {}

/// Approves once the other root module also requests approval, so that both have their keys and locks at that time.
struct SynchronizedFrontend {
    sender: Sender<()>,
    receiver: Receiver<()>,
}

impl Observer for SynchronizedFrontend {
    fn event(&self, _event: Event<'_>) {}
}

#[async_trait(?Send)]
impl Frontend for SynchronizedFrontend {
    async fn request_approval(&self, _request: ApprovalRequest<'_>) -> Result<bool, Diagnostic> {
        Ok(self.sender.send(()).is_ok() && self.receiver.recv().is_ok())
    }
}

fn create_root(directory: &Path, passphrase: &str, frontend: impl Frontend + 'static) -> RootModule {
    let environment = Environment {
        variables: [("TF_VAR_passphrase".into(), passphrase.into())].into(),
        working_directory: directory.into(),
        original_directory: directory.into(),
    };
    RootModule::new(environment, Rc::new(frontend))
}

fn create_directory(config: &str, input: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs_err::write(directory.path().join("main.tf"), config).unwrap();
    fs_err::write(directory.path().join("input.txt"), input).unwrap();
    directory
}

fn read_content_output(directory: &Path, passphrase: &str) -> Result<Value> {
    let root = create_root(directory, passphrase, DefaultFrontend);
    let location = root.locate_state(root.load_root_backend(&[])?, &StatePaths::default())?;
    let session = root.read_state(&location, Access::Read)?.expect("the state exists");
    Ok(session.state().outputs["content"].value.clone())
}

#[tokio::main(flavor = "current_thread")]
async fn apply_with_approval(directory: &Path, passphrase: &str, frontend: SynchronizedFrontend) {
    let root = create_root(directory, passphrase, frontend);
    let result = root.apply(&RunOptions::default(), &PlanOptions::default(), Approval::Required).await;
    assert!(result.unwrap().is_some(), "the plan was not approved");
}

#[test]
fn concurrent_root_modules_use_their_own_keys_and_directories() {
    const FIRST_KEY: &str = "the passphrase of the first root";
    const SECOND_KEY: &str = "the passphrase of the second root";
    let first = create_directory(CONFIG, "first-input");
    let second = create_directory(CONFIG, "second-input");
    let (first_sender, second_receiver) = mpsc::channel();
    let (second_sender, first_receiver) = mpsc::channel();
    let first_frontend = SynchronizedFrontend { sender: first_sender, receiver: first_receiver };
    let second_frontend = SynchronizedFrontend { sender: second_sender, receiver: second_receiver };
    thread::scope(|scope| {
        scope.spawn(|| apply_with_approval(first.path(), FIRST_KEY, first_frontend));
        scope.spawn(|| apply_with_approval(second.path(), SECOND_KEY, second_frontend));
    });

    assert_eq!(read_content_output(first.path(), FIRST_KEY).unwrap(), Value::string("first-input"));
    assert_eq!(read_content_output(second.path(), SECOND_KEY).unwrap(), Value::string("second-input"));
    assert!(read_content_output(second.path(), FIRST_KEY).is_err());
    assert!(!fs_err::read_to_string(first.path().join("terraform.tfstate")).unwrap().contains("first-input"));
}

#[tokio::test]
async fn saved_plan_applies_in_the_working_directory() {
    let directory = create_directory(r#"output "content" { value = file("input.txt") }"#, "planned");
    let root = create_root(directory.path(), "", DefaultFrontend);
    let run = RunOptions::default();
    let files = PlanFiles { saved_plan: Some("saved.plan".into()), ..PlanFiles::default() };
    assert!(root.plan(&run, &PlanOptions::default(), &files).await.unwrap().has_changes());
    assert!(directory.path().join("saved.plan").exists());

    let saved = SavedPlan::read(&root, Path::new("saved.plan"), &[]).unwrap();
    root.apply_saved_plan(&saved, &run).await.unwrap();
    assert_eq!(read_content_output(directory.path(), "").unwrap(), Value::string("planned"));
}

#[tokio::test]
async fn default_frontend_rejects_the_plan() {
    let directory = create_directory(r#"resource "terraform_data" "a" {}"#, "");
    let root = create_root(directory.path(), "", DefaultFrontend);
    let result = root.apply(&RunOptions::default(), &PlanOptions::default(), Approval::Required).await;
    assert!(result.unwrap().is_none());
    assert!(!directory.path().join("terraform.tfstate").exists());
}

#[tokio::test]
async fn provisioner_outside_the_process_directory_is_rejected() {
    let config = "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"true\" }\n}\n";
    let directory = create_directory(config, "");
    let root = create_root(directory.path(), "", DefaultFrontend);
    let result = root.apply(&RunOptions::default(), &PlanOptions::default(), Approval::Automatic).await;
    assert_eq!(result.err().unwrap()[0].summary, "Unsupported working directory");
}
