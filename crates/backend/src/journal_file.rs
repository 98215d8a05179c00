//! The journal file: appended to immediately, synced in the background, and locked until its run ends.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use terrane_encryption::{Cipher, LineSealer};
use terrane_state::journal::{Header, Record};
use terrane_sys::files::{self, ignore_not_found};

/// The minimum time between two syncs, so that a burst of records shares one.
const SYNC_INTERVAL: Duration = Duration::from_millis(25);

pub struct JournalFile {
    file: Arc<File>,
    /// The byte length of the complete lines in the file.
    length: u64,
    /// Lines that are not written to the file yet.
    unwritten: Vec<u8>,
    sealer: LineSealer,
    sync: SyncSender<()>,
    sync_failure: Arc<OnceLock<String>>,
}

impl JournalFile {
    /// Fails if there is one already.
    pub fn create(path: &Path, header: &Header, cipher: &Cipher) -> io::Result<JournalFile> {
        let (sealer, unwritten) = cipher.seal_lines().map_err(io::Error::other)?;
        std::fs::create_dir_all(files::get_parent_directory(path))?;
        let file = Arc::new(files::build_open_options(files::PRIVATE_MODE).write(true).create_new(true).open(path)?);
        // On a file system without such locks, the lock on the state still keeps runs apart.
        let _ = file.lock();
        let (sync, requests) = mpsc::sync_channel(1);
        let mut journal = JournalFile { file, length: 0, unwritten, sealer, sync, sync_failure: Arc::default() };
        journal.buffer_line(|line| header.write(line))?;

        let (file, failure) = (Arc::downgrade(&journal.file), journal.sync_failure.clone());
        let path = path.to_owned();
        std::thread::Builder::new().name("journal".into()).spawn(move || {
            let synced = files::sync_parent_directory(&path).and_then(|()| {
                while requests.recv().is_ok() {
                    file.upgrade().map_or(Ok(()), |file| file.sync_data())?;
                    std::thread::sleep(SYNC_INTERVAL);
                }
                Ok(())
            });
            if let Err(error) = synced {
                failure.get_or_init(|| error.to_string());
            }
        })?;
        Ok(journal)
    }

    /// Once this returns `Ok`, killing the process cannot lose the record. After a failure, an outcome is tried again
    /// with the next record; an intent is dropped, since its operation will not start.
    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        let previous_length = self.unwritten.len();
        let sync_failure = self.sync_failure.get().map(|message| io::Error::other(message.clone()));
        let is_intent = matches!(record, Record::Intent(..));
        if is_intent && let Some(error) = sync_failure {
            return Err(error);
        }
        self.buffer_line(|line| record.write(line))?;
        if let Err(error) = files::write_all_at(&self.file, &self.unwritten, self.length) {
            if is_intent {
                self.unwritten.truncate(previous_length);
            }
            return Err(error);
        }
        self.length += self.unwritten.len() as u64;
        self.unwritten.clear();
        let _ = self.sync.try_send(());
        Ok(())
    }

    fn buffer_line(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let mut line = Vec::new();
        write(&mut line);
        self.sealer.write(&line, &mut self.unwritten).map_err(io::Error::other)
    }

    /// For syncing without blocking appends.
    pub fn file(&self) -> Arc<File> {
        self.file.clone()
    }
}

impl Drop for JournalFile {
    fn drop(&mut self) {
        // The syncing thread may keep the file open a little longer.
        let _ = self.file.unlock();
    }
}

/// Reads the journal at `path`. Returns `None` if there is none or its run is still active.
pub fn read_abandoned(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(mut file) = ignore_not_found(File::open(path))? else { return Ok(None) };
    if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}
