//! What goes over the wire, in both protocols.

use terrane_schema::Nesting;

use super::*;

fn both_protocols() -> [Fixture; 2] {
    [5, 6].map(|protocol| Fixture::new(&format!("export TEST_PROVIDER_PROTOCOL={protocol}")))
}

#[tokio::test]
async fn an_object_is_created_read_imported_and_replaced() {
    for fixture in both_protocols() {
        let host = fixture.host();
        let client = fixture.client(&host, "test_object").await;
        let created = client.create(&[("name", "a"), ("write_only", "w")]).await.value.unwrap().object;
        assert_eq!(created.private, b"a-1");
        assert!(created.value.get("write_only").unwrap().is_null());

        let meta = Value::object([("module".into(), "m".into())]);
        let read = client.provider.read(ResourceType { meta: Some(&meta), ..client.ty() }, &created).await;
        assert_eq!(read.value.unwrap().value, created.value);
        for by in [ImportBy::Id("a-1"), ImportBy::Identity(created.identity.as_ref().unwrap())] {
            assert_eq!(client.provider.import(client.ty(), by).await.value.unwrap()[0].identity, created.identity);
        }
        let renamed = client.plan(&created, &with(&created.value, &[("name", "b")])).await;
        assert_eq!(renamed.requires_replace, [Path(vec![Step::Attr("name".into())])]);
        assert_eq!(
            fixture.lines("calls.log")[1..3],
            ["create test_object a write_only=w", "read test_object a meta=m"]
        );
    }
}

#[tokio::test]
async fn old_and_foreign_states_are_converted() {
    for fixture in both_protocols() {
        let host = fixture.host();
        let client = fixture.client(&host, "test_object").await;
        let state = RawState::Json(r#"{"id":"a-1","name":"a","old_value":"v"}"#);
        let upgraded = client.provider.upgrade_state(client.ty(), 0, state).await.value.unwrap();
        assert_eq!(upgraded.get("value"), Some(&"v".into()));
        let identity = client.provider.upgrade_identity(client.ty(), 0, r#"{"id":"a-1"}"#).await.value;
        let (source_provider, source_type) = (&source(), "test_server");
        let request =
            MoveRequest { source_provider, source_type, source_version: 0, state, private: b"p", identity: None };
        let moved = client.provider.move_state(client.ty(), request).await.value.unwrap();
        assert_eq!((moved.identity, &moved.private[..]), (identity, &b"p"[..]));
    }
}

#[tokio::test]
async fn schemas_keep_their_nesting_and_flags() {
    for (fixture, has_nested_types) in both_protocols().iter().zip([false, true]) {
        let schemas = fixture.host().schema(&source()).await.unwrap();
        let object = schemas.resource(Mode::Managed, "test_object").unwrap();
        assert!(object.block.attributes["write_only"].write_only && object.block.attributes["secret"].sensitive);
        assert_eq!(object.version, 1);
        let nested = schemas.resource(Mode::Managed, "test_nested").unwrap();
        let nesting = |name| nested.block.inner(name).map(|(nesting, _)| nesting);
        assert_eq!(["group", "map"].map(nesting), [Some(Nesting::Group), Some(Nesting::Map)]);
        assert_eq!(nesting("set_attr"), has_nested_types.then_some(Nesting::Set));
    }
}

#[tokio::test]
async fn errors_point_at_attributes_and_keep_partial_objects() {
    for fixture in both_protocols() {
        let host = fixture.host();
        let client = fixture.client(&host, "test_object").await;
        let invalid =
            client.provider.validate_resource(Mode::Managed, client.ty(), &client.config(&[("name", "")])).await;
        assert_eq!(invalid.diagnostics[0].path.as_ref().unwrap().to_string(), ".name");
        for (fault, exists) in [("fail_create", false), ("partial_create", true)] {
            let response = client.create(&[("name", "a"), ("fault", fault)]).await;
            assert_eq!(summaries(&response), ["Failed to create"]);
            assert_eq!(!response.value.unwrap().object.value.is_null(), exists);
        }
        let deferred = client.plan(&client.absent(), &client.config(&[("name", "a"), ("fault", "defer")])).await;
        assert_eq!(deferred.deferred, Some(DeferReason::AbsentPrerequisite));
    }
}

#[tokio::test]
async fn a_large_object_comes_back_as_json_from_a_data_source() {
    let fixture = Fixture::new("");
    let host = fixture.host();
    let (client, large) = (fixture.client(&host, "test_object").await, "x".repeat(5 << 20));
    assert!(!client.create(&[("name", "a"), ("value", &large)]).await.has_errors());
    let schema = &host.schema(&source()).await.unwrap().resource(Mode::Data, "test_object").unwrap();
    let config = with(&schema.block.empty_value(), &[("name", "a")]);
    let found = client.provider.read_data(ResourceType { schema, ..client.ty() }, &config).await.value.unwrap();
    assert!(found.get("value").unwrap().as_str() == Some(&large));
}

#[tokio::test]
async fn a_lease_is_opened_renewed_and_closed() {
    let fixture = Fixture::new("");
    let host = fixture.host();
    let provider = fixture.client(&host, "test_object").await.provider;
    let schema = &host.schema(&source()).await.unwrap().resource(Mode::Ephemeral, "test_lease").unwrap();
    let ty = ResourceType { name: "test_lease", schema, meta: None };
    let config = with(&schema.block.empty_value(), &[("name", "l")]);
    let config = config.replace_at(&Path(vec![Step::Attr("renew_ms".into())]), Value::int(5));
    let (result, lease) = provider.open_ephemeral(ty, &config).await.value.unwrap();
    assert_eq!(result.get("token"), Some(&"token-of-l".into()));
    let renewed = provider.renew_ephemeral(ty, &lease).await.value.unwrap();
    assert!(renewed.renew_at.is_some() && !provider.close_ephemeral(ty, &renewed).await.has_errors());
    assert_eq!(fixture.lines("calls.log"), ["open test_lease l", "renew test_lease l", "close test_lease l"]);
}

#[tokio::test]
async fn a_cluster_loses_a_key_and_a_server_moves() {
    let fixture = Fixture::new("");
    let host = fixture.host();
    let client = fixture.client(&host, "test_cluster").await;
    let cluster = client.create(&[("name", "c")]).await.value.unwrap().object;
    let command =
        |cluster: &RemoteObject| cluster.value.get("status")?.get("execution_cmd")?.as_str().map(String::from);
    std::process::Command::new("sh").arg("-c").arg(command(&cluster).unwrap()).status().unwrap();
    assert_eq!(command(&client.provider.read(client.ty(), &cluster).await.value.unwrap()), None);

    let client = fixture.client(&host, "test_server").await;
    let server = client.create(&[("name", "s")]).await.value.unwrap().object;
    let resized = client.apply(&server, &with(&server.value, &[("size", "large")])).await.value.unwrap();
    assert!(resized.legacy_type_system);
    assert_ne!(resized.object.value.get("public_ip"), server.value.get("public_ip"));
}
