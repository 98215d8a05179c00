//! The lines at the foot of a terminal that show how far a plan or an apply has got.

use std::collections::BTreeMap;
use std::time::Instant;

use terrane_addr::{AbsInstance, Mode};
use terrane_plan::{Action, Event, Plan, Subject};
use terrane_state::{DeposedKey, State};

use crate::progress::{action_words, duration};
use crate::style::fit;
use crate::{Paint, Style};

const RUNNING_SHOWN: usize = 10;
const FAILED_SHOWN: usize = 3;

pub struct Live {
    is_apply: bool,
    start: Instant,
    total: usize,
    done: usize,
    running: BTreeMap<(AbsInstance, Option<DeposedKey>), (Instant, &'static str)>,
    failed: Vec<String>,
}

impl Live {
    fn new(is_apply: bool, total: usize, start: Instant) -> Live {
        Live { is_apply, start, total, done: 0, running: BTreeMap::new(), failed: Vec::new() }
    }

    /// Counts the objects that are refreshed.
    pub fn of_planning(refreshed: Option<&State>, now: Instant) -> Live {
        let resources = refreshed.into_iter().flat_map(|state| &state.resources);
        let managed = resources.filter(|(addr, _)| addr.resource.mode == Mode::Managed);
        Live::new(
            false,
            managed.flat_map(|(_, resource)| resource.instances.values()).map(|i| i.objects().count()).sum(),
            now,
        )
    }

    /// Counts creates, updates, destroys and reads.
    pub fn of_applying(plan: &Plan, now: Instant) -> Live {
        let (totals, reads) =
            (plan.totals(), plan.changes.iter().filter(|change| change.action == Action::Read).count());
        Live::new(true, totals.add + totals.change + totals.destroy + reads, now)
    }

    /// Takes in an event, and says whether it is also worth a line that stays.
    pub fn absorb(&mut self, event: Event<'_>, now: Instant) -> bool {
        let key = |subject: Subject| (subject.addr.clone(), subject.deposed.cloned());
        match event {
            Event::RefreshStarted { subject, .. } => self.running.extend([(key(subject), (now, "Refreshing"))]),
            Event::Started { subject, action, .. } => {
                self.running.extend([(key(subject), (now, action_words(action).0))])
            }
            Event::RefreshFinished { subject, .. } => {
                self.running.remove(&key(subject));
                self.done += 1;
            }
            Event::Finished { subject, failed, .. } => {
                self.running.remove(&key(subject));
                self.failed.extend(failed.then(|| subject.addr.to_string()));
                self.done += usize::from(self.is_apply && !failed);
                return self.is_apply;
            }
            Event::StillRunning { .. } => {}
            _ => return true,
        }
        false
    }

    fn head(&self, now: Instant, is_brief: bool) -> String {
        let (phase, counted) = if self.is_apply { ("Applying", "done") } else { ("Planning", "refreshed") };
        let (time, done, total) = (duration(now - self.start), self.done.min(self.total), self.total);
        let mut head = match total {
            0 => format!("{phase} for {time}"),
            _ if is_brief => format!("{time}: {done}/{total}"),
            _ => format!("{phase} for {time}: {done} of {total} {counted}"),
        };
        for (count, word) in [(self.running.len(), "running"), (self.failed.len(), "failed")] {
            head.extend((count > 0).then(|| format!(", {count} {word}")));
        }
        head
    }

    /// At most `height` lines, none of which wraps.
    pub fn lines(&self, now: Instant, style: Style, height: usize) -> Vec<String> {
        let width = style.width.saturating_sub(1);
        let head = [false, true].map(|is_brief| self.head(now, is_brief));
        let head = head.iter().find(|head| head.len() <= width).unwrap_or(&head[1]);
        let row = |word: &str, time: &str, addr: &str| {
            let start = format!("  {word:10} {time:>6}  ");
            fit(&format!("{start}{}", fit(addr, width.saturating_sub(start.len()).max(8))), width)
        };
        let failed =
            self.failed.iter().take(FAILED_SHOWN).map(|addr| style.paint(Paint::Red, &row("Failed", "", addr)));
        let mut running: Vec<_> = self.running.iter().collect();
        running.sort_by_key(|(_, (since, _))| *since);
        let running = running
            .into_iter()
            .take(RUNNING_SHOWN)
            .map(|((addr, _), (since, word))| row(word, &duration(now - *since), &addr.to_string()));
        [style.paint(Paint::BoldCyan, &fit(head, width))]
            .into_iter()
            .chain(failed)
            .chain(running)
            .take(height)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use terrane_value::Value;

    use super::*;

    #[test]
    fn shows_what_runs_and_what_failed_within_a_narrow_window() {
        let (start, before, action) = (Instant::now(), &Value::dynamic(), Action::Create);
        let addrs =
            ["a.done", "a.broken", "module.a_very_long_name.a.slow[\"日本\"]"].map(|text| text.parse().unwrap());
        let [done, broken, slow] = addrs.each_ref().map(|addr| Subject { addr, deposed: None });
        let mut live = Live::new(true, 5, start);
        for subject in [done, broken, slow] {
            assert!(!live.absorb(Event::Started { subject, action, before }, start));
        }
        for (subject, failed) in [(done, false), (broken, true)] {
            assert!(
                live.absorb(Event::Finished { subject, action, after: before, elapsed: Duration::ZERO, failed }, start)
            );
        }
        let lines =
            |width, height| live.lines(start + Duration::from_secs(65), Style { width, ..Style::default() }, height);
        let expected = [
            "Applying for 1m5s: 1 of 5 done, 1 running, 1 failed",
            "  Failed             a.broken",
            "  Creating     1m5s  module.a_very_long_name.a.slow[\"日本\"]",
        ];
        assert_eq!(lines(80, 24), expected);
        assert_eq!(lines(40, 24)[2], "  Creating     1m5s  module.a…w[\"日本\"]");
        assert_eq!(lines(40, 24)[0], "1m5s: 1/5, 1 running, 1 failed");
        assert_eq!(lines(80, 2), expected[..2]);
    }
}
