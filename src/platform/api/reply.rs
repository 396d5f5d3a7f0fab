//! The wrappers that replies come in.

use axum::Json;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::web::openapi::{Operation, Output};

/// `{"data": X}`.
#[derive(Serialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Data<T> {
    pub data: T,
}

impl<T> Data<T> {
    pub fn new(data: T) -> Self {
        Self { data }
    }
}

impl<T: Serialize> IntoResponse for Data<T> {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

impl<T: JsonSchema> Output for Data<T> {
    fn describe(operation: &mut Operation) {
        operation.replies::<Self>();
    }
}

/// X's fields, for callers that follow the REST reference, and X again under `data`, for the SDK.
pub struct Both<T>(pub T);

impl<T: Serialize> IntoResponse for Both<T> {
    fn into_response(self) -> Response {
        #[derive(Serialize)]
        struct Reply<'a, T> {
            #[serde(flatten)]
            fields: &'a T,
            data: &'a T,
        }
        let (fields, data) = (&self.0, &self.0);
        Json(Reply { fields, data }).into_response()
    }
}

impl<T: JsonSchema> Output for Both<T> {
    fn describe(operation: &mut Operation) {
        let forms = [
            operation.reply_schema::<T>(),
            operation.reply_schema::<Data<T>>(),
        ];
        operation.replies_schema(json!({ "allOf": forms }));
    }
}

/// `{"success": true}`.
pub struct Success;

impl IntoResponse for Success {
    fn into_response(self) -> Response {
        crate::web::body::json(r#"{"success":true}"#)
    }
}

impl Output for Success {
    fn describe(operation: &mut Operation) {
        operation.replies_fields([("success", json!({ "const": true }))]);
    }
}
