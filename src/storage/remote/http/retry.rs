//! When to try again, and when to give up.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use jiff::Timestamp;

use super::errors::Failure;
use crate::error::{Result, bail};
use crate::storage::Remote;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// A server that has never answered is more likely misspelt than busy.
const FIRST_CONNECT_RETRIES: u32 = 2;

/// The failures of one request so far.
pub(super) struct Retries {
    failures: u32,
    most: u32,
}

impl Retries {
    pub(super) fn new(remote: &Remote) -> Self {
        Self { failures: 0, most: remote.retries }
    }

    /// Waits before another try, or gives up. It must not be given a refusal.
    pub(super) async fn pause(&mut self, failure: &Failure) -> Result<()> {
        let at_least = match failure {
            Failure::Lasting(cause) => bail!(Read, "{cause}; check the URL and the server"),
            Failure::Unreached(cause) if self.failures >= FIRST_CONNECT_RETRIES => {
                bail!(Read, "cannot connect: {cause}; check the URL and the network")
            }
            Failure::Status { wait, .. } => wait.unwrap_or_default(),
            _ => Duration::ZERO,
        };
        if self.failures >= self.most {
            bail!(
                Read,
                "failed on try {}: {failure}; check the server, or raise `retries` or `timeout`",
                u64::from(self.failures) + 1,
            );
        }
        let full = FIRST_PAUSE.saturating_mul(1 << self.failures.min(16)).min(LONGEST_PAUSE);
        // Requests that failed together should not return together.
        let share = 0.5 + random_below(512) as f64 / 1024.0;
        self.failures += 1;
        tokio::time::sleep(full.mul_f64(share) + at_least).await;
        Ok(())
    }

    /// Forgives earlier failures.
    pub(super) fn reset(&mut self) {
        self.failures = 0;
    }
}

pub(super) fn random_below(count: usize) -> usize {
    RandomState::new().hash_one(0) as usize % count
}

/// A date as headers spell it.
pub(crate) fn date(text: &str) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}

/// `Retry-After` holds seconds, or a date by the clock that says `now`.
pub(super) fn retry_after(text: &str, now: Option<&str>) -> Option<Duration> {
    let seconds = text.parse().ok().or_else(|| {
        let now = now.and_then(date).unwrap_or_else(Timestamp::now);
        Some(date(text)?.duration_since(now).as_secs_f64())
    })?;
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(LONGEST_RETRY_AFTER))
}
