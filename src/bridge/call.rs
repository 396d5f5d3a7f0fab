use std::sync::Arc;

use axum::extract::FromRequest;
use axum::response::Response;
use bytes::Bytes;
use futures_util::TryFutureExt;
use http::{HeaderMap, Method, Request, Uri};

use super::Bridge;
use crate::access::Caller;
use crate::transport::BodyOnly;
use crate::web::jsonrpc::Message;
use crate::web::openapi::RawInput;
use crate::web::{self, Problem, body};

/// An MCP or A2A request, read whole, with what its JSON-RPC message is.
pub struct Call {
    pub caller: Caller,
    pub request: Request<Bytes>,
    method: Option<String>,
    has_id: bool,
    not_json: Option<Problem>,
}

impl Call {
    fn new(caller: Caller, request: Request<Bytes>) -> Self {
        let parsed = match *request.method() {
            Method::POST => Message::parse(request.body()),
            _ => Ok(Message::default()),
        };
        let not_json = parsed.as_ref().err().cloned();
        let message = parsed.unwrap_or_default();
        Self {
            caller,
            has_id: message.id.is_some(),
            method: message.method.map(String::from),
            not_json,
            request,
        }
    }

    /// A call made of a JSON-RPC message alone.
    pub fn from_message(caller: Caller, message: Bytes) -> Self {
        let mut request = web::request(Method::POST, Uri::default(), HeaderMap::new(), message);
        request.extensions_mut().insert(BodyOnly);
        Self::new(caller, request)
    }

    /// What `serve` makes of this call, with a failure as a JSON-RPC error under the call's id.
    pub fn answer<F>(self, serve: impl FnOnce(Self) -> F) -> impl Future<Output = Response>
    where
        F: Future<Output = Result<Response, Problem>>,
    {
        let message = self.request.body().clone();
        serve(self).unwrap_or_else(move |problem| problem.into_rpc_for(&message))
    }

    pub fn require_json(&self) -> Result<(), Problem> {
        self.not_json.clone().map_or(Ok(()), Err)
    }

    /// The JSON-RPC method.
    pub fn method(&self) -> Option<&str> {
        self.method.as_deref()
    }

    pub fn is_request(&self) -> bool {
        self.method.is_some() && self.has_id
    }

    pub fn is_notification(&self) -> bool {
        self.method.is_some() && !self.has_id
    }

    pub fn is_body_only(&self) -> bool {
        self.request.extensions().get::<BodyOnly>().is_some()
    }
}

impl FromRequest<Arc<Bridge>> for Call {
    type Rejection = Response;

    async fn from_request(
        request: axum::extract::Request,
        bridge: &Arc<Bridge>,
    ) -> Result<Self, Response> {
        let (head, content) = request.into_parts();
        let content = body::read_request(content, bridge.max_message_size()).await;
        let caller = head.extensions.get().copied();
        let caller = caller.ok_or_else(|| Problem::internal("the request passed no guard"));
        caller
            .and_then(|caller| Ok(Self::new(caller, Request::from_parts(head, content?))))
            .map_err(|problem| problem.into_rpc(None))
    }
}

impl RawInput for Call {}
