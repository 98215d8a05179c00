//! States, outputs and the JSON plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use expect_test::expect;
use serde_json::Value as Json;
use terrane_config::{Config, Snapshot};
use terrane_plan::{Action, Plan, Schemas};
use terrane_render::{Style, json, text};
use terrane_schema::{Attribute, Block};
use terrane_state::{Attributes, CheckKind, CheckObject, CheckResult, CheckStatus, Object, Output, Resource, State};
use terrane_value::{Type, Value};

use crate::{addr, attributes, json_lines, plan_of, provider, value, written};

fn state() -> (State, Schemas) {
    let password = Attribute { sensitive: true, ..Attribute::optional(Type::String) };
    let schema = Block::of_attributes([("password", password), ("tags", Attribute::optional(Type::map(Type::String)))]);
    let mut state = State::default();
    for (address, tainted) in [("test_thing.a", true), ("module.m[0].module.n.test_thing.b[\"k\"]", false)] {
        let attributes = Attributes::Json(r#"{"password":"p","tags":{"a":"b"}}"#.into());
        let current = Some(Arc::new(Object { tainted, attributes, ..Object::default() }));
        let instances = [(addr(address).key, terrane_state::Instance { current, deposed: BTreeMap::new() })].into();
        state.resources.insert(addr(address).whole(), Resource { provider: provider(), instances });
    }
    state.outputs.insert("hosts".into(), Output { value: value(r#"["a\nb", { n = 1 }]"#), sensitive: false });
    state.outputs.insert("secret".into(), Output { value: value("1"), sensitive: true });
    (state, plan_of(schema, Action::NoOp, "{}", "{}").schemas)
}

fn plan_json(plan: &Plan, files: &[(&str, &str)]) -> Json {
    let mut snapshot = Snapshot::default();
    files.iter().for_each(|(name, text)| snapshot.insert(name.as_ref(), text));
    let (config, diagnostics) = Config::load(&snapshot, &snapshot);
    assert!(!diagnostics.has_errors(), "{diagnostics:?}");
    serde_json::from_str(&json_lines(|out| json::plan(out, plan, &config, &BTreeMap::new()).unwrap())).unwrap()
}

#[test]
fn a_state_as_text_and_json() {
    let (state, schemas) = state();
    expect![[r##"
        # test_thing.a: (tainted)
        resource "test_thing" "a" {
            password = (sensitive value)
            tags     = {
                "a" = "b"
            }
        }


        # module.m[0].module.n.test_thing.b["k"]:
        resource "test_thing" "b" {
            password = (sensitive value)
            tags     = {
                "a" = "b"
            }
        }


        Outputs:

        hosts = [
            <<-EOT
                a
                b
            EOT,
            {
                n = 1
            },
        ]
        secret = (sensitive value)
    "##]]
    .assert_eq(&written::<String>(|out| text::state(out, &state, &schemas, Style::default()).unwrap()));
    expect![[r#"
        {"format_version":"1.0","terraform_version":"1.15.5","values":{"outputs":{"hosts":{"sensitive":false,"type":["tuple",["string",["object",{"n":"number"}]]],"value":["a\nb",{"n":1}]},"secret":{"sensitive":true,"type":"number","value":1}},"root_module":{"resources":[{"address":"test_thing.a","mode":"managed","type":"test_thing","name":"a","provider_name":"example.com/acme/test","schema_version":0,"values":{"password":"p","tags":{"a":"b"}},"sensitive_values":{"password":true,"tags":{}},"tainted":true}],"child_modules":[{"address":"module.m[0]","child_modules":[{"resources":[{"address":"module.m[0].module.n.test_thing.b[\"k\"]","mode":"managed","type":"test_thing","name":"b","index":"k","provider_name":"example.com/acme/test","schema_version":0,"values":{"password":"p","tags":{"a":"b"}},"sensitive_values":{"password":true,"tags":{}}}],"address":"module.m[0].module.n"}]}]}}}
    "#]].assert_eq(&json_lines(|out| json::state(out, Some(&state), &schemas).unwrap()));
    expect![[r#"
        {"format_version":"1.0"}
    "#]]
    .assert_eq(&json_lines(|out| json::state(out, None, &schemas).unwrap()));
    assert!(json::state(&mut Vec::new(), Some(&state), &Schemas::new()).unwrap_err().detail.contains("test_thing.a"));
}

#[test]
fn outputs_and_console_values() {
    let (mut state, _) = state();
    let nulls = [Type::Bool, Type::list(Type::Number), Type::tuple([])].map(Value::null);
    let typed = Value::tuple([Value::set(Type::Number, vec![Value::int(1)])].into_iter().chain(nulls).collect());
    state.outputs.insert("typed".into(), Output { value: typed.clone(), sensitive: false });
    expect![[r#"
        hosts = [
          <<-EOT
          a
          b
          EOT,
          {
            "n" = 1
          },
        ]
        secret = <sensitive>
        typed = [
          toset([
            1,
          ]),
          tobool(null),
          tolist(null) /* of number */,
          null /* tuple */,
        ]
    "#]]
    .assert_eq(&written::<String>(|out| text::outputs(out, &state.outputs, Default::default())));
    expect![[r#"
        object({
            a: set(
                tuple([
                    set(number),
                    bool,
                    list(number),
                    tuple([]),
                ]),
            ),
        })"#]]
    .assert_eq(&text::type_name(&Type::object([("a", Type::set(typed.ty()))])));
    assert_eq!(text::raw_output("n", &value("12.50")).unwrap(), "12.5");
    assert_eq!(text::raw_output("n", &typed).unwrap_err().summary, "Unsupported value for raw output");
}

#[test]
fn a_change_has_masks_for_what_is_unknown_or_sensitive() {
    let schema = attributes([("id", Type::String), ("input", Type::Dynamic), ("output", Type::list(Type::String))]);
    let after = r#"{ id = "?", input = { e = [], l = [1, "?"], s = "!x" }, output = "?" }"#;
    let document = plan_json(&plan_of(schema, Action::Create, "null", after), &[("main.tf", "")]);
    expect![[r#"[{"address":"test_thing.a","change":{"actions":["create"],"after":{"input":{"e":[],"l":[1,null],"s":"x"}},"after_sensitive":{"input":{"e":[],"l":[false,false],"s":true},"output":[]},"after_unknown":{"id":true,"input":{"e":[],"l":[false,true]},"output":true},"before":null,"before_sensitive":false},"mode":"managed","name":"a","provider_name":"example.com/acme/test","type":"test_thing"}]"#]].assert_eq(&document["resource_changes"].to_string());
    expect![[r#"{"root_module":{"resources":[{"address":"test_thing.a","mode":"managed","name":"a","provider_name":"example.com/acme/test","schema_version":0,"sensitive_values":{"input":{"e":[],"l":[false,false],"s":true},"output":[]},"type":"test_thing","values":{"input":{"e":[],"l":[1,null],"s":"x"}}}]}}"#]].assert_eq(&document["planned_values"].to_string());
    assert_eq!([&document["applyable"], &document["complete"], &document["errored"]], [true, true, false]);
}

#[test]
fn checks_spell_out_their_addresses() {
    let result = |kind, config_addr: &str, addr: &str| CheckResult {
        kind,
        config_addr: config_addr.into(),
        status: CheckStatus::Fail,
        objects: Some(vec![CheckObject { addr: addr.into(), status: CheckStatus::Fail, failures: vec!["no".into()] }]),
    };
    let checks = vec![
        result(CheckKind::Resource, "module.m.data.a.b", "module.m[\"x.y\"].data.a.b[1]"),
        result(CheckKind::Output, "module.m.output.o", "module.m[0].output.o"),
    ];
    expect![[r#"[{"address":{"kind":"resource","mode":"data","module":"module.m","name":"b","to_display":"module.m.data.a.b","type":"a"},"instances":[{"address":{"instance_key":1,"module":"module.m[\"x.y\"]","to_display":"module.m[\"x.y\"].data.a.b[1]"},"problems":[{"message":"no"}],"status":"fail"}],"status":"fail"},{"address":{"kind":"output_value","module":"module.m","name":"o","to_display":"module.m.output.o"},"instances":[{"address":{"module":"module.m[0]","to_display":"module.m[0].output.o"},"problems":[{"message":"no"}],"status":"fail"}],"status":"fail"}]"#]].assert_eq(&plan_json(&Plan { checks, ..Plan::default() }, &[("main.tf", "")])["checks"].to_string());
}

#[test]
fn the_configuration_lists_references_and_follows_providers_into_modules() {
    let root = r#"
        provider "null" { alias = "b" }
        module "m" {
          source    = "./m"
          count     = 1
          x         = [a_b.c["k"].id, module.m[0].o, data.d.e.f, upper("x")]
          providers = { null = null.b }
        }"#;
    let child = r#"
        variable "x" { default = null }
        resource "null_resource" "n" { triggers = { a = 1 + 2 } }
        resource "random_id" "r" { for_each = toset([]) }"#;
    let document = plan_json(&Plan::default(), &[("main.tf", root), ("m/main.tf", child)]);
    let call = &document["configuration"]["root_module"]["module_calls"]["m"];
    expect![[r#"
        {
          "count_expression": {
            "constant_value": 1
          },
          "expressions": {
            "x": {
              "references": [
                "a_b.c[\"k\"].id",
                "a_b.c[\"k\"]",
                "a_b.c",
                "module.m[0].o",
                "module.m[0]",
                "data.d.e.f",
                "data.d.e"
              ]
            }
          },
          "module": {
            "resources": [
              {
                "address": "null_resource.n",
                "expressions": {
                  "triggers": {
                    "constant_value": {
                      "a": 3
                    }
                  }
                },
                "mode": "managed",
                "name": "n",
                "provider_config_key": "null.b",
                "schema_version": 0,
                "type": "null_resource"
              },
              {
                "address": "random_id.r",
                "mode": "managed",
                "name": "r",
                "provider_config_key": "module.m:random",
                "schema_version": 0,
                "type": "random_id"
              }
            ],
            "variables": {
              "x": {
                "default": null
              }
            }
          },
          "source": "./m"
        }"#]]
    .assert_eq(&format!("{:#}", call));
    let keys: Vec<&String> = document["configuration"]["provider_config"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["module.m:random", "null.b"]);
}
