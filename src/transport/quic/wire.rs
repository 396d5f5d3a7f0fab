//! The heads of an exchange. They hold what HTTP/1.1 would, but cost no parser or buffers a stream.
//!
//! ```text
//! request  = u32 size || text method || text target || u64 length || headers
//! response = u32 size || u16 status  || u64 length, or all ones if unknown || headers
//! headers  = (text name || text value)*             text = u32 size || bytes
//! ```
//!
//! The body follows, up to the end of the stream. A body that fails resets the stream.

use bytes::{Buf, BufMut, Bytes};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};

use super::EXCHANGE;

/// A peer can leave one unfinished on each of its streams.
pub const MAX_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 256;
const UNKNOWN_LENGTH: u64 = u64::MAX;

/// The first bytes of a stream: its kind, then the head of `request`.
pub fn write_request<B>(request: &Request<B>, length: usize) -> Bytes {
    write(&[EXCHANGE], request.headers(), |head| {
        put_text(head, request.method().as_str().as_bytes());
        let target = request.uri().path_and_query();
        put_text(
            head,
            target.map_or("/", |target| target.as_str()).as_bytes(),
        );
        head.put_u64(length as u64);
    })
}

pub fn write_response(status: StatusCode, headers: &HeaderMap, length: Option<u64>) -> Bytes {
    write(&[], headers, |head| {
        head.put_u16(status.as_u16());
        head.put_u64(length.unwrap_or(UNKNOWN_LENGTH));
    })
}

/// Reads a head that has lost its size. In place of the body is its length.
pub fn read_request(mut head: Bytes) -> Option<Request<u64>> {
    let method = Method::from_bytes(&get_text(&mut head)?).ok()?;
    let target = Uri::from_maybe_shared(get_text(&mut head)?).ok()?;
    let length = head.try_get_u64().ok()?;
    Some(crate::web::request(
        method,
        target,
        get_headers(head)?,
        length,
    ))
}

/// Reads a head that has lost its size. In place of the body is its length, if known.
pub fn read_response(mut head: Bytes) -> Option<Response<Option<u64>>> {
    let status = StatusCode::from_u16(head.try_get_u16().ok()?).ok();
    let length = head.try_get_u64().ok()?;
    let mut response = Response::new((length != UNKNOWN_LENGTH).then_some(length));
    *response.status_mut() = status.filter(|status| !status.is_informational())?;
    *response.headers_mut() = get_headers(head)?;
    Some(response)
}

fn write(prefix: &[u8], headers: &HeaderMap, fields: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut head = Vec::with_capacity(384);
    head.put_slice(prefix);
    head.put_u32(0);
    let start = head.len();
    fields(&mut head);
    for (name, value) in headers {
        put_text(&mut head, name.as_str().as_bytes());
        put_text(&mut head, value.as_bytes());
    }
    let size = (head.len() - start) as u32;
    head[prefix.len()..start].copy_from_slice(&size.to_be_bytes());
    head.into()
}

fn put_text(head: &mut Vec<u8>, text: &[u8]) {
    head.put_u32(text.len() as u32);
    head.put_slice(text);
}

fn get_text(head: &mut Bytes) -> Option<Bytes> {
    let size = head.try_get_u32().ok()? as usize;
    (size <= head.len()).then(|| head.split_to(size))
}

fn get_headers(mut head: Bytes) -> Option<HeaderMap> {
    // Room for the few that each hop adds.
    let mut headers = HeaderMap::with_capacity(12);
    while !head.is_empty() {
        let name = HeaderName::from_bytes(&get_text(&mut head)?).ok()?;
        let value = HeaderValue::from_maybe_shared(get_text(&mut head)?).ok()?;
        headers.append(name, value);
        if headers.len() > MAX_HEADERS {
            return None;
        }
    }
    Some(headers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_request_arrives_as_sent_and_no_part_of_one_does(
            target in "(/[a-z%:]{0,8}){1,3}(\\?[a-z=&]{1,8})?",
            fields in prop::collection::vec(("[a-c]{1,2}", "[ -~é]{0,20}"), 0..8),
            cut in any::<prop::sample::Index>(),
        ) {
            let mut request = Request::patch(&target);
            for (name, value) in &fields {
                request = request.header(name, value.as_bytes());
            }
            let head = super::super::fuzz::check_request(&request.body(4).unwrap());
            let part = read_request(head.slice(..cut.index(head.len())));
            prop_assert!(part.is_none_or(|part| part.headers().len() < fields.len()));
        }
    }
}
