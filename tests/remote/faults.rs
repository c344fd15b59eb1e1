//! Exact pixels after a retry, or an error that names the URL and the status.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use quadrat::{Error, ErrorKind, Remote};

use crate::data::{Data, TOKEN, digest, image, is_for_blocks, loader};
use crate::mock::{Fault, Mock};

/// A file that our own reader decodes, and one that GDAL does. Its driver takes a short read for
/// empty pixels.
fn both_readers() -> (Data, [&'static str; 2]) {
    let data = Data::new();
    data.translate("-of ENVI -srcwin 0 0 1024 1024", "raw.bil");
    (data, ["scene.tif", "raw.bil"])
}

#[test]
fn passing_faults_leave_the_pixels_exact() {
    use Fault::*;
    let (data, names) = both_readers();
    for name in names {
        let expected = data.local(name);
        for fault in [Status(503), Status(429), HangUp, HalfBody, Stall, StallInBody, WholeFile] {
            let mut count = 0;
            let mock = Mock::faulty(data.folder(), move |request| {
                count += usize::from(request.path == name);
                (request.path == name && [1, 4, 9].contains(&count)).then_some(fault)
            });
            let config = image(mock.url(name), Remote::new().timeout(0.5));
            assert_eq!(digest(&config).unwrap(), expected, "{name} {fault:?}");
            assert!(mock.take_log().len() > 9);
        }
    }
}

#[test]
fn lasting_faults_are_errors_that_name_the_url_and_no_signature() {
    let (data, names) = both_readers();
    for name in names {
        for (fault, expected) in [
            (Fault::Status(503), "503 Service Unavailable"),
            (Fault::Status(429), "429 Too Many Requests"),
            (Fault::Status(403), "403 Forbidden"),
            (Fault::Status(404), "404 Not Found"),
            (Fault::HangUp, "failed on try 2"),
            (Fault::Stall, "timed out"),
            (Fault::WholeFile, "200 OK without the range"),
            (Fault::OtherEtag, "has changed"),
        ] {
            let mock =
                Mock::faulty(data.folder(), move |request| is_for_blocks(request).then_some(fault));
            let timeout = if matches!(fault, Fault::Stall) { 0.5 } else { 30.0 };
            let remote = Remote::new().retries(1).timeout(timeout);
            let config = image(mock.url(&format!("{name}?sig={TOKEN}")), remote);
            let message = digest(&config).unwrap_err().to_string();
            assert!(message.contains(&mock.url(name)) && message.contains(expected), "{message}");
            assert!(!message.contains(TOKEN), "{message}");
        }
    }
}

#[test]
fn a_signature_that_expires_is_renewed() {
    let (data, names) = both_readers();
    for name in names {
        let mut served = 0;
        let mock = Mock::faulty(data.folder(), move |request| {
            served += usize::from(request.path == name);
            let issue = request.query.strip_prefix("issue=");
            let is_valid = issue.is_some_and(|issue| issue != "0" || served < 6);
            (!is_valid).then_some(Fault::Status(403))
        });
        let issued = AtomicUsize::new(0);
        let sign = move |url: &str| Ok(format!("{url}?issue={}", issued.fetch_add(1, SeqCst)));
        let config = image(mock.url(name), Remote::new().sign(sign));

        assert_eq!(digest(&config).unwrap(), data.local(name));
    }
}

#[test]
fn a_hook_that_fails_is_named() {
    let data = Data::new();
    let mock = Mock::files(data.folder());
    for (remote, expected) in [
        (Remote::new().sign(|_| Err(Error::new(ErrorKind::Read, "no token"))), "no token"),
        (Remote::new().sign(|_| Ok(TOKEN.into())), "it must return a URL"),
    ] {
        let message = digest(&image(mock.url("scene.tif"), remote)).unwrap_err().to_string();
        assert!(
            message.ends_with(&format!("scene.tif: the signing hook failed: {expected}")),
            "{message}"
        );
    }
}

#[test]
fn dropping_an_iterator_ends_its_stalled_requests() {
    let (data, names) = both_readers();
    for name in names {
        let stalls = Arc::new(AtomicBool::new(false));
        let mock = Mock::faulty(data.folder(), {
            let stalls = stalls.clone();
            move |_| stalls.load(SeqCst).then_some(Fault::Stall)
        });
        let loader = loader(&image(mock.url(name), Remote::new().timeout(86_400.0)), 24).unwrap();
        stalls.store(true, SeqCst);
        mock.take_log();
        let mut batches = loader.iter().unwrap();
        mock.await_request(|_| true);
        let interrupted = quadrat::watch(|_| false, || batches.next()).unwrap();
        assert_eq!(interrupted.unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
