//! The HTTP+SSE transport of MCP 2024-11-05, in which a stream's `endpoint` event names the URL to
//! post to. The caller is given a query instead, which it resolves against the URL that it opened.

use std::collections::HashMap;
use std::sync::Arc;

use axum::response::Response;
use http::{StatusCode, Uri, header};
use parking_lot::Mutex;

use super::backend::Client;
use crate::identity::PeerId;
use crate::web::sse::{self, Event};
use crate::web::{Problem, headers};

const QUERY: &str = "sse_session=";

/// For each open stream, whose it is and where on the server its messages go.
#[derive(Clone, Default)]
pub struct Endpoints(Arc<Mutex<HashMap<String, (PeerId, String)>>>);

/// An entry that lasts as long as its stream.
struct Entry {
    endpoints: Endpoints,
    token: String,
}

impl Endpoints {
    /// The server's target for a request that names a stream.
    pub fn find(&self, from: PeerId, uri: &Uri) -> Result<Option<String>, Problem> {
        let Some(token) = uri.query().and_then(|query| query.strip_prefix(QUERY)) else {
            return Ok(None);
        };
        match self.0.lock().get(token) {
            Some((owner, target)) if *owner == from => Ok(Some(target.clone())),
            _ => Err(Problem::new(
                StatusCode::GONE,
                "that event stream is not open",
            )),
        }
    }

    /// At the far end: notes the endpoint that `response` names, and puts a token in its place.
    pub fn publish(&self, client: Client, response: Response) -> Response {
        if !headers::is_event_stream(response.headers()) {
            return response;
        }
        let entry = Entry {
            endpoints: self.clone(),
            token: hex::encode(rand::random::<[u8; 16]>()),
        };
        map_endpoint(response, move |url| {
            let Entry { endpoints, token } = &entry;
            let target = client.resolve(url)?;
            endpoints
                .0
                .lock()
                .insert(token.clone(), (client.from, target));
            Some(format!("?{QUERY}{token}"))
        })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.endpoints.0.lock().remove(&self.token);
    }
}

/// At the near end: keeps a peer from pointing the client at any other route of this node.
pub fn confine_endpoint(response: Response) -> Result<Response, Problem> {
    // Some clients take any type that holds these words for a stream.
    let mut types = response.headers().get_all(header::CONTENT_TYPE).iter();
    let may_be_stream = types.any(|named| {
        memchr::memmem::find(&named.as_bytes().to_ascii_lowercase(), b"event-stream").is_some()
    });
    if !may_be_stream {
        return Ok(response);
    }
    let mut encodings = response.headers().get_all(header::CONTENT_ENCODING).iter();
    if encodings.any(|encoding| encoding != "identity") {
        return Err(Problem::bad_gateway(
            "the server compressed its event stream without being asked",
        ));
    }
    let confine = |url: &str| url.starts_with('?').then(|| url.to_owned());
    Ok(map_endpoint(response, confine))
}

fn map_endpoint(
    response: Response,
    map: impl Fn(&str) -> Option<String> + Send + 'static,
) -> Response {
    let edit = move |event: Event| {
        if !event.is("endpoint") {
            return Ok(event);
        }
        let url = str::from_utf8(&event.data()).ok().and_then(&map);
        let url = url.ok_or_else(|| Problem::bad_gateway("the stream names a foreign endpoint"))?;
        Ok(Event::new("endpoint", url.as_bytes()))
    };
    response.map(|body| sse::map(body, edit))
}
