//! How a custom tool turns its arguments into a request, in either of the two forms.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, Method, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fetch::{Call, check_headers, header_name};
use super::template::{Filler, as_text};
use crate::access::Endpoint;
use crate::config::Secret;
use crate::platform::api::{Error, Result};
use crate::web::path;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    #[serde(skip_serializing_if = "Option::is_none")]
    endpoint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_spec: Option<ApiSpec>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ApiSpec {
    base_url: String,
    #[serde(default)]
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    headers: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query_params: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body_template: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_type: Option<Auth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_key_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_provider_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_scopes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_token_location: Option<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_token_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth_token_prefix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ToolAuth")]
pub enum Auth {
    None,
    Bearer,
    ApiKey,
    Basic,
    Oauth2,
}

#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "TokenLocation")]
enum Location {
    Header,
    Query,
    Body,
}

impl Recipe {
    pub fn auth(&self) -> Auth {
        let named = self.api_spec.as_ref().and_then(|api| api.auth_type);
        named.unwrap_or(Auth::Bearer)
    }

    /// The provider and the scopes, if it is an OAuth tool.
    pub fn oauth(&self) -> Option<(&str, &[String])> {
        let api = self.api_spec.as_ref();
        let api = api.filter(|_| self.auth() == Auth::Oauth2)?;
        let scopes = api.oauth_scopes.as_deref().unwrap_or_default();
        Some((api.oauth_provider_key.as_deref()?, scopes))
    }

    /// Refuses what no arguments could make a request of.
    pub fn check(&self) -> Result<()> {
        self.method()?;
        if self.endpoint.is_some() || self.api_spec.is_some() {
            self.url()?;
        }
        let Some(api) = &self.api_spec else {
            return Ok(());
        };
        check_headers("apiSpec.headers", api.headers.iter().flat_map(Map::keys))?;
        if self.auth() == Auth::ApiKey {
            api.key_header()?;
        }
        if self.auth() == Auth::Oauth2 && self.oauth().is_none() {
            return Err(Error::bad_request(
                "apiSpec.oauthProviderKey is required with authType oauth2",
            ));
        }
        Ok(())
    }

    fn method(&self) -> Result<Method> {
        let in_spec = self.api_spec.as_ref().and_then(|api| api.method.as_deref());
        let name = in_spec.or(self.method.as_deref()).unwrap_or("GET");
        let known = METHODS.iter().find(|it| it.eq_ignore_ascii_case(name));
        known.and_then(|name| name.parse().ok()).ok_or_else(|| {
            Error::bad_request(format_args!("method must be one of {}", METHODS.join(", ")))
        })
    }

    /// The server, which no argument can change, and the template of the path and query.
    fn url(&self) -> Result<(String, String)> {
        let (field, mut server) = match (&self.api_spec, &self.endpoint) {
            (Some(api), _) => ("apiSpec.baseUrl", api.url()),
            (None, Some(endpoint)) => ("endpoint", endpoint.clone()),
            (None, None) => {
                return Err(Error::bad_request(
                    "this tool has no endpoint or apiSpec to call",
                ));
            }
        };
        server.truncate(server.find('#').unwrap_or(server.len()));
        let host = server.find("://").map_or(0, |at| at + 3);
        let length = server[host..].find(['/', '\\', '?']);
        let target = server.split_off(length.map_or(server.len(), |length| host + length));
        let fault = if server.contains(['{', '}']) {
            "must have slots only in its path and query"
        } else if host == 0 || server.parse::<Endpoint>().is_err() {
            "must be an http or https URL"
        } else if path::confine(target.split('?').next().unwrap_or_default()).is_err() {
            "must have no `.` or `..` segment in its path"
        } else {
            return Ok((server, target));
        };
        Err(Error::bad_request(format_args!("{field} {fault}")))
    }

    /// The request, as yet without a key. `schema` is that of the arguments.
    pub fn prepare(&self, arguments: &Map<String, Value>, schema: &Value) -> Result<Call> {
        let mut filler = Filler::new(arguments, schema, self.api_spec.is_some());
        let (server, target) = self.url()?;
        let mut call = Call::new(self.method()?, &(server + &filler.target(&target)?))?;
        if matches!(call.method, Method::POST | Method::PUT | Method::PATCH) {
            let api = self.api_spec.as_ref();
            call.body = match api.and_then(|api| api.body_template.as_ref()) {
                Some(template) => filler.json(template)?,
                None => Some(arguments.clone().into()),
            };
        }
        let Some(api) = &self.api_spec else {
            return Ok(call);
        };
        for (name, template) in api.query_params.iter().flatten() {
            let value = filler.text(&as_text(template))?;
            if !value.is_empty() {
                call.add_parameter(name, &value);
            }
        }
        for (name, template) in api.headers.iter().flatten() {
            let value = filler.text(&as_text(template))?;
            if !value.is_empty() {
                call.set_header(header_name("apiSpec.headers", name)?, &value)?;
            }
        }
        Ok(call)
    }

    /// Adds a tool key or an OAuth token.
    pub fn authorize(&self, call: &mut Call, secret: &Secret) -> Result<()> {
        let secret = secret.reveal();
        match (self.auth(), &self.api_spec) {
            (Auth::None, _) => Ok(()),
            (Auth::ApiKey, Some(api)) => call.set_header(api.key_header()?, secret),
            (Auth::Oauth2, Some(api)) => api.add_token(call, secret),
            (Auth::Basic, _) => {
                let credentials = format!("Basic {}", BASE64_STANDARD.encode(secret));
                call.set_header(header::AUTHORIZATION, &credentials)
            }
            _ => call.set_header(header::AUTHORIZATION, &format!("Bearer {secret}")),
        }
    }
}

impl ApiSpec {
    /// A query in the base stays a query.
    fn url(&self) -> String {
        let (base, first) = (self.base_url.split_once('?')).unwrap_or((&self.base_url, ""));
        let (path, second) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let mut url = match path {
            "" => base.to_owned(),
            _ => [base.trim_end_matches('/'), path.trim_start_matches('/')].join("/"),
        };
        let queries = [first, second].into_iter().filter(|it| !it.is_empty());
        for (query, mark) in queries.zip(["?", "&"]) {
            url.extend([mark, query]);
        }
        url
    }

    fn key_header(&self) -> Result<HeaderName> {
        let name = self.auth_key_name.as_deref().unwrap_or("x-api-key");
        header_name("apiSpec.authKeyName", name)
    }

    fn add_token(&self, call: &mut Call, token: &str) -> Result<()> {
        let name = |default| self.oauth_token_key.as_deref().unwrap_or(default);
        match self.oauth_token_location.unwrap_or(Location::Header) {
            Location::Header => {
                let prefix = self.oauth_token_prefix.as_deref().unwrap_or("Bearer");
                let name = header_name("apiSpec.oauthTokenKey", name("authorization"))?;
                call.set_header(name, format!("{} {token}", prefix.trim()).trim())?;
            }
            Location::Query => call.add_parameter(name("access_token"), token),
            Location::Body => {
                let body = call.body.as_mut().and_then(Value::as_object_mut);
                let body = body.ok_or_else(|| {
                    Error::bad_request("apiSpec.oauthTokenLocation body needs an object as body")
                })?;
                body.insert(name("access_token").to_owned(), token.into());
            }
        }
        Ok(())
    }
}
