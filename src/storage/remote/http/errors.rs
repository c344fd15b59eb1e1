//! Failures of servers and libraries, in words that hold no secret.

use std::error::Error as Cause;

use crate::error::{Error, ErrorKind, error};
use crate::storage::object::{Object, Scheme};
use crate::storage::redact;

/// What comes before a status in a message.
pub(crate) const ANSWERED: &str = "the server answered";

/// A library's error with its root cause. A server's body is left out, as it may echo keys.
pub(crate) fn explain(error: &(dyn Cause + 'static)) -> String {
    let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    let text = root.to_string();
    let words = text.split(['<', '{']).next().unwrap_or_default();
    redact(words.trim_end_matches([' ', ':', '\n'])) + &code(&text)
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

/// The error for a status that another try will not mend. `cause` says what the server answered.
pub(crate) fn refusal(object: &Object, status: u16, cause: &str) -> Error {
    match (status, object.scheme) {
        (404 | 410, _) => error!(NotFound, "{object}: no such file: {cause}; check the URL"),
        (401 | 403, Scheme::Web) => {
            error!(Read, "{object}: {cause}; check the URL, or sign it with the `sign` hook")
        }
        (401 | 403, _) => error!(
            Read,
            "{object}: {cause}; check the URL and the keys. Requests are unsigned unless the \
             environment holds keys, or `profile` or `instance_credentials` is set; some buckets \
             also need `requester_pays`"
        ),
        _ => error!(Read, "{object}: {cause}; check the URL and the remote options"),
    }
}
