//! A request's body, counted as it arrives. A length that is only declared costs nobody anything.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use bytes::Bytes;
use http_body::{Frame, SizeHint};

use crate::transport::room::{Lease, Tenant};

pub struct Arrival {
    pub body: Body,
    pub tenant: Arc<Tenant>,
    /// Shared, since the bytes outlive the body that brought them.
    pub memory: Arc<Lease>,
    /// How many more bytes count against the lease.
    pub uncounted: usize,
}

impl http_body::Body for Arrival {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose()?;
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
            let counted = data.len().min(self.uncounted);
            self.uncounted -= counted;
            self.memory.grow(counted);
            self.tenant.received(data.len());
        }
        if frame.is_none() || self.body.is_end_stream() {
            self.tenant.serve();
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
