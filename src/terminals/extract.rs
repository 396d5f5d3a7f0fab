//! What handlers take from a request.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use http::StatusCode;
use http::request::Parts;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Terminals;
use super::error::{Error, Result};
use super::id::Owner;
use super::session::Session;
use crate::access::{Caller, Scope};
use crate::web::openapi::{Input, Operation};
use crate::web::{Problem, body, json};

const MAX_BODY: usize = 8 << 20;

/// The guard has decided already, except for a call that this node makes to its own id.
impl FromRequestParts<Arc<Terminals>> for Owner {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, terminals: &Arc<Terminals>) -> Result<Self> {
        match request.extensions.get() {
            Some(Caller::Operator) => Ok(Self::Operator),
            Some(&Caller::Peer(peer)) => {
                terminals.grants.require(peer, &Scope::Terminals)?;
                Ok(Self::Peer(peer))
            }
            _ => Err(Problem::forbidden("terminals are for the node's operator").into()),
        }
    }
}

/// The `{id}` in the path, with the `{turn}` if there is one.
pub struct Named {
    pub id: String,
    pub turn: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let named = Path::<HashMap<String, String>>::from_request_parts(request, state).await;
        let Path(mut named) = named.map_err(Error::not_found)?;
        let [id, turn] = ["id", "turn"].map(|name| named.remove(name).unwrap_or_default());
        Ok(Self { id, turn })
    }
}

/// The open session that the path names, if the caller may see it.
pub struct Open(pub Arc<Session>);

impl FromRequestParts<Arc<Terminals>> for Open {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, terminals: &Arc<Terminals>) -> Result<Self> {
        let asker = Owner::from_request_parts(request, terminals).await?;
        let named = Named::from_request_parts(request, terminals).await?;
        terminals.find(asker, &named.id).map(Self)
    }
}

pub struct Options<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Options<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let refuse = |why| Error::new(StatusCode::UNPROCESSABLE_ENTITY, why);
        Ok(Self(Query::try_from_uri(&request.uri).map_err(refuse)?.0))
    }
}

/// A JSON body, whatever its `Content-Type`.
pub struct Sent<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Sent<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let content = body::read_request(request.into_body(), MAX_BODY).await?;
        json::check_size(&content)?;
        Ok(Self(json::parse(&content)?))
    }
}

impl Input for Owner {}
impl Input for Named {}
impl Input for Open {}

impl<T: JsonSchema> Input for Options<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

impl<T: JsonSchema> Input for Sent<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>();
    }
}
