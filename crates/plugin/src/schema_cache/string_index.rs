//! A Bloom filter over the string constants of a Go executable. It has false positives and no false negatives.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use bytes::Bytes;
use object::{Object, ObjectSection, ReadCache};

/// Go concatenates its string constants without separators, so the filter holds n-grams instead of words.
const NGRAM_LENGTH: usize = 5;
const HASH_BITS: u32 = 24;
const FILTER_BYTES: usize = 1 << (HASH_BITS - 3);
const CHUNK_BYTES: u64 = 1 << 20;

const GO_SECTIONS: [&str; 2] = [".go.buildinfo", "__go_buildinfo"];
/// The ELF and Mach-O sections that hold string constants and struct tags.
const STRING_SECTIONS: [&str; 4] = [".rodata", ".data.rel.ro", "__rodata", "__cstring"];

pub struct StringIndex(Bytes);

impl StringIndex {
    /// Returns `None` unless `path` is a readable Go executable.
    pub fn scan_executable(path: &Path) -> Option<StringIndex> {
        let reader = ReadCache::new(File::open(path).ok()?);
        let executable = object::File::parse(&reader).ok()?;
        GO_SECTIONS.iter().find_map(|name| executable.section_by_name(name))?;
        let (mut file, mut filter, mut chunk) = (File::open(path).ok()?, vec![0; FILTER_BYTES], Vec::new());
        let is_string_section = |name| STRING_SECTIONS.contains(&name);
        for section in executable.sections().filter(|section| section.name().is_ok_and(is_string_section)) {
            let (offset, length) = section.file_range()?;
            file.seek(SeekFrom::Start(offset)).ok()?;
            let mut content = (&file).take(length);
            while (&mut content).take(CHUNK_BYTES).read_to_end(&mut chunk).ok()? > 0 {
                insert_ngrams(&mut filter, &chunk);
                // The retained bytes start the n-grams that cross into the next chunk.
                chunk.drain(..chunk.len().saturating_sub(NGRAM_LENGTH - 1));
            }
        }
        Some(StringIndex(filter.into()))
    }

    #[cfg(test)]
    pub fn from_text(text: &str) -> StringIndex {
        let mut filter = vec![0; FILTER_BYTES];
        insert_ngrams(&mut filter, text.as_bytes());
        StringIndex(filter.into())
    }

    pub fn from_bytes(filter: Bytes) -> Option<StringIndex> {
        (filter.len() == FILTER_BYTES).then_some(StringIndex(filter))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Ignores ASCII case. Always true for a `text` that is shorter than [`NGRAM_LENGTH`].
    pub fn may_contain(&self, text: &[u8]) -> bool {
        let mut is_present = true;
        for_each_ngram_hash(text, |hash| is_present &= self.0[hash / 8] & (1 << (hash % 8)) != 0);
        is_present
    }
}

fn insert_ngrams(filter: &mut [u8], text: &[u8]) {
    for_each_ngram_hash(text, |hash| filter[hash / 8] |= 1 << (hash % 8));
}

/// Visits only the n-grams that consist of ASCII letters, digits and underscores.
fn for_each_ngram_hash(text: &[u8], mut visit: impl FnMut(usize)) {
    let (mut window, mut run_length) = (0u64, 0);
    for &byte in text {
        if !matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_') {
            run_length = 0;
            continue;
        }
        window = window << 8 | u64::from(byte.to_ascii_uppercase());
        run_length += 1;
        if run_length >= NGRAM_LENGTH {
            let ngram = window & ((1 << (8 * NGRAM_LENGTH)) - 1);
            visit((ngram.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS)) as usize);
        }
    }
}
