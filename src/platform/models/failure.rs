//! Why a call of a model failed, in words that are safe to show.

use std::time::Duration;

use chrono::DateTime;
use genai::webc;
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::{Model, relay};
use crate::platform::api::{Error, Time};
use crate::web::{causes, headers};

/// How providers and local servers say that a prompt is too long.
const OVERFLOWS: [&str; 7] = [
    "context length",
    "context_length",
    "context size",
    "context limit",
    "context window",
    "prompt is too long",
    "maximum number of tokens",
];

pub struct Failure {
    pub error: Error,
    /// The prompt did not fit the model's context.
    pub is_overflow: bool,
    pub(super) is_passing: bool,
    pub(super) retry_after: Option<Duration>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            is_overflow: false,
            is_passing: false,
            retry_after: None,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Model {
    /// `cause` may quote the provider, which may quote the key.
    pub(super) fn failure(&self, cause: &str) -> Failure {
        let url = self.base_url.url();
        let key = self.key.as_ref().map(|key| key.reveal());
        let secrets = [key, url.password(), url.query()].into_iter().flatten();
        let secrets = secrets.filter(|secret| !secret.is_empty());
        let cause = secrets.fold(cause.to_owned(), |text, it| text.replace(it, "****"));
        let (provider, id) = (self.name.provider, &self.name.model_id);
        Error::bad_gateway(format_args!("the model {provider}/{id} {cause:.600}")).into()
    }

    /// The library's own texts are no use here: some quote the whole request, or the URL.
    pub(super) fn explain(&self, error: genai::Error) -> Failure {
        use genai::Error::*;
        match error {
            HttpError {
                status,
                body,
                headers,
                ..
            }
            | WebModelCall {
                webc_error:
                    webc::Error::ResponseFailedStatus {
                        status,
                        body,
                        headers,
                    },
                ..
            } => self.refusal(status, &body, &headers),
            WebModelCall {
                webc_error: webc::Error::Reqwest(error),
                ..
            } => self.breakdown(error),
            WebStream { error, .. } => match error.downcast::<genai::Error>() {
                Ok(error) => self.explain(*error),
                Err(error) => match error.downcast::<reqwest::Error>() {
                    Ok(error) => self.breakdown(*error),
                    Err(_) => self.failure("sent a stream that cannot be read"),
                },
            },
            ChatResponse { body, .. } => self.complaint(&body),
            WebModelCall { .. } | ChatResponseGeneration { .. } | StreamParse { .. } => {
                self.failure("sent a reply that is not in its provider's format")
            }
            other => self.failure(&format!("cannot be called: {other}")),
        }
    }

    /// An error in the body of a reply whose status was a success.
    pub(super) fn complaint(&self, body: &Value) -> Failure {
        let words = words(body);
        Failure {
            is_passing: words.to_lowercase().contains("overloaded"),
            ..self.failure(&format!("reported an error: {words}"))
        }
    }

    fn refusal(&self, status: StatusCode, body: &str, fields: &HeaderMap) -> Failure {
        let words = serde_json::from_str(body).map_or_else(|_| body.to_owned(), |it| words(&it));
        let retry_after = retry_after(fields);
        let cause = match (status.as_u16(), retry_after) {
            _ if fields.contains_key(relay::FAILURE) => words.clone(),
            // Providers quote a part of a key that they refuse.
            (401, _) => format!("answered {status}: check its key"),
            (_, Some(wait)) => format!("answered {status}, retry after {wait:.0?}: {words}"),
            _ => format!("answered {status}: {words}"),
        };
        let words = words.to_lowercase();
        let is_overflow = status == 413 || OVERFLOWS.iter().any(|it| words.contains(it));
        Failure {
            is_overflow,
            is_passing: !is_overflow && matches!(status.as_u16(), 408 | 429 | 500 | 502..),
            retry_after,
            ..self.failure(&cause)
        }
    }

    fn breakdown(&self, error: reqwest::Error) -> Failure {
        let is_early = error.is_request();
        let what = if is_early {
            "cannot be reached"
        } else {
            "was cut short"
        };
        Failure {
            // A connection that was kept may have been closed meanwhile.
            is_passing: is_early && !error.is_connect(),
            ..self.failure(&format!("{what}: {}", causes(&error.without_url())))
        }
    }
}

fn words(body: &Value) -> String {
    let places = [
        "/error/message",
        "/0/error/message",
        "/message",
        "/error",
        "/detail",
        "",
    ];
    let mut found = places.iter().filter_map(|at| body.pointer(at)?.as_str());
    found.next().map_or_else(|| body.to_string(), str::to_owned)
}

/// In seconds, or as a date.
fn retry_after(fields: &HeaderMap) -> Option<Duration> {
    let text = headers::text(fields, "retry-after")?;
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let then = DateTime::parse_from_rfc2822(text).ok()?.to_utc();
            Some(Time::from(then).since(Time::now()))
        }
    }
}
