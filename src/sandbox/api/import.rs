//! `POST /sandbox/import`.

use std::borrow::Cow;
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
use crate::web::body;

#[derive(Deserialize, JsonSchema)]
pub struct Import<'a> {
    /// Each file's path, and its bytes in base64.
    #[serde(borrow)]
    #[schemars(with = "BTreeMap<String, String>")]
    files: BTreeMap<String, Encoded<'a>>,
}

/// Read where it lies in the request, which may be large.
#[derive(Deserialize)]
struct Encoded<'a>(#[serde(borrow)] Cow<'a, str>);

pub async fn handle(call: Call, content: Body) -> Result<Json<Summary>> {
    let content = body::read_request(content, limits::IMPORT_BYTES / 2 * 3).await?;
    let summary = call.sandbox.work(move |sandbox| {
        let files = decode(body::parse_json(&content)?)?;
        drop(content);
        bundle::load(sandbox, files, Origin::Imported)
    });
    summary.await.map(Json)
}

fn decode(import: Import) -> Result<Files> {
    let digits = import
        .files
        .values()
        .map(|it| it.0.trim_end_matches('=').len());
    if digits.map(|count| count * 3 / 4).sum::<usize>() > limits::IMPORT_BYTES {
        return Err(Error::too_large(format_args!(
            "an import holds at most {} bytes of files",
            limits::IMPORT_BYTES
        )));
    }
    let decode = |(path, Encoded(text)): (String, Encoded)| match STANDARD.decode(&*text) {
        Ok(bytes) => Ok((path, bytes.into())),
        Err(_) => Err(Error::invalid("the content must be in base64").at(path)),
    };
    import.files.into_iter().map(decode).collect()
}
