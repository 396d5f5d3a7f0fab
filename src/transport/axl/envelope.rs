//! AXL's envelopes, and the requests and responses that they stand for.

use std::borrow::Cow;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, Method, Request, StatusCode, Uri, header};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::transport::{A2A_ROUTE, BodyOnly, MCP_ROUTE};
use crate::web::jsonrpc::{self, Message};
use crate::web::{self, Problem, body, headers, path};

#[derive(Debug)]
pub enum Envelope<'a> {
    Mcp {
        service: Cow<'a, str>,
        request: &'a RawValue,
    },
    A2a(&'a RawValue),
    Card,
}

/// The members of every envelope, in either direction.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Members<'a> {
    #[serde(borrow, skip_serializing_if = "str::is_empty")]
    service: Cow<'a, str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    a2a: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    agent_card: bool,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    request: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    response: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    /// `None` for a plain message. An application's own `service` field does not make it a call.
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let members: Members<'_> = jsonrpc::from_object(message)?;
        let request = members
            .request
            .filter(|json| json.get().starts_with(['{', '[']));
        match request {
            Some(request) if (1..=1024).contains(&members.service.len()) => Some(Self::Mcp {
                service: members.service,
                request,
            }),
            _ if members.a2a && members.agent_card => Some(Self::Card),
            Some(request) if members.a2a => Some(Self::A2a(request)),
            _ => None,
        }
    }

    /// The envelope that carries `request`, if one can.
    pub fn from_request(request: &'a Request<Bytes>) -> Result<Self, Problem> {
        let json = || serde_json::from_slice(request.body()).map_err(Problem::bad_request);
        let route = request.uri().path();
        let service = path::below(route, MCP_ROUTE).map(path::shift);
        match (request.method(), service) {
            (&Method::POST, Some((service, "" | "/"))) => Ok(Self::Mcp {
                service: path::decode(service),
                request: json()?,
            }),
            (&Method::POST, None) if route == A2A_ROUTE => Ok(Self::A2a(json()?)),
            (&Method::GET, None) if route == A2A_ROUTE => Ok(Self::Card),
            _ => Err(Problem::wrong_method(
                "the peer is an AXL node, which takes only JSON-RPC by POST and card requests",
            )),
        }
    }

    pub fn to_request(&self) -> Request<Bytes> {
        let (method, route) = match self {
            Self::Mcp { service, .. } => {
                let route = format!("{MCP_ROUTE}/{}", path::encode(service));
                (
                    Method::POST,
                    route.parse().expect("the name is short and encoded"),
                )
            }
            Self::A2a(_) => (Method::POST, Uri::from_static(A2A_ROUTE)),
            Self::Card => (Method::GET, Uri::from_static(A2A_ROUTE)),
        };
        let json = self.request().map_or("", RawValue::get);
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, headers::JSON)]);
        let mut request = web::request(method, route, headers, Bytes::from(json.to_owned()));
        request.extensions_mut().insert(BodyOnly);
        request
    }

    pub fn to_message(&self) -> Bytes {
        jsonrpc::to_bytes(&Members {
            agent_card: matches!(self, Self::Card),
            request: Some(self.request().unwrap_or(RawValue::NULL)),
            ..self.addressed()
        })
    }

    /// The outline of the JSON-RPC message inside.
    pub fn outline(&self) -> Message<'a> {
        let request = self.request().and_then(jsonrpc::view);
        request.unwrap_or_default()
    }

    /// The reply that carries our application's answer to this envelope.
    pub async fn reply(&self, response: Response, limit: usize) -> Bytes {
        let status = response.status();
        let content = match body::read_reply(response.into_body(), limit).await {
            Ok(content) => content,
            Err(problem) => return self.refusal(&problem.message),
        };
        let json = match &content[..] {
            [] => Ok(RawValue::NULL),
            json => serde_json::from_slice(json),
        };
        let reply = match json {
            Ok(json) if status.is_success() => jsonrpc::to_bytes(&Members {
                response: Some(json),
                ..self.addressed()
            }),
            _ => return self.refusal(&format!("{} ({status})", jsonrpc::complaint(&content))),
        };
        if reply.len() > limit {
            return self.refusal(&format!("the reply is over the limit of {limit} bytes"));
        }
        reply
    }

    fn refusal(&self, reason: &str) -> Bytes {
        jsonrpc::to_bytes(&Members {
            response: Some(RawValue::NULL),
            error: Some(&jsonrpc::raw(&reason)),
            ..self.addressed()
        })
    }

    /// The response that an AXL node's reply to this envelope stands for.
    pub fn read_reply(&self, reply: &Bytes) -> Response {
        let id = self.outline().id;
        let Some(members) = jsonrpc::from_object::<Members<'_>>(reply) else {
            return Problem::bad_gateway("the AXL peer's reply is not an envelope").into_rpc(id);
        };
        let error = members.error.and_then(jsonrpc::view::<String>);
        let mut response = match (error.filter(|error| !error.is_empty()), members.response) {
            (Some(error), _) if matches!(self, Self::Mcp { .. }) => {
                Problem::new(StatusCode::OK, error).into_rpc(id)
            }
            (Some(error), _) => Problem::bad_gateway(error).into_rpc(id),
            (None, Some(json)) => body::json(reply.slice_ref(json.get().as_bytes())),
            (None, None) => StatusCode::ACCEPTED.into_response(),
        };
        response.extensions_mut().insert(BodyOnly);
        response
    }

    fn request(&self) -> Option<&'a RawValue> {
        match self {
            Self::Mcp { request, .. } | Self::A2a(request) => Some(request),
            Self::Card => None,
        }
    }

    fn addressed(&self) -> Members<'_> {
        match self {
            Self::Mcp { service, .. } => Members {
                service: Cow::Borrowed(service),
                ..Members::default()
            },
            Self::A2a(_) | Self::Card => Members {
                a2a: true,
                ..Members::default()
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn envelopes_survive_the_trip_through_a_request() {
        for message in [
            r#"{"service":"a b/é","request":{"id":9007199254740993}}"#,
            r#"{"a2a":true,"request":{"method":"SendMessage"}}"#,
            r#"{"a2a":true,"agent_card":true,"request":null}"#,
        ] {
            let request = Envelope::parse(message.as_bytes()).unwrap().to_request();
            assert_eq!(
                Envelope::from_request(&request).unwrap().to_message(),
                message
            );
        }
    }

    #[test]
    fn an_application_s_own_fields_make_no_envelope() {
        for message in [
            r#"{"service":"billing"}"#,
            r#"{"service":"billing","request":"refund"}"#,
            r#"{"service":7,"request":{}}"#,
            r#"{"a2a":true}"#,
            r#"["weather",false,false,{}]"#,
            r#"{"service":"cut","request":{"#,
        ] {
            assert!(Envelope::parse(message.as_bytes()).is_none(), "{message}");
        }
    }
}
