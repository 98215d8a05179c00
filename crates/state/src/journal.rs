//! The journal's format: lines of JSON, each behind its checksum. `docs/recovery.md` describes it.

use std::collections::BTreeMap;

use serde::Deserialize;
use terrane_value::Str;
use terrane_value::json::Writer;

use crate::decode::{self, Decoder, RawCheck, RawIntent, RawResource, RawTyped, damaged};
use crate::{DecodeError, DeposedKey, Edit, Intent, IntentId, State, encode};

pub const VERSION: u64 = 1;

/// Eight hexadecimal digits and a space.
const CHECKSUM_WIDTH: usize = 9;

/// Binds a journal to the state that its run started from.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Header {
    pub backend: String,
    pub workspace: String,
    pub lineage: String,
    pub serial: u64,
}

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "half of all records are intents, so boxing them saves little")]
pub enum Record {
    Intent(IntentId, Intent),
    Outcome {
        settles: Option<IntentId>,
        edits: Vec<Edit>,
    },
    /// Written before a snapshot is sent, so that recovery can tell it from a state that someone else stored.
    Snapshot(Fingerprint),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Fingerprint {
    serial: u64,
    length: usize,
    crc32: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Journal {
    pub header: Header,
    pub records: Vec<Record>,
    /// Whole lines that were skipped. A last line that was cut short is not counted: it was never acknowledged.
    pub damaged: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JournalError {
    #[error("it has format version {0}, and this version of terrane reads only version {VERSION}")]
    Version(u64),
    #[error("its first line is damaged")]
    Header,
}

impl Fingerprint {
    pub fn of(serial: u64, encoded: &[u8]) -> Fingerprint {
        Fingerprint { serial, length: encoded.len(), crc32: crc32fast::hash(encoded) }
    }
}

impl Header {
    pub fn write(&self, out: &mut Vec<u8>) {
        line(out, |w| {
            w.key("journal").number(VERSION);
            w.key("backend").string(&self.backend);
            w.key("workspace").string(&self.workspace);
            w.key("lineage").string(&self.lineage);
            w.key("serial").number(self.serial);
        });
    }
}

impl Record {
    pub fn write(&self, out: &mut Vec<u8>) {
        line(out, |w| match self {
            Record::Intent(id, intent) => {
                w.key("id").number(id.0);
                encode::intent(w.key("intent"), intent);
            }
            Record::Outcome { settles, edits } => {
                if let Some(id) = settles {
                    w.key("id").number(id.0);
                }
                w.key("edits").array(edits, |w, edit| w.object(|w| write_edit(w, edit)));
            }
            Record::Snapshot(fingerprint) => w.key("snapshot").object(|w| {
                w.key("serial").number(fingerprint.serial);
                w.key("length").number(fingerprint.length);
                w.key("crc32").number(fingerprint.crc32);
            }),
        });
    }
}

fn line(out: &mut Vec<u8>, members: impl FnOnce(&mut Writer)) {
    let start = out.len();
    out.resize(start + CHECKSUM_WIDTH, b' ');
    Writer::compact(out).object(members);
    let (prefix, json) = out[start..].split_at_mut(CHECKSUM_WIDTH);
    prefix.copy_from_slice(checksum(json).as_bytes());
    out.push(b'\n');
}

fn checksum(json: &[u8]) -> String {
    format!("{:08x} ", crc32fast::hash(json))
}

fn write_edit(w: &mut Writer, edit: &Edit) {
    match edit {
        Edit::Object { addr, deposed, provider, object: Some(object) } => {
            let objects = [(&addr.key, deposed.as_ref(), &**object)];
            encode::resource(w.key("put"), &addr.module.to_string(), &addr.whole(), provider, &objects);
        }
        Edit::Object { addr, deposed, provider, object: None } => w.key("remove").object(|w| {
            w.key("address").string(&addr.to_string());
            w.key("provider").string(&provider.to_string());
            if let Some(deposed) = deposed {
                w.key("deposed").string(deposed);
            }
        }),
        Edit::Output { name, output } => w.key("output").object(|w| {
            w.key("name").string(name);
            if let Some(output) = output {
                encode::output(w.key("set"), output);
            }
        }),
        Edit::Checks(checks) => encode::checks(w.key("checks"), checks),
        Edit::Unresolved(intents) => w.key("unresolved").array(intents, encode::intent),
    }
}

#[derive(Deserialize)]
struct RawVersion {
    journal: u64,
}

#[derive(Deserialize)]
struct RawRecord<'a> {
    id: Option<IntentId>,
    intent: Option<RawIntent>,
    #[serde(borrow)]
    edits: Option<Vec<RawEdit<'a>>>,
    snapshot: Option<Fingerprint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum RawEdit<'a> {
    #[serde(borrow)]
    Put(RawResource<'a>),
    Remove {
        address: String,
        provider: &'a serde_json::value::RawValue,
        deposed: Option<DeposedKey>,
    },
    Output {
        name: Str,
        set: Option<RawTyped<'a>>,
    },
    Checks(Option<Vec<RawCheck>>),
    Unresolved(Vec<RawIntent>),
}

impl Journal {
    /// `None` if not even the header was written in full.
    pub fn decode(bytes: &[u8]) -> Result<Option<Journal>, JournalError> {
        let whole = bytes.split_inclusive(|byte| *byte == b'\n').filter_map(|line| line.strip_suffix(b"\n"));
        let mut lines = whole.map(|line| {
            let (prefix, json) = line.split_at_checked(CHECKSUM_WIDTH)?;
            (prefix == checksum(json).as_bytes()).then_some(json)
        });
        let Some(first) = lines.next() else { return Ok(None) };
        let first = first.ok_or(JournalError::Header)?;
        match serde_json::from_slice(first) {
            Ok(RawVersion { journal: VERSION }) => {}
            Ok(RawVersion { journal }) => return Err(JournalError::Version(journal)),
            Err(_) => return Err(JournalError::Header),
        }
        let header = serde_json::from_slice(first).map_err(|_| JournalError::Header)?;
        let mut journal = Journal { header, records: Vec::new(), damaged: 0 };
        let mut decoder = Decoder::default();
        // A power cut can leave a hole before later lines. Those still say what exists, so they are kept.
        for line in lines {
            match line.and_then(|json| read_record(json, &mut decoder).ok()) {
                Some(record) => journal.records.push(record),
                None => journal.damaged += 1,
            }
        }
        Ok(Some(journal))
    }

    /// Whether `stored` is the state that the run started from or one of its own snapshots.
    pub fn continues(&self, stored: &State) -> bool {
        let same_lineage = stored.lineage == self.header.lineage;
        if stored.serial == self.header.serial {
            return same_lineage || stored.lineage.is_empty();
        }
        // Encoding it again makes no difference to our own snapshot, unless the store has changed its layout.
        same_lineage && self.records.contains(&Record::Snapshot(Fingerprint::of(stored.serial, &stored.encode())))
    }
}

fn read_record<'a>(json: &'a [u8], decoder: &mut Decoder<'a>) -> Result<Record, DecodeError> {
    match serde_json::from_slice(json)? {
        RawRecord { id: Some(id), intent: Some(intent), .. } => Ok(Record::Intent(id, decode::intent(intent)?)),
        RawRecord { id, edits: Some(edits), .. } => {
            let edits = edits.into_iter().map(|edit| read_edit(edit, decoder)).collect::<Result<_, _>>()?;
            Ok(Record::Outcome { settles: id, edits })
        }
        RawRecord { snapshot: Some(fingerprint), .. } => Ok(Record::Snapshot(fingerprint)),
        _ => damaged("a record is of no known kind"),
    }
}

fn read_edit<'a>(raw: RawEdit<'a>, decoder: &mut Decoder<'a>) -> Result<Edit, DecodeError> {
    Ok(match raw {
        RawEdit::Put(resource) => {
            let mut resources = BTreeMap::new();
            decoder.resource(resource, &mut resources)?;
            let edit = State::default().edits_to(&State { resources, ..State::default() }).pop();
            return edit.map_or_else(|| damaged("an edit holds no object"), Ok);
        }
        RawEdit::Remove { address, provider, deposed } => Edit::Object {
            addr: address.parse().or_else(|_| damaged("an address is malformed"))?,
            deposed,
            provider: decoder.provider(provider)?.0.clone(),
            object: None,
        },
        RawEdit::Output { name, set } => Edit::Output { name, output: set.map(RawTyped::output).transpose()? },
        RawEdit::Checks(checks) => Edit::Checks(decode::checks(checks.unwrap_or_default())),
        RawEdit::Unresolved(intents) => Edit::Unresolved(decode::intents(intents)?),
    })
}
