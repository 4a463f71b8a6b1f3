//! JSON over HTTP, with a key that never reaches an error message.

use std::collections::BTreeMap;

use async_trait::async_trait;
use http::header::{ACCEPT, AUTHORIZATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::RequestBuilder;
use reqwest::redirect::Policy;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::fields::find;
use super::template::{Arguments, Placeholder, Template, plain};
use super::{Context, MAX_REPLY_BYTES, Service, root_cause, secret, too_large};
use crate::retriever::RetrieveError;

const MAX_QUOTED_CHARS: usize = 300;

/// Where a key comes from and, if not in the service's usual way, how it is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyConfig {
    /// The environment variable that holds it.
    pub(super) env: String,
    /// Sends it bare, in this header.
    pub(super) header: Option<String>,
    /// Sends it as this user's password, by basic authentication.
    pub(super) user: Option<String>,
}

/// How a key is sent.
pub(super) enum Scheme {
    Authorization(&'static str),
    Header(HeaderName),
    Basic { user: String },
}

pub(super) const BEARER: Scheme = Scheme::Authorization("Bearer");

pub(super) struct Client {
    http: reqwest::Client,
    url: Url,
    /// The URL without its credentials and query.
    name: String,
    headers: HeaderMap,
    trace_headers: fn() -> HeaderMap,
    basic_user: Option<String>,
    key: Option<String>,
}

impl Client {
    pub(super) fn new(
        url: Url,
        key: Option<&KeyConfig>,
        usual: Scheme,
        context: &Context,
    ) -> Result<Self, String> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err("`url` must start with http:// or https://".into());
        }
        // A redirect would carry a key in a custom header to whichever host it names.
        let http = reqwest::Client::builder()
            .redirect(Policy::none())
            .user_agent(concat!("paidup/", env!("CARGO_PKG_VERSION")));
        let mut client = Self {
            http: http.build().map_err(|error| root_cause(&error))?,
            name: url.origin().ascii_serialization() + url.path(),
            url,
            headers: HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]),
            trace_headers: context.trace_headers,
            basic_user: None,
            key: None,
        };
        let Some(config) = key else { return Ok(client) };
        let key = secret(context.environment, &config.env)?;
        let scheme = match (&config.header, config.user.clone()) {
            (Some(_), Some(_)) => return Err("a key takes `header` or `user`, not both".into()),
            (Some(header), None) => Scheme::Header(header_name(header)?),
            (None, Some(user)) => Scheme::Basic { user },
            (None, None) => usual,
        };
        match scheme {
            Scheme::Authorization(word) => client.set(AUTHORIZATION, &format!("{word} {key}"))?,
            Scheme::Header(name) => client.set(name, &key)?,
            Scheme::Basic { user } => client.basic_user = Some(user),
        }
        client.key = Some(key);
        Ok(client)
    }

    pub(super) fn with_headers(mut self, all: &BTreeMap<String, String>) -> Result<Self, String> {
        for (name, value) in all {
            self.set(header_name(name)?, value)?;
        }
        Ok(self)
    }

    fn set(&mut self, name: HeaderName, value: &str) -> Result<(), String> {
        let mut value = HeaderValue::from_str(value)
            .map_err(|_| format!("the value for the {name} header has a control character"))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    pub(super) async fn post(&self, body: &Value) -> Result<Value, RetrieveError> {
        self.send(self.http.post(self.url.clone()).json(body)).await
    }

    async fn send(&self, mut request: RequestBuilder) -> Result<Value, RetrieveError> {
        let name = &self.name;
        let unreachable = |error: reqwest::Error| {
            let cause = root_cause(&error.without_url());
            RetrieveError::Transient(format!("cannot reach {name}: {cause}"))
        };
        if let Some(user) = &self.basic_user {
            request = request.basic_auth(user, self.key.as_ref());
        }
        let request = request
            .headers(self.headers.clone())
            .headers((self.trace_headers)());
        let mut response = request.send().await.map_err(unreachable)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(too_large(name));
            }
            body.extend_from_slice(&chunk);
        }
        if !response.status().is_success() {
            return Err(self.refusal(response.status(), &body));
        }
        let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        serde_json::from_slice(json).map_err(|error| {
            RetrieveError::Permanent(format!("the reply of {name} is not JSON: {error}"))
        })
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> RetrieveError {
        // Services quote the key that they refuse, whole or in part.
        let detail = if matches!(status.as_u16(), 401 | 403) {
            "check its key".to_owned()
        } else if status.is_redirection() {
            "redirects are not followed".to_owned()
        } else {
            let mut body = String::from_utf8_lossy(body).replace(char::is_control, " ");
            let in_url = [self.url.password(), self.url.query(), self.key.as_deref()];
            for secret in in_url.into_iter().flatten().filter(|it| !it.is_empty()) {
                body = body.replace(secret, "…");
            }
            body.chars().take(MAX_QUOTED_CHARS).collect()
        };
        let message = format!("{} answered {status}: {detail}", self.name);
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            RetrieveError::Transient(message)
        } else {
            RetrieveError::Permanent(message)
        }
    }
}

fn header_name(name: &str) -> Result<HeaderName, String> {
    name.parse()
        .map_err(|_| format!("`{name}` is not a header name"))
}

/// A search that is one templated request. With no body it is a GET.
pub(super) struct HttpSearch {
    client: Client,
    params: Vec<(String, Template)>,
    body: Option<Template>,
    results: String,
}

impl HttpSearch {
    pub(super) fn new(client: Client, body: Option<&Value>, results: &str) -> Result<Self, String> {
        Ok(Self {
            client,
            params: Vec::new(),
            body: body.map(Template::new).transpose()?,
            results: results.to_owned(),
        })
    }

    pub(super) fn with_params(mut self, all: &BTreeMap<String, Value>) -> Result<Self, String> {
        for (name, value) in all {
            self.params.push((name.clone(), Template::new(value)?));
        }
        Ok(self)
    }
}

#[async_trait]
impl Service for HttpSearch {
    async fn search(&self, arguments: &Arguments<'_>) -> Result<Vec<Value>, RetrieveError> {
        let Client { http, name, .. } = &self.client;
        let mut url = self.client.url.clone();
        for (param, value) in &self.params {
            let value = plain(value.fill(arguments));
            url.query_pairs_mut().append_pair(param, &value);
        }
        let request = match &self.body {
            Some(body) => http.request(Method::POST, url).json(&body.fill(arguments)),
            None => http.request(Method::GET, url),
        };
        let reply = self.client.send(request).await?;
        let results = find(&reply, &self.results).and_then(Value::as_array);
        results.cloned().ok_or_else(|| {
            let path = &self.results;
            RetrieveError::Permanent(format!("the reply of {name} has no list at `{path}`"))
        })
    }

    fn uses(&self, placeholder: Placeholder) -> bool {
        let params = self.params.iter().map(|(_, value)| value);
        params.chain(&self.body).any(|each| each.uses(placeholder))
    }
}
