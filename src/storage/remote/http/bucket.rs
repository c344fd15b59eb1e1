//! Where a bucket is served, and who signs its requests.

use std::sync::Arc;

use object_store::aws::{
    AmazonS3Builder, AmazonS3ConfigKey, AwsAuthorizer, AwsCredential, AwsCredentialProvider,
};
use object_store::azure::{AzureAuthorizer, AzureCredentialProvider, MicrosoftAzureBuilder};
use object_store::client::HttpRequest;
use object_store::gcp::{GcpCredential, GcpCredentialProvider, GoogleCloudStorageBuilder};
use object_store::list::PaginatedListStore;
use object_store::{HeaderMap, HeaderValue, RetryConfig, StaticCredentialProvider};

use super::aws;
use super::errors::explain;
use super::library::Connector;
use super::options::http_options;
use crate::error::{Error, Result, bail, error};
use crate::storage::endpoint::Endpoint;
use crate::storage::object::{Object, Scheme};
use crate::storage::options::variable;
use crate::storage::url_text::{PATH, encode};
use crate::storage::{Remote, Secret};

pub(crate) struct Bucket {
    /// The URL to which a key is added.
    base: String,
    /// Empty but for S3.
    pub region: String,
    /// What each request carries.
    pub headers: HeaderMap,
    signer: Option<Signer>,
    pub store: Box<dyn PaginatedListStore>,
}

enum Signer {
    Aws { keys: AwsCredentialProvider, pays: bool },
    Google(GcpCredentialProvider),
    Azure { keys: AzureCredentialProvider, account: String },
}

impl Bucket {
    pub(crate) fn new(object: &Object, region: Option<&str>) -> Result<Self> {
        let name = object.host();
        match object.scheme {
            Scheme::Google => Self::google(name, &object.remote),
            Scheme::Azure => Self::azure(name, &object.remote),
            _ => Self::s3(name, &object.remote, region),
        }
    }

    fn s3(name: &str, remote: &Remote, region: Option<&str>) -> Result<Self> {
        let settings = aws::Settings::find(remote)?;
        let has_moved = region.is_some();
        let region = region.or(settings.region.as_deref()).unwrap_or("us-east-1").to_owned();
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            bail!(Config, "`{region}` is not a region; write it like us-west-2");
        }
        let endpoint = settings.endpoint.filter(|endpoint| !(has_moved && endpoint.is_amazon()));
        let base = endpoint.unwrap_or_else(|| Endpoint::amazon(&region)).of_bucket(name);
        let is_signed = settings.keys.is_some() || remote.instance_credentials;
        if settings.requester_pays && !is_signed {
            bail!(Config, "`requester_pays` needs keys; set them, or name a `profile`");
        }
        let mut builder = match settings.keys {
            None if is_signed => AmazonS3Builder::from_env(),
            // Without any keys the library would be ready to ask the metadata service.
            keys => {
                let none =
                    || AwsCredential { key_id: "".into(), secret_key: "".into(), token: None };
                let keys = StaticCredentialProvider::new(keys.unwrap_or_else(none));
                AmazonS3Builder::new().with_credentials(Arc::new(keys))
            }
        };
        if let Some(url) = variable(&["AWS_EC2_METADATA_SERVICE_ENDPOINT"]) {
            builder = builder.with_metadata_endpoint(checked(&url)?);
        }
        let store = builder
            .with_bucket_name(name)
            .with_region(&region)
            .with_config(AmazonS3ConfigKey::S3Endpoint, checked(&base)?)
            .with_virtual_hosted_style_request(true)
            .with_skip_signature(!is_signed)
            .with_request_payer(settings.requester_pays)
            .with_client_options(http_options(remote))
            .with_http_connector(Connector)
            .with_retry(retries(remote))
            .build()
            .map_err(unusable)?;
        let signer = is_signed.then(|| Signer::Aws {
            keys: store.credentials().clone(),
            pays: settings.requester_pays,
        });
        Ok(Self { base, region, headers: HeaderMap::new(), signer, store: Box::new(store) })
    }

    fn google(name: &str, remote: &Remote) -> Result<Self> {
        let endpoint =
            checked(remote.endpoint.as_deref().unwrap_or("https://storage.googleapis.com"))?;
        let mut headers = HeaderMap::new();
        if remote.requester_pays {
            let project = variable(&["GOOGLE_CLOUD_PROJECT"]).and_then(|id| id.parse().ok());
            let project = project.ok_or_else(|| {
                error!(
                    Config,
                    "`requester_pays` needs the project to bill; set GOOGLE_CLOUD_PROJECT"
                )
            })?;
            headers.insert("x-goog-user-project", project);
        }
        let builder = GoogleCloudStorageBuilder::new();
        let mut is_signed = true;
        let builder = if let Some(path) = variable(&["GOOGLE_APPLICATION_CREDENTIALS"]) {
            builder.with_application_credentials(path)
        } else if let Some(key) = variable(&["GOOGLE_SERVICE_ACCOUNT_KEY"]) {
            builder.with_service_account_key(key)
        } else if remote.instance_credentials {
            builder
        } else {
            is_signed = false;
            let none = GcpCredential { bearer: String::new() };
            builder.with_credentials(Arc::new(StaticCredentialProvider::new(none)))
        };
        let store = builder
            .with_bucket_name(name)
            .with_base_url(endpoint)
            .with_skip_signature(!is_signed)
            .with_client_options(http_options(remote))
            .with_http_connector(Connector)
            .with_retry(retries(remote))
            .build()
            .map_err(unusable)?;
        let signer = is_signed.then(|| Signer::Google(store.credentials().clone()));
        let base = format!("{endpoint}/{name}");
        Ok(Self { base, region: String::new(), headers, signer, store: Box::new(store) })
    }

    fn azure(name: &str, remote: &Remote) -> Result<Self> {
        let account = variable(&["AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"]);
        let Some(account) = account.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric()))
        else {
            bail!(Config, "names no storage account; set AZURE_STORAGE_ACCOUNT_NAME");
        };
        let own_endpoint = format!("https://{account}.blob.core.windows.net");
        let endpoint = checked(remote.endpoint.as_deref().unwrap_or(&own_endpoint))?;
        let builder = MicrosoftAzureBuilder::new();
        let mut is_signed = true;
        let principal = ["AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET", "AZURE_TENANT_ID"];
        let builder = if let Some(key) =
            variable(&["AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"])
        {
            builder.with_access_key(key)
        } else if let Some(token) = variable(&["AZURE_STORAGE_SAS_TOKEN"]) {
            builder
                .with_sas_authorization(object_store::azure::split_sas(&token).map_err(unusable)?)
        } else if let [Some(id), Some(secret), Some(tenant)] =
            principal.map(|name| variable(&[name]))
        {
            builder.with_client_secret_authorization(id, secret, tenant)
        } else if remote.instance_credentials {
            MicrosoftAzureBuilder::from_env()
        } else {
            is_signed = false;
            builder
        };
        let store = builder
            .with_account(&account)
            .with_container_name(name)
            .with_endpoint(endpoint.into())
            .with_skip_signature(!is_signed)
            .with_client_options(http_options(remote))
            .with_http_connector(Connector)
            .with_retry(retries(remote))
            .build()
            .map_err(unusable)?;
        let mut headers = HeaderMap::new();
        // Without a version, Azure answers by the rules of 2009.
        headers.insert("x-ms-version", HeaderValue::from_static("2023-11-03"));
        let signer =
            is_signed.then(|| Signer::Azure { keys: store.credentials().clone(), account });
        let base = format!("{endpoint}/{name}");
        Ok(Self { base, region: String::new(), headers, signer, store: Box::new(store) })
    }

    pub(crate) fn url(&self, object: &Object) -> Secret {
        Secret::new(format!("{}/{}", self.base, encode(object.path(), PATH)))
    }

    pub(crate) async fn authorize(&self, request: &mut HttpRequest) -> Result<()> {
        request.headers_mut().extend(self.headers.clone());
        match &self.signer {
            None => Ok(()),
            Some(Signer::Aws { keys, pays }) => {
                let keys = keys.get_credential().await.map_err(unusable)?;
                let signer =
                    AwsAuthorizer::new(&keys, "s3", &self.region).with_request_payer(*pays);
                signer.try_authorize(request, None).map_err(unusable)
            }
            Some(Signer::Google(keys)) => {
                let keys = keys.get_credential().await.map_err(unusable)?;
                let value = format!("Bearer {}", keys.bearer).parse().map_err(unusable)?;
                request.headers_mut().insert("authorization", value);
                Ok(())
            }
            Some(Signer::Azure { keys, account }) => {
                let keys = keys.get_credential().await.map_err(unusable)?;
                AzureAuthorizer::new(&keys, account).try_authorize(request).map_err(unusable)
            }
        }
    }
}

fn retries(remote: &Remote) -> RetryConfig {
    RetryConfig { max_retries: remote.retries as usize, ..RetryConfig::default() }
}

fn unusable(cause: impl std::error::Error + 'static) -> Error {
    error!(Config, "cannot get keys: {}; check the credentials", explain(&cause))
}

/// An endpoint without its last slash.
fn checked(endpoint: &str) -> Result<&str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]".contains(c);
    let is_web = endpoint.starts_with("http://") || endpoint.starts_with("https://");
    if !(is_web && endpoint.chars().all(is_plain) && url::Url::parse(endpoint).is_ok()) {
        bail!(Config, "`{endpoint}` is not an endpoint; write it like https://host:9000");
    }
    Ok(endpoint.trim_end_matches('/'))
}
