//! A document that is still to be read, and the request that a STAC link asks for.

use serde_json::{Map, Value};

use crate::storage::{Address, DocumentRequest, Secret};

pub(super) struct Link {
    pub address: Address,
    pub headers: Vec<(String, Secret)>,
    /// What to post.
    pub body: Option<Map<String, Value>>,
    pub depth: usize,
    /// Pages in a row before it that brought no new item.
    pub idle_pages: usize,
}

impl Link {
    pub(super) fn to(address: Address, depth: usize) -> Self {
        Self { address, headers: Vec::new(), body: None, depth, idle_pages: 0 }
    }

    /// The request that `link` describes, whose `href` leads to `address`.
    pub(super) fn described(link: &Value, address: Address, depth: usize) -> Self {
        let mut headers = Vec::new();
        for (name, values) in link["headers"].as_object().into_iter().flatten() {
            let values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice);
            let values = values.iter().filter(|value| !value.is_null());
            headers.extend(values.map(|value| (name.to_lowercase(), Secret::new(as_text(value)))));
        }
        let body = link["body"].as_object().cloned().unwrap_or_default();
        let described =
            Self { headers, body: is_post(link).then(Map::new), ..Self::to(address, depth) };
        described.with_fields(body)
    }

    /// Adds the fields that it lacks: to its body, or else to its query.
    pub(super) fn with_fields(mut self, fields: Map<String, Value>) -> Self {
        match &mut self.body {
            Some(body) => *body = fields.into_iter().chain(std::mem::take(body)).collect(),
            None if fields.is_empty() => {}
            None => {
                let pairs = fields.iter().filter(|(_, value)| !value.is_null());
                let pairs = pairs.map(|(name, value)| (name.as_str(), as_text(value)));
                self.address = self.address.with_parameters(pairs);
            }
        }
        self
    }

    /// The page after this one, by its `next` link. `search` is what was asked at first.
    pub(super) fn next(
        &self,
        link: &Value,
        address: Address,
        search: impl FnOnce() -> Map<String, Value>,
    ) -> Self {
        let mut next = Self::described(link, address, self.depth);
        let merges = link["merge"] == true;
        if merges && next.address.origin() == self.address.origin() {
            let is_new = |name: &String| !next.headers.iter().any(|(own, _)| own == name);
            let kept: Vec<_> = self.headers.iter().filter(|it| is_new(&it.0)).cloned().collect();
            next.headers.extend(kept);
        }
        match (&self.body, &next.body) {
            // A link that pages by its headers or its query repeats the search.
            (Some(body), Some(_)) if merges || !link["body"].is_object() => {
                next.with_fields(body.clone())
            }
            (Some(body), None) if merges => next.with_fields(body.clone()),
            (None, Some(_)) if merges => next.with_fields(search()),
            (None, None) if merges => {
                Self { address: next.address.with_parameters_of(&self.address), ..next }
            }
            _ => next,
        }
    }

    pub(super) fn request(&self) -> DocumentRequest {
        let json = self.body.clone().map(|body| Value::from(body).to_string());
        DocumentRequest { address: self.address.clone(), headers: self.headers.clone(), json }
    }
}

pub(super) fn links<'a>(document: &'a Value, relation: &'a str) -> impl Iterator<Item = &'a Value> {
    document["links"].as_array().into_iter().flatten().filter(move |link| link["rel"] == relation)
}

pub(super) fn as_href(link: &Value) -> &str {
    link["href"].as_str().unwrap_or_default()
}

pub(super) fn is_post(link: &Value) -> bool {
    link["method"].as_str().is_some_and(|method| method.eq_ignore_ascii_case("POST"))
}

/// A value as a query spells it.
pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(as_text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
