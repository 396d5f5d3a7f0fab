//! Servers that speak MCP on stdin and stdout. The node is their Streamable HTTP server: it starts
//! a child for each session, and one for each peer's calls under 2026-07-28.

mod backoff;
mod child;
mod exchange;
mod log;
mod pieces;
mod roster;
mod routes;
mod session;
mod stateless;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};

use self::backoff::Backoffs;
use self::child::Child;
pub use self::roster::Roster;
use self::roster::{Seat, ServerId};
use crate::identity::PeerId;
use crate::process::Program;
use crate::web::Problem;
use crate::web::headers::{self, MCP_SESSION, MCP_VERSION};
use crate::web::mcp::{self, Outline};

/// The revisions that open with `initialize`.
const SESSION_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

pub struct Server {
    id: ServerId,
    name: String,
    program: Program,
    roster: Arc<Roster>,
    backoffs: Backoffs,
    verdict: stateless::Verdict,
    retired: AtomicBool,
}

impl Server {
    pub fn new(name: &str, program: Program, roster: Arc<Roster>) -> Self {
        Self {
            id: ServerId::unique(),
            name: name.to_owned(),
            program,
            roster,
            backoffs: Backoffs::default(),
            verdict: stateless::Verdict::default(),
            retired: AtomicBool::new(false),
        }
    }

    /// What an HTTP server would say is a response. Only a child that failed, or could not be
    /// started, is an error.
    pub async fn serve(
        &self,
        from: PeerId,
        target: &str,
        request: Request<Bytes>,
    ) -> Result<Response, Problem> {
        match self.dispatch(from, target, &request).await {
            Err(refusal) if refusal.status.is_client_error() => {
                let mut response = refusal.into_rpc_for(request.body());
                if response.status() == StatusCode::METHOD_NOT_ALLOWED {
                    let allowed = HeaderValue::from_static("POST");
                    response.headers_mut().insert(header::ALLOW, allowed);
                }
                Ok(response)
            }
            outcome => outcome,
        }
    }

    async fn dispatch(
        &self,
        from: PeerId,
        target: &str,
        request: &Request<Bytes>,
    ) -> Result<Response, Problem> {
        if !matches!(target.split('?').next(), Some("" | "/")) {
            return Err(Problem::not_found("this service has no sub-paths"));
        }
        let (method, fields, json) = (request.method(), request.headers(), request.body());
        check_media_types(method, fields)?;
        if let Some(id) = fields.get(MCP_SESSION) {
            let child = self.roster.find(&self.seat(from, Some(id.clone())));
            return session::serve(child.ok_or_else(mcp::unknown_session)?, request).await;
        }
        let version = headers::text(fields, MCP_VERSION);
        let is_stateless = version.is_some_and(|version| !SESSION_VERSIONS.contains(&version));
        match Outline::parse(json).filter(|_| method == Method::POST) {
            Some(message) if message.params.meta.version.is_some() => {
                stateless::serve(self, from, request, &message).await
            }
            Some(message) if message.is("initialize") && message.id.is_some() => {
                Box::pin(session::open(self, from, json)).await
            }
            Some(message) if is_stateless => stateless::serve(self, from, request, &message).await,
            None if is_stateless && method != Method::POST => {
                Err(Problem::wrong_method("this revision takes only POST"))
            }
            None if method == Method::POST => Err(Problem::bad_request(
                "outside a session, the body must be one JSON-RPC 2.0 message",
            )),
            _ => Err(Problem::bad_request(
                "no Mcp-Session-Id: POST `initialize` first, as in Streamable HTTP",
            )),
        }
    }

    fn seat(&self, peer: PeerId, session: Option<HeaderValue>) -> Seat {
        Seat {
            server: self.id,
            peer,
            session,
        }
    }

    /// The child in `seat`, and whether it was started for this call.
    async fn child(&self, seat: Seat) -> Result<(Arc<Child>, bool), Problem> {
        if let Some(child) = self.roster.find(&seat) {
            return Ok((child, false));
        }
        let backoff = self.backoffs.wait(seat.peer).await?;
        if self.retired.load(Ordering::Relaxed) {
            return Err(Problem::busy("the service was withdrawn or replaced"));
        }
        let is_shared = seat.session.is_none();
        self.roster.find_or_start(seat, || {
            Child::start(&self.name, self.program.clone(), is_shared, backoff)
        })
    }

    /// Stops the children of the peers that `is_refused` picks.
    pub fn dismiss(&self, is_refused: impl Fn(PeerId) -> bool) {
        let picked = |seat: &Seat| seat.server == self.id && is_refused(seat.peer);
        self.roster.stop(picked, "this peer may no longer use it");
    }

    /// Stops every child, and starts no more.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
        let picked = |seat: &Seat| seat.server == self.id;
        self.roster.stop(picked, "it was withdrawn or replaced");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.retire();
    }
}

fn check_media_types(method: &Method, fields: &HeaderMap) -> Result<(), Problem> {
    let accepts = |exact, family| {
        let mut spellings = [exact, family, "*/*"].into_iter();
        spellings.any(|spelling| headers::names(fields, header::ACCEPT, spelling))
    };
    let (status, fault) = match *method {
        Method::POST | Method::GET if !accepts("text/event-stream", "text/*") => (
            StatusCode::NOT_ACCEPTABLE,
            "Accept must name text/event-stream",
        ),
        Method::POST if !accepts("application/json", "application/*") => (
            StatusCode::NOT_ACCEPTABLE,
            "Accept must name application/json",
        ),
        Method::POST if !headers::names(fields, header::CONTENT_TYPE, "application/json") => (
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Content-Type must be application/json",
        ),
        _ => return Ok(()),
    };
    Err(Problem::bad_request(fault).with_status(status))
}
