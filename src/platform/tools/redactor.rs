//! Blanking secrets out of what a server sends back.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde::Serialize;
use serde_json::Value;

use super::mask;
use crate::platform::api::{Error, Result};
use crate::web::path;

const BLANK: &str = "[redacted]";

/// A shorter setting, such as `DEBUG=1`, is no secret, and blanking it would garble replies.
const MIN_SETTING: usize = 8;

/// Each reply is searched once for each form of each.
const MAX_SETTINGS: usize = 64;

/// The forms of each secret, longest first.
#[derive(Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    /// For the secrets that [`mask`] finds in `settings`.
    pub fn of(settings: &impl Serialize) -> Self {
        Self::default().with_settings(&mask::secrets(settings))
    }

    /// For a caller who may not read `settings`, and so must not learn any value of theirs.
    pub fn for_strangers(settings: &impl Serialize) -> Self {
        Self::of(settings).with_settings(&mask::possible_secrets(settings))
    }

    fn with_settings(mut self, secrets: &[String]) -> Self {
        let secrets = secrets.iter().filter(|secret| secret.len() >= MIN_SETTING);
        for secret in secrets.take(MAX_SETTINGS) {
            // Without a scheme such as `Bearer`.
            let bare = secret
                .rsplit(' ')
                .next()
                .filter(|it| it.len() >= MIN_SETTING);
            self.add(bare.unwrap_or(secret));
            self.add(&path::decode(secret));
        }
        self
    }

    /// Also as it would be in a URL, in JSON text and in Basic credentials.
    pub fn add(&mut self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let forms = [
            secret.to_owned(),
            path::encode(secret).into_owned(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            escaped.to_owned(),
            escaped.replace('/', "\\/"),
            BASE64_STANDARD_NO_PAD.encode(secret),
        ];
        let password = secret.split_once(':').map(|(_, password)| password);
        let password = password.filter(|it| it.len() >= MIN_SETTING);
        for form in forms.into_iter().chain(password.map(str::to_owned)) {
            if !form.is_empty() && !self.0.contains(&form) {
                self.0.push(form);
            }
        }
        self.0.sort_by_key(|form| Reverse(form.len()));
    }

    pub fn finds(&self, text: &str) -> bool {
        self.0.iter().any(|form| text.contains(form))
    }

    pub fn text(&self, mut text: String) -> String {
        for form in &self.0 {
            if text.contains(form) {
                text = text.replace(form, BLANK);
            }
        }
        text
    }

    pub fn error(&self, mut error: Error) -> Error {
        error.message = self.text(error.message);
        error
    }

    pub fn outcome(&self, outcome: Result<Value>) -> Result<Value> {
        match outcome {
            Ok(value) if self.0.is_empty() => Ok(value),
            Ok(mut value) => {
                self.blank(&mut value);
                Ok(value)
            }
            Err(error) => Err(self.error(error)),
        }
    }

    /// In place, since nearly every reply holds no secret.
    fn blank(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(std::mem::take(text)),
            Value::Number(number) if self.0.contains(&number.to_string()) => *value = BLANK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.blank(field));
                if fields.keys().any(|name| self.finds(name)) {
                    let named = std::mem::take(fields).into_iter();
                    fields.extend(named.map(|(name, field)| (self.text(name), field)));
                }
            }
            _ => {}
        }
    }
}
