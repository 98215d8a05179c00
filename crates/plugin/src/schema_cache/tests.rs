use std::path::PathBuf;

use bytes::Bytes;
use prost::Message;

use super::*;
use crate::wire::{self, Protocol};

const STRING_CONSTANTS: &str = "ACME_URLACME_BETAACME_MODEACME_SESSION_TOKENGITHUB_RUN_IDOLDPWD OCI_%s tenancy_ocid \
                                long_experiment_name";

/// A provider whose schema is a function of the environment, behind a cache.
struct Fixture {
    directory: tempfile::TempDir,
    index: StringIndex,
    compute_schema: fn(&BTreeMap<&str, &str>) -> String,
    request_count: usize,
}

fn create_responses(type_names: &[&str]) -> SchemaResponses {
    let resources = type_names.iter().map(|name| wire::Named { name: (*name).into(), encoded: Bytes::new() });
    let schemas = wire::SchemaResponse { resources: resources.collect(), ..Default::default() };
    SchemaResponses { protocol: Protocol::V5, schemas: schemas.encode_to_vec().into(), identities: Bytes::new() }
}

impl Fixture {
    fn new(compute_schema: fn(&BTreeMap<&str, &str>) -> String) -> Fixture {
        let (directory, index) = (tempfile::tempdir().unwrap(), StringIndex::from_text(STRING_CONSTANTS));
        Fixture { directory, index, compute_schema, request_count: 0 }
    }

    /// Asserts that a cache hit for `assignments`, such as `A=1 B=2`, returns the provider's own schema.
    #[track_caller]
    fn check_schema(&mut self, assignments: &str) {
        let variables: BTreeMap<_, _> = assignments.split(' ').filter_map(|pair| pair.split_once('=')).collect();
        let expected = create_responses(&[&(self.compute_schema)(&variables)]);
        let cache = Cache::at(self.directory.path());
        let environment = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        let schema_cache = SchemaCache::new(&cache, "h1:a", environment);
        match schema_cache.load_index().and_then(|index| schema_cache.load_schema(&index)) {
            Some(cached) => assert_eq!(cached.schemas, expected.schemas, "{assignments}"),
            None => {
                self.request_count += 1;
                schema_cache.store_schema(&self.index, &expected);
            }
        }
    }

    fn list_files(&self) -> Vec<PathBuf> {
        let package_directory = self.directory.path().join(SUBDIRECTORY).join(hex::encode("h1:a"));
        std::fs::read_dir(package_directory).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

#[test]
fn setting_emptying_or_unsetting_a_variable_selects_another_schema() {
    for name in ["ACME_URL", "OCI_TENANCY_OCID"] {
        let mut fixture = Fixture::new(|variables| variables.values().any(|value| !value.is_empty()).to_string());
        for value in ["http://127.0.0.1:1", "http://127.0.0.1:2", "http://127.0.0.1:3", "", "http://127.0.0.1:4"] {
            fixture.check_schema(&format!("{name}={value}"));
            fixture.check_schema("");
        }
        assert_eq!(fixture.request_count, 4);
    }
}

#[test]
fn a_keyword_is_matched_exactly_after_other_values_had_no_effect() {
    let mut fixture = Fixture::new(|variables| {
        variables.values().any(|value| ["TRUE", "1", "v3", "beta", "long_experiment_name"].contains(value)).to_string()
    });
    for value in ["12345", "67890", "false", "0", "v1", "v2", "TRUE", "1", "v3", "beta", "long_experiment_name"] {
        fixture.check_schema(&format!("ACME_MODE={value}"));
    }
}

#[test]
fn unrelated_variables_and_rotated_credentials_cause_one_miss() {
    let mut fixture = Fixture::new(|variables| variables.contains_key("ACME_BETA").to_string());
    for run_id in 1000..1050 {
        fixture.check_schema(&format!(
            "GITHUB_RUN_ID={run_id} JOB_{run_id}=1 ACME_SESSION_TOKEN=secret{run_id} PWD=/{run_id} OLDPWD=/{run_id}"
        ));
    }
    assert_eq!(fixture.request_count, 2);
    for path in fixture.list_files() {
        assert!(!String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains("secret"));
    }
}

#[test]
fn a_value_that_appears_in_the_schema_is_never_ignored_and_variants_are_bounded() {
    let mut fixture = Fixture::new(|variables| variables["ACME_URL"].into());
    for port in 1000..1010 {
        fixture.check_schema(&format!("ACME_URL=http://127.0.0.1:{port}"));
    }
    assert_eq!((fixture.request_count, fixture.list_files().len()), (10, MAX_VARIANTS + 2));
}

#[test]
fn a_corrupt_file_causes_one_miss() {
    let mut fixture = Fixture::new(|_| "a".into());
    fixture.check_schema("");
    for path in fixture.list_files() {
        std::fs::write(path, "corrupt").unwrap();
        fixture.check_schema("");
        fixture.check_schema("");
    }
    assert_eq!(fixture.request_count, 4);
}

#[test]
fn the_digest_ignores_map_order() {
    let compute_digest = |type_names| create_responses(type_names).compute_digest().unwrap();
    assert_eq!(compute_digest(&["a", "b"]), compute_digest(&["b", "a"]));
    assert_ne!(compute_digest(&["a", "b"]), compute_digest(&["a", "c"]));
}

#[test]
fn only_go_executables_are_indexed() {
    assert!(StringIndex::scan_executable(&std::env::current_exe().unwrap()).is_none());
    assert!(StringIndex::scan_executable(Path::new("Cargo.toml")).is_none());
}
