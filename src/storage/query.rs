//! What a URL's query says: which file it is, or only who may read it.

use std::collections::HashSet;
use std::sync::Arc;

use super::Address;
use super::object::Object;
use crate::error::{Result, bail};

/// The parameters of Azure's, CloudFront's and the older signatures of S3 and Google, and the usual
/// names of tokens.
const SIGNING: &str = "sv ss srt sr sp st se sip spr si ses sdd skoid sktid skt ske sks skv saoid \
                       suoid scid sig signature expires policy key-pair-id awsaccesskeyid \
                       googleaccessid token access_token api_key apikey";
const SIGNING_PREFIXES: [&str; 2] = ["x-amz-", "x-goog-"];

fn name(pair: &str) -> String {
    pair.split('=').next().unwrap_or_default().to_lowercase()
}

impl Object {
    /// The parameters that are not known to be part of a signature, sorted.
    fn naming_parameters(&self) -> Vec<&str> {
        let signs = |name: String| {
            SIGNING.split(' ').any(|known| known == name)
                || SIGNING_PREFIXES.iter().any(|start| name.starts_with(start))
        };
        let mut pairs: Vec<&str> = self.parameters().filter(|pair| !signs(name(pair))).collect();
        pairs.sort_unstable();
        pairs
    }

    /// Whether its signature is good for no other file.
    #[cfg(feature = "remote")]
    pub(super) fn is_presigned(&self) -> bool {
        self.parameters().any(|pair| name(pair).ends_with("signature") || pair == "sr=b")
    }
}

/// The remote files of a dataset, each of which is known by its URL without the query.
#[derive(Default)]
pub(crate) struct DistinctUrls(HashSet<Arc<Object>>);

impl DistinctUrls {
    /// Fails if an earlier file differs from this one only in a part of the query that may choose
    /// the file, as `download?id=1` does from `download?id=2`.
    pub(crate) fn add(&mut self, file: &Address) -> Result<()> {
        let Address::Remote(object) = file else { return Ok(()) };
        let earlier = self.0.replace(object.clone()).filter(|it| it.query != object.query);
        if earlier.is_some_and(|it| it.naming_parameters() != object.naming_parameters()) {
            bail!(
                Config,
                "{object}: is given with two queries, which may mean two files, but a query is no \
                 part of a file's name; give one file one URL, and download different files, or \
                 give each a path of its own that a `sign` hook turns into its URL"
            );
        }
        Ok(())
    }
}
