//! What a handler's types say about its route, in OpenAPI's terms.
//!
//! An extractor implements [`Input`] and a reply implements [`Output`]. Raw bodies and responses
//! implement neither, so a handler that has one can be routed only with a description beside it.

mod operation;
mod signature;

pub use self::operation::{BYTES, HTML, Operation, Schemas, TEXT};
pub use self::signature::{Input, Output, RawInput, RawSignature, Signature};

/// Says of a route what its handler's types cannot.
pub type Describe = fn(&mut Operation) -> &mut Operation;
