//! Watches. They are only recorded: nothing is ever sent to their address.

use chrono::{TimeDelta, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Body, Call, new_id, required};
use super::error::{Error, Result};
use super::moment::NOW;
use super::tables::CHANNELS;
use crate::sandbox::rows::fields;

const LIFETIME: TimeDelta = TimeDelta::days(7);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Channel {
    id: Option<String>,
    resource_id: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    address: Option<String>,
    token: Option<String>,
    /// Milliseconds, which Google writes as a string.
    #[serde(default)]
    expiration: Value,
    params: Option<Body>,
    payload: Option<bool>,
}

pub fn watch(call: &mut Call, resource: &str) -> Result<Value> {
    let channel: Channel = call.body()?;
    let id = required("id", channel.id.as_deref())?;
    if !matches!(
        required("type", channel.kind.as_deref())?,
        "web_hook" | "webhook"
    ) {
        return Err(Error::invalid("type must be web_hook."));
    }
    let address = required("address", channel.address.as_deref())?;
    let expiration = match &channel.expiration {
        Value::Null => Some((NOW + LIFETIME).timestamp_millis()),
        Value::String(digits) => digits.parse().ok(),
        number => number.as_i64(),
    };
    let expiration = expiration
        .ok_or_else(|| Error::invalid("expiration must be a Unix time in milliseconds."))?;
    if call.tx.get(&CHANNELS, id).is_some() {
        return Err(Error::duplicate("Channel", id));
    }
    let resource_id = new_id();
    call.tx.insert(
        &CHANNELS,
        fields! {
            "id" => id,
            "resource_id" => &resource_id,
            "resource_uri" => resource,
            "type" => "web_hook",
            "address" => address,
            "expiration" => expiration,
            "token" => channel.token.as_deref(),
            "params" => channel.params.map(Value::Object),
            "payload" => channel.payload.unwrap_or(false),
            "user_id" => call.user(),
            "created_at" => Utc::now(),
        },
    );
    let mut reply = json!({
        "kind": "api#channel",
        "id": id,
        "resourceId": resource_id,
        "resourceUri": resource,
        "expiration": expiration.to_string(),
    });
    if let Some(token) = channel.token {
        reply["token"] = token.into();
    }
    Ok(reply)
}

pub fn stop(call: &mut Call) -> Result<()> {
    let sent: Channel = call.body()?;
    let id = required("id", sent.id.as_deref())?;
    let resource = required("resourceId", sent.resource_id.as_deref())?;
    let channel = call
        .tx
        .get(&CHANNELS, id)
        .filter(|channel| channel.str("resource_id") == resource);
    let channel = channel.ok_or_else(|| Error::not_found("Channel", id))?;
    if channel
        .text("user_id")
        .is_some_and(|owner| owner != call.user())
    {
        return Err(Error::forbidden(
            "Only the user who made a channel can stop it.",
        ));
    }
    call.tx.delete(&channel);
    Ok(())
}
