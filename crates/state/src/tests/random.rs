//! Seeded random states and records. Addresses come from a small set, so that edits often meet.

use std::sync::Arc;

use fastrand::Rng;
use terrane_addr::{AbsInstance, Key, ProviderConfigAddr};
use terrane_value::{Marks, Path, Step, Str, Type, Value};

use crate::journal::{Fingerprint, Record};
use crate::{
    Attributes, CheckKind, CheckObject, CheckResult, CheckStatus, Edit, Identity, Intent, IntentId, Object, Operation,
    Output, State, TERRAFORM_VERSION,
};

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn some<T, C: FromIterator<T>>(rng: &mut Rng, most: usize, mut item: impl FnMut(&mut Rng) -> T) -> C {
    (0..rng.usize(..=most)).map(|_| item(rng)).collect()
}

pub fn text(rng: &mut Rng) -> Str {
    let pieces =
        ["a", " ", "\"", "\\", "\n", "\t", "\u{1}", "<", "é", "雪", "\u{2028}", "${", "%{", "}", "]", ",", ":"];
    some::<_, String>(rng, 4, |rng| pick(rng, &pieces)).into()
}

fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 4 } else { 7 }) {
        0 => Value::string(text(rng)),
        1 => Value::int(rng.i64(..)),
        2 => Value::bool(rng.bool()),
        3 => Value::null(pick(rng, &[Type::Dynamic, Type::list(Type::String)])),
        4 => Value::tuple(some(rng, 3, |rng| value(rng, depth - 1))),
        5 => Value::object(some::<_, Vec<_>>(rng, 3, |rng| (text(rng), value(rng, depth - 1)))),
        _ => Value::set(Type::String, some(rng, 3, |rng| Value::string(text(rng)))),
    }
}

fn json(rng: &mut Rng) -> Arc<str> {
    let mut out = Vec::new();
    terrane_value::json::encode_plain(&Value::object([(text(rng), value(rng, 3))]), &mut out).unwrap();
    String::from_utf8(out).unwrap().into()
}

fn address(rng: &mut Rng) -> AbsInstance {
    let resource = pick(rng, &["a.b", "data.a.b", "module.m[10].a.b", r#"module.m["é \""].module.n.a.c"#]);
    let keys = [Key::None, Key::Int(0), Key::Str(text(rng))];
    AbsInstance { key: pick(rng, &keys), ..resource.parse().unwrap() }
}

fn object(rng: &mut Rng) -> Object {
    let step = |rng: &mut Rng| if rng.bool() { Step::Attr(text(rng)) } else { Step::Index(Value::int(rng.i64(0..9))) };
    let capture = |rng: &mut Rng| Value::tuple(vec![value(rng, 1), value(rng, 1).with_marks(Marks::SENSITIVE)]);
    Object {
        tainted: rng.bool(),
        schema_version: rng.u64(..3),
        attributes: match rng.u8(..8) {
            0 => Attributes::Flat(some(rng, 2, |rng| (text(rng).into(), text(rng).into()))),
            _ => Attributes::Json(json(rng)),
        },
        sensitive_paths: some(rng, 2, |rng| Path(some(rng, 2, step))),
        identity: rng.bool().then(|| Identity { schema_version: rng.u64(..3), json: json(rng) }),
        private: some(rng, 5, |rng| rng.u8(..)),
        dependencies: ["a.b", "module.m.a.b"].into_iter().filter(|_| rng.bool()).map(Str::from).collect(),
        create_before_destroy: rng.bool(),
        provider_key: pick(rng, &[Key::None, Key::None, Key::Str("east".into())]),
        captures: some(rng, 1, |rng| (text(rng), capture(rng))),
        is_duplicate: rng.bool(),
        skip_destroy: rng.bool(),
        pending_triggers: some(rng, 1, |rng| (text(rng), crate::TriggerStatus::Applied)),
    }
}

fn intent(rng: &mut Rng) -> Intent {
    let operation = pick(rng, &[Operation::Create, Operation::Update, Operation::Delete]);
    let provider = ProviderConfigAddr::parse(r#"provider["example.com/a/b"].x["east"]"#).unwrap();
    let (id, provider) = (rng.bool().then(|| text(rng)), rng.bool().then_some(provider));
    Intent { id, addr: address(rng), operation, provider, hints: some(rng, 2, |rng| (text(rng), text(rng))) }
}

fn check(rng: &mut Rng) -> CheckResult {
    let status = pick(rng, &[CheckStatus::Pass, CheckStatus::Unknown, CheckStatus::Fail, CheckStatus::Error]);
    let object = CheckObject { addr: text(rng).into(), status, failures: some(rng, 2, |rng| text(rng).into()) };
    let kind = pick(rng, &[CheckKind::Resource, CheckKind::Output, CheckKind::Check, CheckKind::Variable]);
    CheckResult { kind, config_addr: text(rng).into(), status, objects: rng.bool().then_some(vec![object]) }
}

fn edit(rng: &mut Rng) -> Edit {
    match rng.u8(..10) {
        0 => Edit::Checks(some(rng, 2, check)),
        1 | 2 => Edit::Output {
            name: text(rng),
            output: rng.bool().then(|| Output { value: value(rng, 3), sensitive: rng.bool() }),
        },
        _ => Edit::Object {
            addr: address(rng),
            deposed: pick(rng, &[None, None, Some("00000001".into())]),
            provider: ProviderConfigAddr::parse(r#"module.m.provider["example.com/a/b"].x"#).unwrap().0,
            object: (rng.u8(..4) > 0).then(|| Arc::new(object(rng))),
        },
    }
}

pub fn state(rng: &mut Rng) -> State {
    let (lineage, serial) = (text(rng).into(), rng.u64(..));
    let mut state = State { lineage, serial, terraform_version: TERRAFORM_VERSION.into(), ..State::default() };
    (0..rng.usize(..12)).for_each(|_| state.apply(edit(rng)));
    state.unresolved = some(rng, 2, intent);
    state
}

pub fn record(rng: &mut Rng) -> Record {
    match rng.u8(..6) {
        0 => Record::Snapshot(Fingerprint::of(rng.u64(..), text(rng).as_bytes())),
        1 => Record::Intent(IntentId(rng.u64(..)), intent(rng)),
        2 => Record::Outcome { settles: None, edits: vec![Edit::Unresolved(some(rng, 2, intent))] },
        _ => Record::Outcome { settles: rng.bool().then(|| IntentId(rng.u64(..))), edits: some(rng, 3, edit) },
    }
}

/// Records in an order that an apply could make.
pub fn run(rng: &mut Rng) -> Vec<Record> {
    let mut in_flight = Vec::new();
    let mut next = |id| {
        if rng.bool() {
            in_flight.push(IntentId(id));
            return Record::Intent(IntentId(id), intent(rng));
        }
        rng.shuffle(&mut in_flight);
        Record::Outcome { settles: in_flight.pop(), edits: some(rng, 2, edit) }
    };
    (0..16).map(&mut next).collect()
}

pub fn mutate(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    let at = rng.usize(..bytes.len());
    let span = at..bytes.len().min(at + rng.usize(1..40));
    match rng.u8(..4) {
        0 => bytes[at] = rng.u8(..),
        1 => bytes[at] = pick(rng, b"{}[]\",:\\-09e \n"),
        2 => drop(bytes.drain(span)),
        _ => drop(bytes.splice(at..at, bytes[span].to_vec())),
    }
    bytes
}
