//! Extractors whose refusals have the platform's form.

use axum::extract::{self, FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::request::Parts;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::{Error, Result, values};
use crate::platform::offload;
use crate::web::openapi::{Input, Operation};
use crate::web::{body, json};

pub const MAX_BODY: usize = 10 << 20;

/// A request's body, which is safe to parse.
pub async fn read_json(content: axum::body::Body) -> Result<Bytes> {
    let content = body::read_request(content, MAX_BODY).await?;
    offload::take_in(content.len()).await;
    values::check(&content)
        .map_err(|excess| Error::bad_request(format_args!("cannot read the body: {excess}")))?;
    Ok(content)
}

/// A JSON body. None at all is `{}`.
pub struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let content = read_json(request.into_body()).await?;
        Ok(Self(json::parse(&content)?))
    }
}

impl<T: JsonSchema> Input for Body<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>();
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let query = extract::Query::try_from_uri(&request.uri);
        Ok(Self(query.map_err(Error::bad_request)?.0))
    }
}

impl<T: JsonSchema> Input for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let path = extract::Path::from_request_parts(request, state).await;
        Ok(Self(path.map_err(Error::bad_request)?.0))
    }
}

impl<T: JsonSchema> Input for Path<T> {
    fn describe(operation: &mut Operation) {
        operation.segments::<T>();
    }
}

/// With `#[serde(default, deserialize_with = "given")]`, an `Option<Option<T>>` tells a field that
/// is absent from one that is null.
pub fn given<'de, T, D>(from: D) -> Result<Option<T>, D::Error>
where
    T: Deserialize<'de>,
    D: Deserializer<'de>,
{
    T::deserialize(from).map(Some)
}
