//! How a server is reached, in both spellings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use http::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::config::{Program, Source};
use crate::platform::Platform;
use crate::platform::api::{Actor, Error, Owner, Result};
use crate::platform::peers::{self, Target};
use crate::platform::tools::{check_headers, header_name, header_value, mask};
use crate::web::json;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "McpTransport")]
pub enum Transport {
    Stdio,
    Sse,
    Http,
    StreamableHttp,
}

#[derive(Clone, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub connection_type: Transport,
    pub connection_config: Settings,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "McpConnectionConfig")]
pub struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
}

/// The REST reference has these at the top of a body, and the SDK in `connectionConfig`.
const SETTINGS: [&str; 6] = ["url", "headers", "command", "args", "env", "cwd"];

/// An address as replies show it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BothSpellings {
    transport_type: Transport,
    url: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    #[serde(flatten)]
    address: Address,
}

impl From<Address> for BothSpellings {
    fn from(address: Address) -> Self {
        let settings = address.connection_config.clone();
        Self {
            transport_type: address.connection_type,
            url: settings.url,
            command: settings.command,
            args: settings.args,
            address,
        }
    }
}

pub enum Route {
    /// With the headers for each request.
    Direct(Source, HeaderMap),
    Mesh(Target),
}

impl Address {
    /// Reads a request's body. Where it gives both spellings, as a reply does, the one that
    /// differs from `old` counts.
    pub fn written(body: &Map<String, Value>, old: Option<&Self>) -> Result<Self> {
        let shown = json!(old.map(mask::masked).transpose()?);
        let given = |name: &str| body.get(name).filter(|value| !value.is_null());
        let mut settings = match given("connectionConfig") {
            Some(Value::Object(settings)) => settings.clone(),
            Some(_) => return Err(Error::bad_request("connectionConfig must be an object")),
            None => (shown["connectionConfig"].as_object().cloned()).unwrap_or_default(),
        };
        for name in SETTINGS {
            if let Some(value) = given(name).filter(|it| **it != shown["connectionConfig"][name]) {
                settings.insert(name.to_owned(), value.clone());
            }
        }
        let mut settings = Value::Object(settings);
        if let Some(old) = old {
            let whole = json!(old.connection_config);
            mask::restore("connectionConfig", &mut settings, &whole)?;
        }
        let mut transport = old.map(|old| old.connection_type);
        for name in ["connectionType", "transportType"] {
            if let Some(value) = given(name).filter(|it| **it != shown["connectionType"]) {
                transport = Some(Transport::deserialize(value).map_err(|_| {
                    Error::bad_request(format_args!(
                        "{name} must be stdio, sse, http or streamable-http"
                    ))
                })?);
            }
        }
        let missing = || Error::bad_request("transportType or connectionType is required");
        let transport = transport.ok_or_else(missing)?;
        let mut settings: Settings = json::convert(settings)?;
        if transport == Transport::Stdio {
            (settings.url, settings.headers) = (None, None);
        } else {
            settings = Settings {
                url: settings.url,
                headers: settings.headers,
                ..Settings::default()
            };
        }
        Ok(Self {
            connection_type: transport,
            connection_config: settings,
        })
    }

    /// Refuses an address that `actor` may not give to a server of `owner`'s.
    pub fn permit(&self, platform: &Platform, actor: &Actor, owner: &Owner) -> Result<()> {
        if self.connection_type == Transport::Stdio && !actor.is_operator() {
            return Err(Error::forbidden(
                "a stdio server is a program on this machine: only the operator can set one up",
            ));
        }
        match self.route()? {
            Route::Mesh(target) => peers::permit(platform, owner, &target),
            Route::Direct(..) => Ok(()),
        }
    }

    /// Whether its tools give a shell, so that no agent may have them unasked.
    pub fn gives_shell(&self) -> bool {
        matches!(self.route(), Ok(Route::Mesh(it)) if it.service() == Some(peers::TERMINALS))
    }

    pub fn route(&self) -> Result<Route> {
        let settings = self.connection_config.clone();
        let required = |field| Error::bad_request(format_args!("{field} is required"));
        if self.connection_type == Transport::Stdio {
            let program = Program {
                command: settings.command.ok_or_else(|| required("command"))?,
                args: settings.args.unwrap_or_default(),
                env: settings.env.unwrap_or_default(),
                cwd: settings.cwd,
            };
            program.check().map_err(Error::bad_request)?;
            return Ok(Route::Direct(Source::Command(program), HeaderMap::new()));
        }
        let url = settings.url.ok_or_else(|| required("url"))?;
        let invalid =
            || Error::bad_request("url must be an http or https URL, or sapwood://PEER/SERVICE");
        if let Ok(target) = url.parse::<Target>() {
            target.service().ok_or_else(invalid)?;
            return Ok(Route::Mesh(target));
        }
        check_headers("headers", settings.headers.iter().flat_map(BTreeMap::keys))?;
        let mut fields = HeaderMap::new();
        for (name, value) in settings.headers.iter().flatten() {
            let name = header_name("headers", name)?;
            let value = header_value(&name, value)?;
            fields.insert(name, value);
        }
        let endpoint = url.parse().map_err(|_| invalid())?;
        Ok(Route::Direct(Source::Url(endpoint), fields))
    }
}
