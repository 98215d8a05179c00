//! Journals and their replay. Each line is given its checksum here, because a fuzzer cannot guess one.
#![no_main]

use terrane_state::JournaledState;
use terrane_state::journal::Journal;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Journal::decode(bytes);
    let summed = |line: &[u8]| [format!("{:08x} ", crc32fast::hash(line)).as_bytes(), line, b"\n"].concat();
    let lines: Vec<u8> = bytes.split(|byte| *byte == b'\n').flat_map(summed).collect();
    if let Ok(Some(journal)) = Journal::decode(&lines) {
        let mut replayed = JournaledState::default();
        journal.records.into_iter().for_each(|record| replayed.apply(record));
        terrane_fuzz::check_rewrite(&replayed.into_state());
    }
});
