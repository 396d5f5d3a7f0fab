//! Many calls in one `multipart/mixed` request. Each succeeds or fails alone.

use std::fmt::Write;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, StatusCode};

use super::call::new_id;
use super::error::{Error, Result};
use crate::sandbox::rows::Transaction;
use crate::sandbox::service::{Budget, Request, Response};
use crate::web::headers;

const MAX_PARTS: usize = 1000;
const MAX_HEADERS: usize = 100;
const MAX_REPLY_BYTES: usize = 32 << 20;

pub fn run(tx: &mut Transaction, batch: &Request, budget: &Budget) -> Result<Response> {
    let boundary = format!("batch_{}", new_id());
    let mut reply = String::new();
    for part in parts(batch)? {
        let (headers, content) = split_head(part)?;
        let savepoint = tx.savepoint();
        let response = inner_request(batch, content).map_or_else(Response::from, |request| {
            super::answer(tx, &request, budget)
        });
        if response.is_refusal() {
            tx.roll_back(savepoint);
        }
        write_part(
            &mut reply,
            &boundary,
            headers::text(&headers, "content-id"),
            &response,
        )
        .expect("a string takes any text");
        if reply.len() > MAX_REPLY_BYTES {
            return Err(Error::invalid(format!(
                "The replies come to more than {MAX_REPLY_BYTES} bytes: split the batch."
            )));
        }
    }
    reply += &format!("--{boundary}--\r\n");
    Ok(Response::bytes(
        StatusCode::OK,
        &format!("multipart/mixed; boundary={boundary}"),
        reply,
    ))
}

/// `multer` will not do: it wants CRLF, and Google's Python client ends its lines with LF.
fn parts(batch: &Request) -> Result<Vec<&str>> {
    let content_type = batch.header("content-type").unwrap_or_default();
    let mut parameters = content_type.split(';').map(str::trim);
    let is_mixed = parameters
        .next()
        .is_some_and(|kind| kind.eq_ignore_ascii_case("multipart/mixed"));
    let boundary = parameters
        .find_map(|parameter| parameter.strip_prefix("boundary="))
        .filter(|_| is_mixed);
    let boundary = boundary.ok_or_else(|| {
        Error::invalid("A batch needs the Content-Type multipart/mixed, with a boundary.")
    })?;
    let delimiter = format!("\n--{}", boundary.trim_matches('"'));
    let body = str::from_utf8(&batch.body).map_err(|_| Error::invalid("A batch must be UTF-8."))?;
    let after_preamble = body
        .strip_prefix(&delimiter[1..])
        .or_else(|| Some(body.split_once(&delimiter)?.1));
    let parts = after_preamble
        .unwrap_or_default()
        .split(&delimiter)
        .take_while(|part| !part.starts_with("--"));
    let parts: Vec<_> = parts
        .filter_map(|part| Some(part.split_once('\n')?.1))
        .take(MAX_PARTS + 1)
        .collect();
    if !(1..=MAX_PARTS).contains(&parts.len()) {
        return Err(Error::invalid(format!(
            "A batch has 1 to {MAX_PARTS} parts."
        )));
    }
    Ok(parts)
}

/// The headers that `text` starts with, and what follows the empty line.
fn split_head(mut text: &str) -> Result<(HeaderMap, &str)> {
    let mut lines: Vec<String> = Vec::new();
    loop {
        let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
        text = rest;
        match (line.trim_end(), lines.last_mut()) {
            ("", _) => break,
            (folded, Some(last)) if folded.starts_with([' ', '\t']) => last.push_str(folded),
            (line, _) => lines.push(line.to_owned()),
        }
        if lines.len() > MAX_HEADERS {
            return Err(Error::invalid(format!(
                "A part of a batch may have at most {MAX_HEADERS} headers."
            )));
        }
    }
    let headers = lines.iter().map(|line| {
        let (name, value) = line.split_once(':')?;
        Some((name.parse::<HeaderName>().ok()?, value.trim().parse().ok()?))
    });
    let headers = headers
        .collect::<Option<_>>()
        .ok_or_else(|| Error::invalid("A part of the batch has a malformed header."))?;
    Ok((headers, text))
}

fn inner_request(batch: &Request, content: &str) -> Result<Request> {
    let content = content.trim_start();
    let (line, rest) = content.split_once('\n').unwrap_or((content, ""));
    let mut words = line.split_whitespace();
    let (method, target) = (words.next().and_then(|method| method.parse().ok()))
        .zip(words.next())
        .ok_or_else(|| Error::invalid("A part of a batch starts with a method and a path."))?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    // A host or `/peer/{id}` may come first.
    let below = path
        .split_once(&batch.base)
        .or_else(|| path.split_once("/calendar/v3"));
    let (_, path) = below.ok_or_else(|| Error::not_found("Path", path))?;
    let (headers, body) = split_head(rest)?;
    Ok(Request {
        method,
        path: path.to_owned(),
        query: Request::parse_query(query.as_bytes()),
        headers,
        body: Bytes::copy_from_slice(body.as_bytes()),
        user: batch.user.clone(),
        base: batch.base.clone(),
    })
}

fn write_part(
    reply: &mut String,
    boundary: &str,
    id: Option<&str>,
    response: &Response,
) -> std::fmt::Result {
    write!(reply, "--{boundary}\r\nContent-Type: application/http\r\n")?;
    if let Some(id) = id {
        write!(
            reply,
            "Content-ID: <response-{}>\r\n",
            id.trim_matches(['<', '>'])
        )?;
    }
    write!(reply, "\r\nHTTP/1.1 {}\r\n", response.status)?;
    if !response.body.is_empty() {
        reply.push_str("Content-Type: application/json; charset=UTF-8\r\n");
    }
    write!(
        reply,
        "Content-Length: {}\r\n\r\n{}\r\n",
        response.body.len(),
        String::from_utf8_lossy(&response.body)
    )
}
