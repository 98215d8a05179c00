//! The dependency lock file, read and written as Terraform and OpenTofu do.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use terrane_addr::{OPENTOFU_REGISTRY, ProviderSource, TERRAFORM_REGISTRY};
use terrane_config::Version;
use terrane_diagnostics::{Diagnostic, Diagnostics, Source};
use terrane_syntax::{Block, Expr, Item, quote};

use super::package::{Hashes, is_known_scheme};
use crate::error::Error;
use crate::files;

pub const LOCK_FILE: &str = ".terraform.lock.hcl";
const HEADER: &str = "# This file is maintained automatically by \"terrane init\".\n\
                      # Commit it, so that every run uses the same providers.\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockChange {
    Unchanged,
    Created,
    Updated,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub source: ProviderSource,
    pub version: Version,
    /// Only a note for the reader.
    pub constraints: String,
    pub hashes: Hashes,
}

impl Entry {
    /// Without hashes of kinds that a later tool may have added.
    pub fn usable_hashes(&self) -> Hashes {
        self.hashes.iter().filter(|hash| is_known_scheme(hash)).cloned().collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lock {
    /// The comments that open the file. They are kept, so that changing tools changes nothing.
    header: String,
    /// By full address, since a file may have a provider under both public registries.
    entries: BTreeMap<String, Entry>,
}

impl Lock {
    pub fn read() -> Result<Lock, Diagnostics> {
        let text = files::read_if_present(Path::new(LOCK_FILE)).map_err(|error| {
            Error::from(error).explain("Failed to read dependency lock file", "It cannot be opened")
        })?;
        text.map_or_else(|| Ok(Lock::default()), |text| Lock::parse(&text))
    }

    fn parse(text: &str) -> Result<Lock, Diagnostics> {
        let text = text.trim_start_matches('\u{feff}');
        let (body, mut diagnostics) = terrane_syntax::parse_file(Source::add(LOCK_FILE, text));
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        let comments = text.lines().take_while(|line| line.starts_with('#'));
        let mut lock = Lock { header: comments.flat_map(|line| [line, "\n"]).collect(), ..Lock::default() };
        for item in &body.items {
            diagnostics.take(lock.decode(item));
        }
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(lock) }
    }

    fn decode(&mut self, item: &Item) -> Result<(), Diagnostic> {
        match item {
            Item::Block(block) if block.kind == "provider" => {
                let entry = decode_entry(block)?;
                let detail = format!("{} has two entries. Remove one.", entry.source);
                let earlier = self.entries.insert(entry.source.to_string(), entry);
                earlier.map_or(Ok(()), |_| {
                    Err(Diagnostic::error("Duplicate provider lock").at(block.header).detail(detail))
                })
            }
            // Reserved for later use by the peers, which pass over it.
            Item::Block(block) if block.kind == "module" => Ok(()),
            _ => Err(unsupported(item)),
        }
    }

    pub fn get(&self, source: &ProviderSource) -> Option<&Entry> {
        let under = |host: &str| self.entries.get(&source.with_host(host).to_string());
        let public = [TERRAFORM_REGISTRY, OPENTOFU_REGISTRY].into_iter().filter(|_| source.is_public());
        under(&source.host).or_else(|| public.into_iter().find_map(under))
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn insert(&mut self, entry: Entry) {
        self.entries.insert(entry.source.to_string(), entry);
    }

    pub fn retain(&mut self, keep: impl Fn(&ProviderSource) -> bool) {
        self.entries.retain(|_, entry| keep(&entry.source));
    }

    pub fn has_same_providers(&self, other: &Lock) -> bool {
        self.entries.keys().eq(other.entries.keys())
    }

    /// A change to constraints alone does not count, as it does not for the peers.
    pub fn has_same_selections(&self, other: &Lock) -> bool {
        let same = |(a, b): (&Entry, &Entry)| a.version == b.version && a.hashes == b.hashes;
        self.has_same_providers(other) && self.entries().zip(other.entries()).all(same)
    }

    pub fn save_if_changed(&self, before: &Lock) -> Result<LockChange, Diagnostic> {
        if self.has_same_selections(before) {
            return Ok(LockChange::Unchanged);
        }
        files::replace_preserving_metadata(Path::new(LOCK_FILE), &self.render(), 0o644).map_err(|error| {
            Error::from(error).explain("Failed to update dependency lock file", format!("{LOCK_FILE} was not written"))
        })?;
        Ok(if before.entries.is_empty() { LockChange::Created } else { LockChange::Updated })
    }

    fn render(&self) -> String {
        let mut text = if self.header.is_empty() { HEADER.to_owned() } else { self.header.clone() };
        let mut entries: Vec<&Entry> = self.entries().collect();
        entries.sort_by_key(|entry| (&entry.source.host, &entry.source.namespace, &entry.source.name));
        for Entry { source, version, constraints, hashes } in entries {
            let selection = match constraints.as_str() {
                "" => format!("  version = \"{version}\""),
                _ => format!("  version     = \"{version}\"\n  constraints = {}", quote(constraints)),
            };
            let _ = writeln!(text, "\nprovider \"{source}\" {{\n{selection}");
            if !hashes.is_empty() {
                text.push_str("  hashes = [\n");
                text.extend(hashes.iter().map(|hash| format!("    {},\n", quote(hash))));
                text.push_str("  ]\n");
            }
            text.push_str("}\n");
        }
        text
    }
}

fn unsupported(item: &Item) -> Diagnostic {
    let summary = if matches!(item, Item::Block(_)) { "Unsupported block type" } else { "Unsupported argument" };
    Diagnostic::error(summary).at(item.name_span()).detail(format!("A lock file has no \"{}\" here.", item.name()))
}

fn decode_entry(block: &Block) -> Result<Entry, Diagnostic> {
    let source = match &block.labels[..] {
        [label] if label.text.split('/').count() == 3 => ProviderSource::parse(&label.text).ok(),
        _ => None,
    };
    let source = source.ok_or_else(|| {
        let detail = "An entry has one label, of the form \"host/namespace/name\".";
        Diagnostic::error("Invalid provider source address").at(block.header).detail(detail)
    })?;
    let (mut version, mut constraints, mut hashes) = (None, String::new(), Hashes::new());
    for item in &block.body.items {
        let Item::Attribute(attribute) = item else { return Err(unsupported(item)) };
        let expr = &attribute.expr;
        let invalid = |summary, detail| Diagnostic::error(summary).at(expr.span).detail(detail);
        match attribute.name.as_str() {
            "version" => {
                let parsed = expr.as_quoted().and_then(|text| text.parse().ok());
                version = Some(parsed.ok_or_else(|| invalid("Invalid provider version number", "Write \"1.2.3\"."))?);
            }
            "constraints" => {
                let text = expr.as_quoted();
                constraints =
                    text.ok_or_else(|| invalid("Invalid provider version constraints", "Write a string."))?.into();
            }
            "hashes" => {
                let list = expr.as_list().ok_or_else(|| invalid("Invalid provider hash set", "Write a list."))?;
                hashes = list.iter().map(decode_hash).collect::<Result<_, _>>()?;
            }
            _ => return Err(unsupported(item)),
        }
    }
    let version = version.ok_or_else(|| {
        Diagnostic::error("Missing required argument").at(block.body.span).detail("An entry needs a \"version\".")
    })?;
    Ok(Entry { source, version, constraints, hashes })
}

fn decode_hash(expr: &Expr) -> Result<String, Diagnostic> {
    let hash = expr.as_quoted().filter(|hash| hash.find(':').is_some_and(|colon| colon > 0));
    hash.map(String::from).ok_or_else(|| {
        Diagnostic::error("Invalid provider hash string")
            .at(expr.span)
            .detail("A hash starts with a kind, like \"h1:\".")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"# Kept as it is.

provider "example.com/acme/widget" {
  version = "1.0.0-beta1"
}

provider "registry.opentofu.org/hashicorp/null" {
  version     = "3.3.0"
  constraints = "~> 3.1"
  hashes = [
    "h1:a=",
    "h9:later",
    "zh:00",
  ]
}
"#;

    #[test]
    fn a_file_is_written_as_it_was_read_however_it_was_saved() {
        let saved_on_windows = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
        assert_eq!(Lock::parse(&saved_on_windows).unwrap().render(), TEXT);
    }

    #[test]
    fn an_entry_keeps_its_host() {
        let lock = Lock::parse(TEXT).unwrap();
        let entry = lock.get(&ProviderSource::implied("null")).unwrap();
        assert_eq!(entry.source.host, OPENTOFU_REGISTRY);
        assert_eq!(entry.usable_hashes().len(), 2);
    }

    #[test]
    fn every_damaged_entry_is_reported() {
        let text = TEXT.replace("1.0.0-beta1", "../x").replace("zh:00", "00");
        let summaries: Vec<_> = Lock::parse(&text).unwrap_err().iter().map(|error| error.summary.clone()).collect();
        assert_eq!(summaries, ["Invalid provider version number", "Invalid provider hash string"]);
    }
}
