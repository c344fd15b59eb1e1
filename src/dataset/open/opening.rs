//! What the steps of opening a dataset share.

use std::sync::Arc;

use super::headers::Headers;
use crate::dataset::config::Config;
use crate::dataset::index::Manifest;
use crate::storage::{DistinctUrls, Remote};

pub(super) struct Opening<'a> {
    pub config: &'a Config,
    pub remote: Arc<Remote>,
    pub urls: DistinctUrls,
    pub headers: Headers,
    pub manifest: Option<Manifest>,
    pub warnings: Vec<String>,
}

impl Opening<'_> {
    pub(super) fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }
}
