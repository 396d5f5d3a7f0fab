//! AXL's router protocol, and an external router that speaks it.

use std::borrow::Cow;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode, header};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::access::{Endpoint, Outbound};
use crate::bridge::call::Call;
use crate::identity::PeerId;
use crate::web::{self, Problem, body, headers, jsonrpc, path};

const LISTING_TIMEOUT: Duration = Duration::from_secs(2);

/// The body of `POST /route`.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Routing<'a> {
    #[serde(borrow)]
    pub service: Cow<'a, str>,
    #[serde(borrow)]
    #[schemars(with = "serde_json::Value")]
    pub request: &'a RawValue,
    /// Sent to a router, but never believed of a caller.
    #[serde(skip_deserializing)]
    from_peer_id: Option<PeerId>,
}

/// The reply to `POST /route`.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Routed<'a> {
    #[serde(borrow)]
    #[schemars(with = "Option<serde_json::Value>")]
    pub response: Option<&'a RawValue>,
    pub error: Option<String>,
}

pub struct ExternalRouter {
    endpoint: Endpoint,
    outbound: Outbound,
}

impl ExternalRouter {
    pub fn new(endpoint: Endpoint, outbound: Outbound) -> Self {
        Self { endpoint, outbound }
    }

    pub async fn serve(
        &self,
        service: &str,
        from: PeerId,
        call: Call,
    ) -> Result<Response, Problem> {
        match *call.request.method() {
            Method::POST => {}
            Method::DELETE => return Ok(StatusCode::ACCEPTED.into_response()),
            _ => {
                return Err(Problem::wrong_method(
                    "a service behind a router takes only POST",
                ));
            }
        }
        let routing = jsonrpc::to_bytes(&Routing {
            service: service.into(),
            request: body::parse_json(call.request.body())?,
            from_peer_id: Some(from),
        });
        let (status, content) = self.ask(Method::POST, "/route", routing).await?;
        // AXL's router takes a server's 202 for a failure, so its verdict says nothing here.
        if call.is_notification() && status != StatusCode::NOT_FOUND {
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        match jsonrpc::from_object(&content) {
            Some(Routed {
                error: Some(error), ..
            }) if !error.is_empty() => {
                let status = match status.as_u16() {
                    200 | 404 => StatusCode::NOT_FOUND,
                    503 | 504 => status,
                    _ => StatusCode::BAD_GATEWAY,
                };
                Err(Problem::new(status, format_args!("router error: {error}")))
            }
            Some(Routed { response, .. }) if status.is_success() => Ok(match response {
                Some(json) => body::json(content.slice_ref(json.get().as_bytes())),
                None => StatusCode::ACCEPTED.into_response(),
            }),
            _ => Err(Problem::bad_gateway(format_args!(
                "the router answered {status}: {}",
                jsonrpc::complaint(&content)
            ))),
        }
    }

    /// The names that the router lists, or none if it does not answer.
    pub async fn services(&self) -> Vec<String> {
        let listing = self.ask(Method::GET, "/services", Bytes::new());
        let Ok(Ok((StatusCode::OK, content))) =
            tokio::time::timeout(LISTING_TIMEOUT, listing).await
        else {
            return Vec::new();
        };
        let listing: jsonrpc::Object = jsonrpc::from_object(&content).unwrap_or_default();
        listing.into_keys().collect()
    }

    async fn ask(
        &self,
        method: Method,
        route: &str,
        content: Bytes,
    ) -> Result<(StatusCode, Bytes), Problem> {
        let target = path::to_uri([self.endpoint.base_path(), route].concat())?;
        let fields = HeaderMap::from_iter([(header::CONTENT_TYPE, headers::JSON)]);
        let request = web::request(method, target, fields, content);
        let response = self
            .outbound
            .send(&self.endpoint, request)
            .await
            .map_err(|error| {
                Problem::bad_gateway(format_args!("the router did not answer: {error}"))
            })?;
        let status = response.status();
        Ok((
            status,
            body::read_reply(response.into_body(), body::MAX_HELD_REPLY).await?,
        ))
    }
}
