//! Failures of servers and libraries, in words that hold no secret.

use std::error::Error as Cause;
use std::fmt;
use std::time::Duration;

use crate::error::{Error, ErrorKind};

/// What comes before a status in a message.
pub(crate) const ANSWERED: &str = "the server answered";

/// Why one try brought no answer that can be used.
#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// There was no connection, and no server has answered yet.
    Unreached(String),
    /// The server hung up, stalled, or sent something else than was asked.
    Broken(String),
    /// Another try would end the same way.
    Lasting(String),
    Status {
        status: u16,
        cause: String,
        /// What `Retry-After` asks for.
        wait: Option<Duration>,
        /// Where S3 says that the bucket is.
        region: Option<String>,
    },
}

impl Failure {
    pub(super) fn invalid() -> Self {
        Self::Lasting("the request leads to a URL that is not valid".into())
    }

    /// The status, if it is one that waiting does not mend.
    pub(super) fn refusal(&self) -> Option<u16> {
        match *self {
            Self::Status { status: 408 | 429 | 500 | 502..=599, .. } => None,
            Self::Status { status, .. } => Some(status),
            _ => None,
        }
    }

    /// The one that a library's error comes from.
    pub(super) fn behind(error: &(dyn Cause + 'static)) -> Option<Self> {
        causes(error).find_map(|cause| cause.downcast_ref()).cloned()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unreached(cause)
        | Self::Broken(cause)
        | Self::Lasting(cause)
        | Self::Status { cause, .. }) = self;
        f.write_str(cause)
    }
}

impl Cause for Failure {}

fn causes<'a>(error: &'a (dyn Cause + 'static)) -> impl Iterator<Item = &'a (dyn Cause + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// A library's error by its root cause. What it quotes is left out, as that may be a key, or the
/// body of a server that repeats one.
pub(crate) fn explain(error: &(dyn Cause + 'static)) -> String {
    let text = causes(error).last().unwrap_or(error).to_string();
    let words = match text.split_once("status code: ") {
        Some((_, rest)) => format!("{ANSWERED} {}", rest.split(':').next().unwrap_or_default()),
        None => text.split(['<', '{', '"']).next().unwrap_or_default().into(),
    };
    words.trim_end_matches([' ', ':', '\n']).to_owned() + &code(&text)
}

/// The code in an object store's error body, such as ` (AccessDenied)`, or nothing.
pub(crate) fn code(body: &str) -> String {
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    code.filter(|(code, _)| code.len() < 64 && code.chars().all(|c| c.is_ascii_alphabetic()))
        .map_or(String::new(), |(code, _)| format!(" ({code})"))
}

/// Whether the server said that a file is missing or forbidden, rather than failed to answer.
pub(crate) fn is_refusal(error: &Error) -> bool {
    let message = error.to_string();
    let says = |status: &u16| message.contains(&format!("{ANSWERED} {status} "));
    error.kind() == ErrorKind::NotFound || [400, 401, 403].iter().any(says)
}
