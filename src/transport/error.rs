//! Failures of the transport, and the statuses that callers see for them.

use http::StatusCode;

use crate::identity::PeerId;
use crate::web::Problem;

/// Why an exchange gave no response.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "peer {0} was not reached: check the id, that its node is running, \
         and that /topology shows a link that is up"
    )]
    Unreachable(PeerId),
    #[error("the connection to the peer was lost, perhaps after it got the request: {0}")]
    Lost(String),
    #[error("the peer's node stopped before it answered")]
    Stopped,
    #[error("the peer broke off the exchange: {0}")]
    Broken(String),
    #[error("too many {0} at once")]
    Busy(&'static str),
    #[error("the peer has too many callers, and gave this exchange's room to another")]
    Crowded,
    #[error("the peer is an AXL node, which does not support {0}")]
    NotForAxl(&'static str),
    #[error(
        "the AXL peer did not answer: it never does if it has no router or A2A server, \
         and it gives a call 30 s"
    )]
    AxlSilent,
    #[error("the URL and headers are over the limit of {0} bytes")]
    HeadTooLarge(usize),
    /// The fault is in what the caller sent.
    #[error(transparent)]
    Request(#[from] Problem),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Unreachable(_)
            | Error::Lost(_)
            | Error::Crowded
            | Error::Stopped
            | Error::Broken(_) => StatusCode::BAD_GATEWAY,
            Error::Request(problem) => return problem,
            Error::Busy(_) => StatusCode::SERVICE_UNAVAILABLE,
            Error::NotForAxl(_) => StatusCode::BAD_REQUEST,
            Error::HeadTooLarge(_) => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
            Error::AxlSilent => StatusCode::GATEWAY_TIMEOUT,
        };
        Self::new(status, error)
    }
}
