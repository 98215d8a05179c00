//! Retries an operation after transient errors, with exponential backoff.

use std::fmt::Display;
use std::time::Duration;

/// The message is logged, so it must contain no credentials.
pub trait Retryable: Display {
    /// Whether another attempt may succeed.
    fn is_transient(&self) -> bool;

    /// The delay that the server requested, which replaces the backoff delay.
    fn get_retry_after(&self) -> Option<Duration> {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    pub max_retries: u32,
    pub initial_delay: Duration,
    pub delay_multiplier: u32,
    pub max_delay: Duration,
}

impl RetryPolicy {
    /// Calls `attempt` at most `max_retries + 1` times, and returns its last result.
    pub fn run<T, E: Retryable>(self, mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
        let mut delay = self.initial_delay;
        for _ in 0..self.max_retries {
            match attempt() {
                Err(error) if error.is_transient() => {
                    tracing::warn!("retrying a request: {error}");
                    std::thread::sleep(error.get_retry_after().unwrap_or(delay).min(self.max_delay));
                }
                result => return result,
            }
            delay = delay.saturating_mul(self.delay_multiplier);
        }
        attempt()
    }
}
