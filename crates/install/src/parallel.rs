//! Runs downloads side by side, and brings their progress to the calling thread and the terminal.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::error::{Error, Result};

const MAX_THREADS: usize = 8;

#[derive(Clone)]
pub struct Progress {
    lines: mpsc::Sender<String>,
    bars: MultiProgress,
}

impl Progress {
    pub fn say(&self, line: String) {
        // The receiver outlives every worker.
        let _ = self.lines.send(line);
    }

    /// Drawn only if standard error is a terminal, and cleared when dropped.
    pub fn bar(&self, name: &str, bytes: Option<u64>) -> ProgressBar {
        let template = if bytes.is_some() { "  {msg} {bar:24} {bytes}/{total_bytes}" } else { "  {msg} {bytes}" };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = self.bars.add(ProgressBar::new(bytes.unwrap_or(0)));
        bar.with_style(style).with_message(name.to_owned()).with_finish(ProgressFinish::AndClear)
    }
}

/// The results are in the order of `items`.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    say: &mut dyn FnMut(&str),
    work: impl Fn(&T, &Progress) -> R + Sync,
) -> Vec<R> {
    let (lines, said) = mpsc::channel();
    let bars = MultiProgress::new();
    let progress = Progress { lines, bars: bars.clone() };
    let next = AtomicUsize::new(0);
    let drain = |progress: Progress| -> Vec<(usize, R)> {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indexes.map_while(|index| Some((index, work(items.get(index)?, &progress)))).collect()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let copies = std::iter::repeat_n(progress, items.len().min(MAX_THREADS));
        let workers: Vec<_> = copies.map(|progress| scope.spawn(|| drain(progress))).collect();
        said.iter().for_each(|line| bars.suspend(|| say(&line)));
        let finished = workers.into_iter().map(|worker| worker.join());
        finished.flat_map(|results| results.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Answers by key, each worked out once however many threads ask.
pub struct Memo<T>(Mutex<BTreeMap<String, Answer<T>>>);

type Answer<T> = Arc<OnceLock<Result<T, Arc<Error>>>>;

impl<T: Clone> Memo<T> {
    pub fn new() -> Memo<T> {
        Memo(Mutex::default())
    }

    pub fn get(&self, key: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.into()).or_default().clone();
        cell.get_or_init(|| work().map_err(Arc::new)).clone().map_err(Error::Shared)
    }
}
