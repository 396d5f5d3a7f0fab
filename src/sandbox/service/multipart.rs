//! `multipart/form-data` bodies.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{FutureExt, stream};

use super::Request;

const MAX_PARTS: usize = 64;

pub struct FormPart {
    pub name: String,
    pub file_name: Option<String>,
    pub content_type: Option<String>,
    pub content: Bytes,
}

impl Request {
    /// The parts of the body, or what is wrong with it.
    pub fn form_parts(&self) -> Result<Vec<FormPart>, String> {
        let boundary = multer::parse_boundary(self.header("content-type").unwrap_or_default())
            .map_err(|_| "the body must be multipart/form-data, with a boundary")?;
        // The whole body is at hand, so the parser never has to wait.
        read(self.body.clone(), boundary)
            .now_or_never()
            .unwrap_or(Err(multer::Error::IncompleteStream))
            .map_err(|error| format!("the multipart body cannot be read: {error}"))?
            .ok_or_else(|| format!("a form has at most {MAX_PARTS} parts"))
    }
}

/// `None` if there are too many parts.
async fn read(body: Bytes, boundary: String) -> multer::Result<Option<Vec<FormPart>>> {
    let mut form = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let mut parts = Vec::new();
    while let Some(field) = form.next_field().await? {
        if parts.len() == MAX_PARTS {
            return Ok(None);
        }
        parts.push(FormPart {
            name: field.name().unwrap_or_default().into(),
            file_name: field.file_name().map(Into::into),
            content_type: field.content_type().map(ToString::to_string),
            content: field.bytes().await?,
        });
    }
    Ok(Some(parts))
}
