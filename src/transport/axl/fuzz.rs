use bytes::Bytes;
use http_body_util::BodyExt;
use serde_json::value::RawValue;
use tokio::runtime::Builder;

use super::Envelope;
use crate::fuzz::{Parser, seeds};
use crate::web::body;

/// An envelope survives the trip through a request, and a reply the trip through an envelope.
pub const ENVELOPES: Parser = Parser {
    check: |bytes| {
        if let Some(envelope) = Envelope::parse(bytes) {
            let (request, written) = (envelope.to_request(), envelope.to_message());
            assert_eq!(
                Envelope::from_request(&request).unwrap().to_message(),
                written
            );
            assert_eq!(Envelope::parse(&written).unwrap().to_message(), written);
        }

        let runtime = Builder::new_current_thread().enable_time().build().unwrap();
        let call = Envelope::parse(br#"{"service":"s","request":{"id":1}}"#).unwrap();
        let content = Bytes::copy_from_slice(bytes);
        let read = |reply: &Bytes| {
            let body = call.read_reply(reply).into_body().collect();
            let body = runtime.block_on(body).unwrap().to_bytes();
            assert!(body.is_empty() || serde_json::from_slice::<&RawValue>(&body).is_ok());
            body
        };
        read(&content);
        let relayed = read(&runtime.block_on(call.reply(body::json(content), usize::MAX)));
        match serde_json::from_slice::<Option<&RawValue>>(bytes) {
            Ok(json) => assert_eq!(relayed, json.map_or("", RawValue::get)),
            Err(_) => {
                assert!(bytes.is_empty() || str::from_utf8(&relayed).unwrap().contains("error"))
            }
        }
    },
    seeds: || {
        seeds(&[
            r#"{"service":"a b/\u00e9","request":{"id":9007199254740993,"method":"m"}}"#,
            r#"{"a2a":true,"request":[{"method":"SendMessage"}]}"#,
            r#"{"a2a":true,"agent_card":true,"request":null}"#,
            r#"{"service":"s","response":{"result":1},"error":""}"#,
            r#"{"response":null,"error":"no such service"}"#,
        ])
    },
    words: r#""service": "request": "response": "error": "a2a": true null .. %2f \ud800"#,
};
