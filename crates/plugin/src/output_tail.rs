//! The last output of a provider, retained for crash reports.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::sync::{Mutex, PoisonError};

/// A Go program that crashes prints the stacks of all its goroutines after the cause.
const MAX_BUFFER_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: u64 = 64 << 20;
const MAX_EXCERPT_LINES: usize = 30;
const MAX_EXCERPT_LINE_BYTES: usize = 2000;

#[derive(Default)]
pub struct OutputTail(Mutex<VecDeque<u8>>);

impl OutputTail {
    pub fn push(&self, bytes: &[u8]) {
        tracing::debug!(target: "provider", "{}", String::from_utf8_lossy(bytes).trim_end());
        let mut buffer = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        buffer.extend(bytes);
        // Whole lines are dropped, because part of a secret would not be redacted.
        while buffer.len() > MAX_BUFFER_BYTES {
            let end = buffer.iter().position(|byte| *byte == b'\n').map_or(buffer.len(), |newline| newline + 1);
            buffer.drain(..end);
        }
    }

    /// Reads to the end, because a provider blocks once a pipe is full. Logs whole lines, so that a secret is never
    /// split between two log events.
    pub fn drain(&self, pipe: impl Read) {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while let Ok(1..) = pipe.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
            self.push(&line);
            line.clear();
        }
    }

    /// Returns the start of a crash report, or else the last lines. Debug logs are omitted: they may contain
    /// requests and credentials.
    pub fn excerpt(&self) -> String {
        let mut buffer = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let text = String::from_utf8_lossy(buffer.make_contiguous());
        let lines: Vec<&str> = text.trim().lines().filter(|line| !is_debug_log(line)).collect();
        let crash = lines.iter().rposition(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
        let selected =
            lines.iter().skip(crash.unwrap_or(lines.len().saturating_sub(MAX_EXCERPT_LINES))).take(MAX_EXCERPT_LINES);
        // A truncated line could end in part of a secret, which would not be redacted.
        let printable =
            selected.map(|line| if line.len() > MAX_EXCERPT_LINE_BYTES { "(a very long line)" } else { line });
        printable.map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
    }
}

fn is_debug_log(line: &str) -> bool {
    [r#""@level":"trace""#, r#""@level":"debug""#, "[TRACE]", "[DEBUG]"].iter().any(|level| line.contains(level))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_lines_are_not_retained() {
        let (tail, noise) = (OutputTail::default(), format!("[DEBUG]{}\n", "x".repeat(MAX_BUFFER_BYTES - 20)));
        tail.drain(format!("the password is hunter2\n{noise}end").as_bytes());
        assert_eq!(tail.excerpt(), "  end");
    }

    #[test]
    fn the_cause_of_a_crash_is_shown_rather_than_its_last_stack() {
        let tail = OutputTail::default();
        tail.push("noise\n".repeat(100_000).as_bytes());
        tail.push(b"panic: nil map\n[DEBUG] token\n");
        tail.push("frame\n".repeat(500).as_bytes());
        let excerpt = tail.excerpt();
        assert!(excerpt.starts_with("  panic: nil map\n  frame\n"), "{excerpt}");
        assert_eq!(excerpt.lines().count(), MAX_EXCERPT_LINES);
    }
}
