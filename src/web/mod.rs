//! HTTP, JSON-RPC and event-stream plumbing that every part shares. It knows nothing of the mesh.

pub mod a2a;
pub mod body;
pub mod headers;
pub mod json;
pub mod jsonrpc;
pub mod mcp;
pub mod openapi;
pub mod path;
mod problem;
pub mod routing;
pub mod socket;
pub mod sse;
#[cfg(any(feature = "platform", feature = "sandbox"))]
pub mod time;
pub mod trace;

pub use problem::{Problem, causes};

/// A request from parts that are already valid.
pub fn request<B>(
    method: http::Method,
    uri: http::Uri,
    headers: http::HeaderMap,
    body: B,
) -> http::Request<B> {
    let mut request = http::Request::new(body);
    *request.method_mut() = method;
    *request.uri_mut() = uri;
    *request.headers_mut() = headers;
    request
}
