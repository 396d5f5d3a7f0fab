//! The routes below `/api/platform` and `/api/env`, and the operator's `/sandbox/import`.

mod environments;
mod import;
mod results;
mod runs;
mod service;
mod suites;
mod templates;

use std::io;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::{Json, routing};
use http::request::Parts;
use http::{Method, StatusCode};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::id::EnvironmentId;
use super::time::Time;
use super::{Error, LazySandbox, Result, Sandbox, limits};
use crate::access::Principal;
use crate::web::openapi::{self, Operation};
use crate::web::routing::{Router, USUAL_METHODS, any, delete, get, post, raw};
use crate::web::{self, Problem, body};

pub fn routes(sandbox: Arc<LazySandbox>) -> Router {
    let list_suites = raw(Method::GET, suites::list, |it| {
        let bare = it.reply_schema::<Vec<suites::Listed>>();
        let wrapped = json!({ "type": "object", "properties": { "testSuites": bare } });
        it.summary("The suites: a bare list, or with any filter an object")
            .query::<suites::Filter>()
            .replies_schema(json!({ "anyOf": [bare, wrapped] }))
    });
    let replicas = any(USUAL_METHODS, service::handle, |it| {
        it.summary("A replica's own API at `services/{service}/…`, or its tools at `mcp`")
            .at("/api/env/{id}/{path}")
            .segments::<EnvironmentId>()
            .opaque()
    });
    Router::new()
        .route("/api/platform/health", get(health))
        .route("/api/platform/templates", get(templates::list))
        .route(
            "/api/platform/templates/from-environment",
            post(templates::create),
        )
        .route(
            "/api/platform/templates/{id}",
            get(templates::show).delete(templates::delete),
        )
        .route("/api/platform/testSuites", list_suites.post(suites::create))
        .route(
            "/api/platform/testSuites/{id}",
            raw(Method::GET, suites::show, |it| {
                it.replies::<suites::Tests>()
            })
            .delete(suites::delete),
        )
        .route(
            "/api/platform/testSuites/{id}/tests",
            raw(Method::POST, suites::add_tests, |it| {
                it.status("201").replies::<suites::Tests>()
            }),
        )
        .route(
            "/api/platform/tests/{id}",
            raw(Method::GET, suites::show_test, |it| {
                it.replies::<suites::TestReply>()
            }),
        )
        .route("/api/platform/initEnv", post(environments::create))
        .route("/api/platform/env/{id}", delete(environments::delete))
        .route("/api/platform/startRun", post(runs::start))
        .route(
            "/api/platform/diffRun",
            raw(Method::POST, runs::diff, |it| {
                it.replies::<runs::Compared>()
            }),
        )
        .route(
            "/api/platform/evaluateRun",
            raw(Method::POST, runs::evaluate, |it| {
                it.replies::<runs::Outcome>()
            }),
        )
        .route("/api/platform/results", get(results::list))
        .route(
            "/api/platform/results/{id}",
            raw(Method::GET, runs::result, |it| it.replies::<runs::Stored>()),
        )
        .internal("/api/env", routing::any(service::handle))
        .internal("/api/env/", routing::any(service::handle))
        .route("/api/env/{*rest}", replicas)
        .route(
            "/sandbox/import",
            raw(Method::POST, import::handle, |it| {
                it.takes::<import::Import>()
            }),
        )
        .sharing(Error::describe)
        .with_state(sandbox)
}

#[derive(serde::Serialize, JsonSchema)]
#[schemars(rename = "SandboxHealth")]
struct Health {
    status: &'static str,
    service: &'static str,
    time: Time,
}

async fn health() -> Json<Health> {
    Json(Health {
        status: "healthy",
        service: "diff-the-universe",
        time: Time::now(),
    })
}

/// The sandboxes, and who is calling.
struct Call {
    sandbox: Arc<Sandbox>,
    caller: Principal,
}

impl openapi::Input for Call {}

impl FromRequestParts<Arc<LazySandbox>> for Call {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, sandbox: &Arc<LazySandbox>) -> Result<Self> {
        let caller = Principal::of(&request.extensions);
        let caller = caller
            .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "this route needs a key"))?;
        Ok(Self {
            sandbox: sandbox.get().await?,
            caller,
        })
    }
}

/// The id in a path of the form `/api/platform/{kind}/{id}`.
struct Id<T>(T);

impl<T: JsonSchema> openapi::Input for Id<T> {
    fn describe(operation: &mut Operation) {
        operation.segments::<T>();
    }
}

impl<T: FromStr<Err = Error>, S: Sync> FromRequestParts<S> for Id<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        request
            .uri
            .path()
            .split('/')
            .nth(4)
            .unwrap_or_default()
            .parse()
            .map(Self)
    }
}

/// A JSON body, whatever its `Content-Type`.
struct Input<T>(T);

impl<T: JsonSchema> openapi::Input for Input<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>();
    }
}

impl<T: DeserializeOwned + Send + 'static, S: Sync> FromRequest<S> for Input<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        /// Parsing more would hold up the node's thread.
        const SMALL: usize = 64 << 10;
        let content = body::read_request(request.into_body(), limits::REQUEST_BYTES).await?;
        let is_small = content.len() <= SMALL;
        let parse = move || -> Result<Self> {
            web::json::check_size(&content)?;
            Ok(Self(web::json::parse(&content)?))
        };
        match is_small {
            true => parse(),
            false => tokio::task::spawn_blocking(parse).await?,
        }
    }
}

/// For a worker, so that a long reply is not written on the node's thread.
fn to_json(reply: &impl serde::Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(reply).map_err(anyhow::Error::from)?)
}

/// The same for a reply with a diff, which an agent could make several times the size of its
/// environment.
fn diff_to_json(reply: &impl serde::Serialize) -> Result<Vec<u8>> {
    struct Bounded(Vec<u8>);

    impl io::Write for Bounded {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            match self.0.len() + bytes.len() <= limits::DIFF_BYTES {
                true => self.0.write(bytes),
                false => Err(io::ErrorKind::FileTooLarge.into()),
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut written = Bounded(Vec::new());
    serde_json::to_writer(&mut written, reply).map_err(|_| {
        Error::too_large(format_args!(
            "too much has changed: a diff, or a result with its diff, holds at most {} bytes",
            limits::DIFF_BYTES
        ))
    })?;
    Ok(written.0)
}
