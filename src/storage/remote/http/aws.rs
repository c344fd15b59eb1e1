//! Keys and settings for S3, from where the AWS tools keep them.

use std::collections::HashMap;
use std::path::PathBuf;

use object_store::aws::AwsCredential;

use crate::error::{Result, bail};
use crate::storage::Remote;
use crate::storage::endpoint::{Endpoint, flag};
use crate::storage::options::variable;

pub(super) struct Settings {
    pub keys: Option<AwsCredential>,
    pub region: Option<String>,
    pub endpoint: Option<Endpoint>,
    pub requester_pays: bool,
}

impl Settings {
    /// The options win over the environment, and that over a profile that it names itself.
    pub(crate) fn find(remote: &Remote) -> Result<Self> {
        let mut keys = match remote.profile {
            Some(_) => None,
            None => keys_from(|name| variable(&[&name.to_uppercase()]))?,
        };
        let is_unsigned = remote.profile.is_none() && flag("AWS_NO_SIGN_REQUEST") == Some(true);
        let mut profile = HashMap::new();
        if let Some(name) = remote.profile.clone().or_else(|| variable(&["AWS_PROFILE"])) {
            profile = read_section("profile ", &name)?;
            if let Some(services) = profile.remove("services") {
                profile.extend(read_section("services ", &services)?);
            }
            if keys.is_none() {
                keys = keys_from(|name| profile.get(name).cloned())?;
            }
            if keys.is_none() && !is_unsigned && !remote.instance_credentials {
                bail!(
                    Config,
                    "the AWS profile `{name}` is missing or holds no keys; name another, export \
                     its keys with `aws configure export-credentials --format env`, or unset it"
                );
            }
        }
        let keys = keys.filter(|_| !is_unsigned);
        // The variable is set for a whole session, whose public buckets need no keys.
        let pays = variable(&["AWS_REQUEST_PAYER"])
            .is_some_and(|it| it.trim().eq_ignore_ascii_case("requester"))
            && (keys.is_some() || remote.instance_credentials);
        let endpoint = profile.remove("s3.endpoint_url").or(profile.remove("endpoint_url"));
        Ok(Self {
            keys,
            region: (remote.region.clone())
                .or_else(|| variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]))
                .or(profile.remove("region")),
            endpoint: Endpoint::find(remote, endpoint)?,
            requester_pays: remote.requester_pays || pays,
        })
    }
}

fn keys_from(find: impl Fn(&str) -> Option<String>) -> Result<Option<AwsCredential>> {
    let keys = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"].map(find);
    if !keys.iter().flatten().all(|key| key.chars().all(|c| c.is_ascii_graphic())) {
        bail!(Config, "an AWS key holds a space or an unprintable character; copy it again");
    }
    match keys {
        [Some(key_id), Some(secret_key), token] => {
            Ok(Some(AwsCredential { key_id, secret_key, token }))
        }
        [None, None, _] => Ok(None),
        _ => bail!(Config, "give both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither"),
    }
}

/// The settings in a section of the AWS files. One that is nested under `s3` is called `s3.name`.
fn read_section(kind: &str, name: &str) -> Result<HashMap<String, String>> {
    let mut settings = HashMap::new();
    for (moved_to, file) in
        [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")]
    {
        let path = variable(&[moved_to]).map(PathBuf::from);
        let path = path.or_else(|| Some(std::env::home_dir()?.join(file)));
        let Some(path) = path.filter(|path| path.is_file()) else { continue };
        let mut is_inside = false;
        let mut parent = None;
        for line in crate::parse::text::read(&path)?.lines() {
            let is_indented = line.starts_with(char::is_whitespace);
            let line = line.trim();
            if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                is_inside = section.strip_prefix(kind).unwrap_or(section).trim() == name;
                parent = None;
            } else if let Some((key, value)) = line.split_once('=').filter(|_| is_inside) {
                let (key, value) = (key.trim().to_lowercase(), value.trim());
                match parent.as_ref().filter(|_| is_indented) {
                    Some(parent) => settings.insert(format!("{parent}.{key}"), value.into()),
                    None => {
                        parent = value.is_empty().then(|| key.clone());
                        settings.insert(key, value.into())
                    }
                };
            }
        }
    }
    Ok(settings)
}
