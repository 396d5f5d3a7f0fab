use bytes::Bytes;
use http::{Request, StatusCode};

use super::wire::{read_request, read_response, write_request, write_response};
use crate::fuzz::Parser;

/// What comes before a head: its size, and for a request the kind of its stream.
const BEFORE_RESPONSE: usize = 4;
const BEFORE_REQUEST: usize = 1 + BEFORE_RESPONSE;

/// A head that was read is read the same by the next hop, and is no longer there.
pub const HEADS: Parser = Parser {
    check: |bytes| {
        let head = Bytes::copy_from_slice(bytes);
        if let Some(request) = read_request(head.clone())
            && request.uri().authority().is_none()
        {
            let written = check_request(&request);
            assert!(written.len() <= head.len());
        }
        if let Some(response) = read_response(head.clone()) {
            let written = write_response(response.status(), response.headers(), *response.body());
            let again = read_response(written.slice(BEFORE_RESPONSE..)).unwrap();
            assert_eq!(written.len(), BEFORE_RESPONSE + head.len());
            assert_eq!(again.headers(), response.headers());
            assert_eq!(
                (again.status(), again.body()),
                (response.status(), response.body())
            );
        }
    },
    seeds: || {
        let request = Request::post("/mesh/mcp/a%20b?x=1").header("accept", "*/*");
        let request = request.header("accept", "é".as_bytes()).body(()).unwrap();
        let response = write_response(StatusCode::OK, request.headers(), None);
        vec![
            write_request(&request, 4)[BEFORE_REQUEST..].into(),
            response[BEFORE_RESPONSE..].into(),
        ]
    },
    words: "",
};

/// Checks that `request` arrives as it was sent, and gives its head.
pub fn check_request(request: &Request<u64>) -> Bytes {
    let head = write_request(request, *request.body() as usize).slice(BEFORE_REQUEST..);
    let read = read_request(head.clone()).unwrap();
    assert_eq!(
        (read.method(), read.uri()),
        (request.method(), request.uri())
    );
    assert_eq!(
        (read.headers(), read.body()),
        (request.headers(), request.body())
    );
    head
}
