//! Uploads and downloads.

use std::ops::Range;

use bytes::Bytes;
use chrono::Utc;
use http::{StatusCode, header};
use ring::digest;
use serde::Deserialize;
use serde_json::json;

use super::call::{self, Call, Reference};
use super::error::{Error, Result};
use super::item::{Item, Kind};
use super::item_edit::{self, extension};
use super::tables::{CONTENTS, FILES, VERSIONS};
use crate::sandbox::rows::{Fields, Row, Transaction, fields};
use crate::sandbox::service::{FormPart, Response};
use crate::sandbox::time::Time;
use crate::web::path;

const UNKNOWN_TYPE: &str = "application/octet-stream";

#[derive(Deserialize)]
struct Attributes {
    name: Option<String>,
    parent: Option<Reference>,
    description: Option<String>,
    content_created_at: Option<Time>,
    content_modified_at: Option<Time>,
}

struct Upload {
    content: Bytes,
    content_type: Option<String>,
    sha1: String,
}

fn read_form(call: &Call) -> Result<(Attributes, Upload)> {
    let parts = call.request.form_parts().map_err(Error::bad_request)?;
    let (attributes, others): (Vec<_>, Vec<_>) = parts
        .into_iter()
        .partition(|part| part.name == "attributes");
    let attributes = call::parse(attributes.first().map_or(&[], |part| &part.content[..]))?;
    let is_file = |part: &FormPart| part.name == "file" || part.file_name.is_some();
    let file = others.into_iter().find(is_file);
    let file = file.ok_or_else(|| Error::missing("the part named file"))?;

    let sha1 = hex::encode(digest::digest(
        &digest::SHA1_FOR_LEGACY_USE_ONLY,
        &file.content,
    ));
    // Despite its name, Box's header holds a SHA-1.
    let promised = call.request.header("content-md5");
    if promised.is_some_and(|promised| !promised.eq_ignore_ascii_case(&sha1)) {
        let message = "Content-MD5 is not the SHA-1 of the file";
        return Err(Error::new(StatusCode::BAD_REQUEST, "bad_digest", message));
    }
    let upload = Upload {
        // A copy, so that the environment holds no more than it is charged for.
        content: Bytes::copy_from_slice(&file.content),
        content_type: file.content_type.filter(|sent| sent != UNKNOWN_TYPE),
        sha1,
    };
    Ok((attributes, upload))
}

impl Upload {
    /// Adds a version and its content, and gives the file's columns that describe them.
    fn store(self, call: &mut Call, file_id: &str, name: &str, number: &str) -> Fields {
        let now = Utc::now();
        let mut described = fields! {
            "version_number" => number,
            "sha_1" => self.sha1,
            "size" => self.content.len(),
        };
        let mut version = fields! {
            "file_id" => file_id,
            "name" => name,
            "modified_by_id" => call.actor(),
            "created_at" => now,
            "modified_at" => now,
        };
        version.extend(described.clone());
        let version = call.insert(&VERSIONS, version);
        let content = fields! {
            "version_id" => version.str("id"),
            "content" => self.content,
            "content_type" => self.content_type.as_deref().unwrap_or(media_type(name)),
        };
        call.insert(&CONTENTS, content);
        described.set("file_version_id", version.str("id"));
        described.set("content_modified_at", now);
        described
    }
}

pub fn upload(call: &mut Call) -> Result<Response> {
    let (attributes, upload) = read_form(call)?;
    let name = (attributes.name).ok_or_else(|| Error::missing("attributes.name"))?;
    let parent = (attributes.parent).ok_or_else(|| Error::missing("attributes.parent"))?;
    item_edit::check_name(&name)?;
    let parent = Item::find(call.tx, Kind::Folder, &parent.id)?;
    if let Some(holder) = item_edit::holder(call, &parent, &name, None) {
        // Here alone, Box gives one conflict and not a list.
        return Err(Error::name_in_use(holder.mini(call.tx)));
    }
    let id = call.new_id(&FILES);
    let mut file = item_edit::fresh(call, &parent, &name, attributes.description);
    file.extend(upload.store(call, &id, &name, "1"));
    file.extend(fields! { "id" => id, "extension" => extension(&name) });
    file.set_some("content_created_at", attributes.content_created_at);
    file.set_some("content_modified_at", attributes.content_modified_at);
    let row = call.tx.insert(&FILES, file);
    Ok(uploaded(call, row))
}

pub fn upload_version(call: &mut Call, id: &str) -> Result<Response> {
    let file = item_edit::unchanged_item(call, Kind::File, id)?;
    let (attributes, upload) = read_form(call)?;
    let mut changes = item_edit::touched(call, &file);
    let name = attributes.name.as_deref();
    if name.is_some() {
        changes.extend(item_edit::placed(call, &file, name, None)?);
    }
    let number = item_edit::successor(file.row.text("version_number").unwrap_or("1"));
    changes.extend(upload.store(call, id, name.unwrap_or(file.name()), &number));
    changes.set_some("content_modified_at", attributes.content_modified_at);
    let row = call.tx.update(&file.row, changes);
    Ok(uploaded(call, row))
}

fn uploaded(call: &Call, row: Row) -> Response {
    let kind = Kind::File;
    let file = call.narrowed(Item { kind, row }.full(call.tx));
    let body = json!({ "total_count": 1, "entries": [file] });
    Response::json(StatusCode::CREATED, &body)
}

/// Seeds may leave `file_version_id` out.
pub fn newest_version(tx: &Transaction, file: &Item) -> Option<Row> {
    tx.get(&VERSIONS, file.row.str("file_version_id"))
        .or_else(|| {
            tx.matching(&VERSIONS, "file_id", file.id())
                .max_by_key(|version| version.str("version_number").parse::<u64>().ok())
        })
}

pub fn download(call: &Call, id: &str) -> Result<Response> {
    let file = Item::find(call.tx, Kind::File, id)?;
    let version = match call.param("version") {
        None => newest_version(call.tx, &file),
        Some(wanted) => {
            let versions = call.tx.find(&VERSIONS, "file_id", id);
            let by = |column| versions.iter().find(|row| row.str(column) == wanted);
            let found = by("id").or_else(|| by("version_number")).cloned();
            Some(found.ok_or_else(|| Error::not_found("version of this file", wanted))?)
        }
    };
    let stored = version.and_then(|version| {
        let id = version.str("id");
        call.tx.matching(&CONTENTS, "version_id", id).next()
    });
    let Some((stored, bytes)) =
        (stored.as_ref()).and_then(|row| Some((row, row.bytes("content")?)))
    else {
        let message = "the template came without this file's content";
        return Err(Error::of_status(StatusCode::NOT_FOUND, message));
    };

    let content_type = stored.text("content_type").unwrap_or(UNKNOWN_TYPE);
    let size = bytes.len();
    let response = match (call.request.header("range")).and_then(|range| byte_range(range, size)) {
        None => Response::bytes(StatusCode::OK, content_type, bytes.clone()),
        Some(range) if range.is_empty() => {
            let message = format!("the file has {size} bytes");
            return Err(Error::of_status(StatusCode::RANGE_NOT_SATISFIABLE, message));
        }
        Some(range) => {
            let place = format!("bytes {}-{}/{size}", range.start, range.end - 1);
            Response::bytes(
                StatusCode::PARTIAL_CONTENT,
                content_type,
                bytes.slice(range),
            )
            .with_header(header::CONTENT_RANGE, &place)
        }
    };
    let disposition = format!("attachment; filename*=UTF-8''{}", path::encode(file.name()));
    Ok(response.with_header(header::CONTENT_DISPOSITION, &disposition))
}

/// `None` for anything but one range of bytes, which HTTP lets a server ignore.
fn byte_range(header: &str, size: usize) -> Option<Range<usize>> {
    Some(match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", last) => size.saturating_sub(last.parse().ok()?)..size,
        (start, "") => start.parse().ok()?..size,
        (start, end) => start.parse().ok()?..size.min(end.parse::<usize>().ok()?.saturating_add(1)),
    })
}

pub fn media_type(name: &str) -> &'static str {
    match extension(name).as_deref() {
        Some("txt") => "text/plain; charset=utf-8",
        Some("md") => "text/markdown; charset=utf-8",
        Some("csv") => "text/csv; charset=utf-8",
        Some("json") => "application/json",
        Some("pdf") => "application/pdf",
        _ => UNKNOWN_TYPE,
    }
}
