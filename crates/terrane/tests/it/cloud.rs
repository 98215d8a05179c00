//! A scratch directory whose configuration can use the test provider.

use std::ops::Deref;

use terrane_test_provider::{Background, Switches};

use crate::directory::Directory;

const PROVIDER: &str = r#"provider "test" { dir = "${path.cwd}/cloud" }"#;

pub struct Cloud {
    directory: Directory,
    _provider: Background,
}

impl Cloud {
    pub fn new(main: &str) -> Cloud {
        Cloud::with_provider(main, Background::start(Switches::default()).unwrap())
    }

    pub fn with_provider(main: &str, provider: Background) -> Cloud {
        let mut directory = Directory::new(main);
        directory.write("provider.tf", PROVIDER);
        directory.environment.push(("TF_REATTACH_PROVIDERS", provider.reattach_json()));
        Cloud { directory, _provider: provider }
    }

    /// The creates, updates and deletes since the last call, such as `create test_object a`.
    pub fn take_operations(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.path("cloud/calls.log")).unwrap_or_default();
        std::fs::remove_file(self.path("cloud/calls.log")).ok();
        let is_operation = |line: &&str| ["create ", "update ", "delete "].iter().any(|verb| line.starts_with(verb));
        log.lines().filter(is_operation).map(str::to_owned).collect()
    }

    /// The ids of the objects that exist.
    pub fn objects(&self) -> Vec<String> {
        let files = std::fs::read_dir(self.path("cloud/objects")).into_iter().flatten();
        let mut ids: Vec<_> =
            files.map(|file| file.unwrap().file_name().to_string_lossy().replace(".json", "")).collect();
        ids.sort();
        ids
    }

    /// The ids of the objects that the state holds.
    pub fn tracked(&self) -> Vec<String> {
        let state: serde_json::Value = serde_json::from_str(&self.ok("state pull")).unwrap_or_default();
        let resources = state["resources"].as_array().into_iter().flatten().filter(|r| r["mode"] == "managed");
        let instances = resources.flat_map(|resource| resource["instances"].as_array().unwrap());
        let mut ids: Vec<_> =
            instances.map(|instance| instance["attributes"]["id"].as_str().unwrap().to_owned()).collect();
        ids.sort();
        ids
    }

    pub fn set_fault(&self, name: &str, fault: &str) {
        std::fs::create_dir_all(self.path("cloud/faults")).unwrap();
        self.write(&format!("cloud/faults/{name}"), fault);
    }
}

impl Deref for Cloud {
    type Target = Directory;

    fn deref(&self) -> &Directory {
        &self.directory
    }
}
