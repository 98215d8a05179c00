//! When providers are started, and how they end.

use terrane_test_provider::{Background, Switches};

use super::*;

fn is_running(pid: &str) -> bool {
    std::process::Command::new("sh").args(["-c", "kill -0 $0", pid]).output().unwrap().status.success()
}

#[tokio::test]
async fn the_schema_of_a_wrapper_script_is_requested_once_in_each_run() {
    let fixture = Fixture::new("");
    for expected_process_count in [1, 2] {
        let host = fixture.host();
        host.schema(&source()).await.unwrap();
        host.schema(&source()).await.unwrap();
        assert_eq!(fixture.lines("started").len(), expected_process_count);
    }
}

#[tokio::test]
async fn one_process_gives_the_schema_and_serves_even_without_a_cache() {
    let fixture = Fixture::new("");
    std::fs::write(fixture.path("cache"), "not a directory").unwrap();
    let host = fixture.host();
    host.prepare(&source());
    assert!(!fixture.client(&host, "test_object").await.create(&[("name", "a")]).await.has_errors());
    assert_eq!(fixture.lines("started").len(), 1);
}

#[tokio::test]
async fn a_package_that_the_lock_file_does_not_list_never_runs() {
    let fixture = Fixture::new("");
    let host = fixture.host_accepting("h1:other".into());
    host.prepare(&source());
    assert_eq!(host.start(&source()).await.err().unwrap().summary, "Required plugins are not installed");
    assert!(host.verify().has_errors());
    assert_eq!(fixture.lines("started"), [""; 0]);
}

#[tokio::test]
async fn providers_that_need_to_be_asked_for_their_schema_are() {
    for rule in ["required", "trap"] {
        let fixture = Fixture::new(&format!("export TEST_PROVIDER_SCHEMA={rule}"));
        let host = fixture.host();
        // The first process has already returned its schema.
        drop(host.start(&source()).await.unwrap());
        let client = fixture.client(&host, "test_object").await;
        let response =
            client.provider.validate_resource(Mode::Managed, client.ty(), &client.config(&[("name", "a")])).await;
        assert_eq!(summaries(&response), [""; 0]);
    }
}

#[tokio::test]
async fn a_death_is_explained_by_the_end_of_stderr() {
    let fixture = Fixture::new("yes noise | head -n 100000 >&2");
    let host = fixture.host();
    let response = fixture.client(&host, "test_object").await.create(&[("name", "a"), ("fault", "die")]).await;
    assert_eq!((summaries(&response), response.value.is_none()), (vec!["Plugin did not respond"], true));
    let detail = &response.diagnostics[0].diagnostic.detail;
    assert!(detail.contains("panic: the test provider was told to die") && !detail.contains("noise"), "{detail}");

    let error = Fixture::new("echo no licence >&2; exit 0").host().schema(&source()).await.err().unwrap();
    assert!(error.detail.contains("no licence"), "{}", error.detail);
}

#[tokio::test]
async fn stopping_ends_a_call_that_hangs() {
    let fixture = Fixture::new("");
    let host = fixture.host();
    let client = fixture.client(&host, "test_object").await;
    let (response, ()) = tokio::join!(client.create(&[("name", "a"), ("fault", "hang")]), client.provider.stop());
    assert_eq!(summaries(&response), ["Failed to create"]);
}

#[tokio::test]
async fn functions_share_one_process_and_shutdown_leaves_nothing() {
    let fixture = Fixture::new(r#"echo "$PLUGIN_UNIX_SOCKET_DIR" > "${0%/*}/../sockets""#);
    let host = fixture.host();
    let _held = fixture.client(&host, "test_object").await;
    assert_eq!(host.call_function(&source(), "echo", &["a".into()]).unwrap(), "a".into());
    assert_eq!(host.call_function(&source(), "echo", &["".into()]).unwrap_err().argument, Some(0));
    let (started, sockets) = (fixture.lines("started"), fixture.lines("sockets").remove(0));
    assert_eq!(std::fs::metadata(&sockets).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(started.iter().filter(|pid| is_running(pid)).count(), 2);
    host.shutdown();
    assert!(!started.iter().any(|pid| is_running(pid)) && !std::fs::exists(sockets).unwrap());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_provider_that_keeps_growing_is_replaced_by_a_configured_one() {
    let fixture = Fixture::new("export TEST_PROVIDER_LEAK=2200000 TEST_PROVIDER_SCHEMA=required");
    let host = fixture.host();
    let client = fixture.client(&host, "test_object").await;
    let create_many = async |prefix: &str| {
        for number in 0..140 {
            assert!(!client.create(&[("name", &format!("{prefix}{number}"))]).await.has_errors());
        }
    };
    tokio::join!(create_many("a"), create_many("b"));
    assert_eq!(fixture.lines("started").len(), 2);
    assert_eq!(std::fs::read_dir(fixture.path("objects")).unwrap().count(), 280);
}

#[tokio::test]
async fn a_reattached_provider_outlives_the_host() {
    let (fixture, server) = (Fixture::new(""), Background::start(Switches::default()).unwrap());
    for (fault, expected) in [("die", vec!["Plugin did not respond"]), ("", vec![])] {
        let providers = Location::parse_reattach(&server.reattach_json()).unwrap();
        let host = PluginHost::new(HostOptions { providers, ..HostOptions::default() });
        let response = fixture.client(&host, "test_object").await.create(&[("name", "a"), ("fault", fault)]).await;
        assert_eq!(summaries(&response), expected);
    }
}
