//! What the user's browser shows in the end. Nothing from a request is written into a page.

use axum::response::{Html, IntoResponse, Response};
use http::header;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::platform::api::Query;

#[derive(Clone, Copy)]
pub enum Failure {
    Denied,
    NoCode,
    Failed,
}

impl Failure {
    pub fn code(self) -> &'static str {
        match self {
            Self::Denied => "provider_authorization_failed",
            Self::NoCode => "missing_authorization_code",
            Self::Failed => "callback_failed",
        }
    }

    fn explanation(self) -> &'static str {
        match self {
            Self::Denied => "Access was not given.",
            Self::NoCode => "The provider sent no authorization code.",
            Self::Failed => {
                "The link has expired or has been used, or the provider did not give a token."
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Cause {
    #[serde(default)]
    code: String,
}

pub async fn success() -> Response {
    page("Connected", "You can close this window.")
}

pub async fn error(Query(cause): Query<Cause>) -> Response {
    let mut known = [Failure::Denied, Failure::NoCode].into_iter();
    let failure = known.find(|failure| failure.code() == cause.code);
    let why = failure.unwrap_or(Failure::Failed).explanation();
    page("Not connected", &format!("{why} Start again to retry."))
}

fn page(title: &str, text: &str) -> Response {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    let html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8>\
         <meta name=viewport content='width=device-width'>\
         <meta name=color-scheme content='light dark'><title>{title}</title>\
         <body style='font-family:system-ui;max-width:30rem;margin:20vh auto;padding:1rem'>\
         <h1>{title}</h1><p>{text}</p>"
    );
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response()
}
