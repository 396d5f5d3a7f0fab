//! Sandbox.

mod rows;
mod service;
mod services;

use axum::Router;
use axum::response::IntoResponse;

use crate::access::Class;
use crate::part::{Context, Part};

pub async fn open(_context: &Context<'_>) -> anyhow::Result<Part> {
    Ok(Part {
        class: Class::Sandbox,
        routes: Router::new(),
        refuse: IntoResponse::into_response,
        keys: None,
        closing: None,
    })
}
