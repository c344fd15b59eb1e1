//! Whole files that are put into a bucket, and read back.

use std::sync::Arc;

use bytes::Bytes;

use super::document::download;
use super::http::errors::ANSWERED;
use super::http::{Method, RetriedRequest, Session};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::object::Object;

const AT_ONCE: usize = 64;

#[derive(Default)]
pub(crate) struct Uploads(Session);

impl Uploads {
    /// Without `replace`, a file that is there stays.
    pub(crate) fn put(&mut self, object: Arc<Object>, bytes: Vec<u8>, replace: bool) -> Result<()> {
        let upload = (object, Method::Put { body: Bytes::from(bytes), replace });
        let sent =
            self.0.run("uploading", 1, vec![upload], |network, (object, method), _| async move {
                let client = network.client(&object.remote)?;
                RetriedRequest::new(&client, &object).send(&method).await.map(drop)
            });
        // S3 answers 409 while another such request is under way.
        let exists = |error: &Error| {
            [409, 412]
                .iter()
                .any(|status| error.to_string().contains(&format!("{ANSWERED} {status} ")))
        };
        match sent {
            Err(error) if !replace && exists(&error) => Ok(()),
            Err(error) if error.kind() == ErrorKind::Read => {
                Err(Error::new(ErrorKind::Write, error.to_string()))
            }
            sent => sent.map(drop),
        }
    }

    /// Each file, or `None` if it does not exist.
    pub(crate) fn get(&mut self, objects: Vec<Arc<Object>>) -> Result<Vec<Option<Vec<u8>>>> {
        self.0.run("reading", AT_ONCE, objects, |network, object, done| async move {
            let method = Method::Whole { headers: Vec::new(), json: None };
            match download(network, (object, method), done).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                document => document?.into_bytes().map(Some),
            }
        })
    }
}
