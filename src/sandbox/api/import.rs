//! `POST /sandbox/import`.

use std::collections::BTreeMap;

use axum::Json;
use axum::body::Body;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Call;
use crate::sandbox::bundle::{self, Files, Summary};
use crate::sandbox::templates::Origin;
use crate::sandbox::{Error, Result, limits};
use crate::web::{body, json};

#[derive(Deserialize, JsonSchema)]
pub struct Import {
    /// Each file's path, and its bytes in base64.
    files: BTreeMap<String, String>,
}

pub async fn handle(call: Call, content: Body) -> Result<Json<Summary>> {
    let content = body::read_request(content, limits::IMPORT_BYTES / 2 * 3).await?;
    let summary = call.sandbox.work(move |sandbox| {
        let Import { files } = json::parse(&content)?;
        drop(content);
        let decoded = files
            .into_iter()
            .map(|(path, text)| match STANDARD.decode(text) {
                Ok(bytes) => Ok((path, bytes.into())),
                Err(_) => Err(Error::invalid("the content must be in base64").at(path)),
            });
        bundle::load(
            sandbox,
            &decoded.collect::<Result<Files>>()?,
            Origin::Imported,
        )
    });
    summary.await.map(Json)
}
