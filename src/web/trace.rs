//! W3C trace context. A request's `traceparent` goes with every call that is made on its behalf,
//! and its trace id into every line that is logged meanwhile.

use futures_util::future::Either;
use http::{HeaderMap, HeaderName, HeaderValue};
use tracing::Instrument;

const PARENT: HeaderName = HeaderName::from_static("traceparent");
const STATE: HeaderName = HeaderName::from_static("tracestate");

tokio::task_local! {
    static CURRENT: Trace;
}

#[derive(Clone)]
pub struct Trace {
    parent: HeaderValue,
    state: Option<HeaderValue>,
}

impl Trace {
    /// A malformed one is ignored, as the standard asks.
    pub fn of(fields: &HeaderMap) -> Option<Self> {
        let parent = fields.get(PARENT)?;
        trace_id(parent)?;
        Some(Self {
            parent: parent.clone(),
            state: fields.get(STATE).cloned(),
        })
    }

    pub fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        // At this level it shows on lines of every level.
        let span = tracing::error_span!("trace", trace_id = trace_id(&self.parent));
        Box::pin(CURRENT.scope(self, work).instrument(span))
    }
}

fn trace_id(parent: &HeaderValue) -> Option<&str> {
    let is_hex = |text: &str, length| {
        text.len() == length && text.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id = |text: &str, length| is_hex(text, length) && text.contains(|c| c != '0');
    let mut fields = parent.to_str().ok()?.split('-');
    let [version, id, span, flags] = [(); 4].map(|()| fields.next().unwrap_or_default());
    (is_hex(version, 2) && is_id(id, 32) && is_id(span, 16) && is_hex(flags, 2)).then_some(id)
}

/// Has `work`, which is about to be spawned, stay in the current trace.
pub fn carry<F: Future>(work: F) -> impl Future<Output = F::Output> {
    match CURRENT.try_get() {
        Ok(trace) => Either::Left(trace.around(work)),
        Err(_) => Either::Right(work),
    }
}

/// Puts the current trace on an outgoing request that has none.
pub fn mark(fields: &mut HeaderMap) {
    let _ = CURRENT.try_with(|trace| {
        if !fields.contains_key(PARENT) {
            fields.insert(PARENT, trace.parent.clone());
            fields.extend(trace.state.clone().map(|state| (STATE, state)));
        }
    });
}
