//! A replica of Slack's Web API, for one workspace.

mod arguments;
mod blocks;
mod channels;
mod chat;
mod error;
mod history;
mod members;
mod operations;
mod page;
mod query;
mod reactions;
mod search;
mod tables;
mod ts;
mod users;

use http::StatusCode;
use serde_json::{Value, json};

use self::arguments::Arguments;
use self::error::{Error, Result};
use crate::sandbox::rows::Transaction;
use crate::sandbox::service::{Request, Response, Service};

pub static SERVICE: Service = Service {
    name: "slack",
    tables: tables::ALL,
    users: &tables::USERS,
    email_column: "email",
    prepare: tables::prepare,
    templates: &[("slack_default", include_str!("slack_default.json"))],
    suites: &[include_str!("suite.json")],
    max_body: 1 << 20,
    handle,
    refuse,
    operations: operations::ALL,
};

/// One call of a method.
struct Call<'a, 't> {
    tx: &'a mut Transaction<'t>,
    /// The acting user's id.
    actor: &'a str,
    arguments: &'a Arguments,
}

/// Gives the reply's fields, but for `ok`.
type Method = fn(&mut Call) -> Result<Value>;

fn method(name: &str) -> Option<Method> {
    Some(match name {
        "auth.test" => users::identify,
        "chat.delete" => chat::delete,
        "chat.postMessage" => chat::post,
        "chat.update" => chat::update,
        "conversations.archive" => channels::archive,
        "conversations.create" => channels::create,
        "conversations.history" => history::channel,
        "conversations.info" => channels::info,
        "conversations.invite" => members::invite,
        "conversations.join" => members::join,
        "conversations.kick" => members::kick,
        "conversations.leave" => members::leave,
        "conversations.list" => channels::list,
        "conversations.members" => members::list,
        "conversations.open" => members::open,
        "conversations.rename" => channels::rename,
        "conversations.replies" => history::thread,
        "conversations.setTopic" => channels::set_topic,
        "conversations.unarchive" => channels::unarchive,
        "reactions.add" => reactions::add,
        "reactions.get" => reactions::get,
        "reactions.remove" => reactions::remove,
        "search.all" => search::all,
        "search.messages" => search::messages,
        "users.conversations" => channels::of_user,
        "users.info" => users::info,
        "users.list" => users::list,
        _ => return None,
    })
}

fn handle(tx: &mut Transaction, request: &Request) -> Response {
    let name = request.path.trim_matches('/');
    let Some(method) = method(name.strip_prefix("api/").unwrap_or(name)) else {
        return Error::new("unsupported_endpoint").into_response(StatusCode::NOT_FOUND);
    };
    if !matches!(request.method.as_str(), "GET" | "POST") {
        return Error::new("method_not_allowed")
            .because("use GET or POST")
            .into_response(StatusCode::METHOD_NOT_ALLOWED);
    }
    let outcome = Arguments::of(request).and_then(|arguments| {
        method(&mut Call {
            tx,
            actor: &request.user,
            arguments: &arguments,
        })
    });
    match outcome {
        Ok(fields) => Response::ok(&merged(json!({ "ok": true }), fields)),
        Err(error) => error.into_response(StatusCode::OK),
    }
}

fn refuse(status: StatusCode, reason: &str) -> Response {
    let code = match status {
        StatusCode::PAYLOAD_TOO_LARGE => "request_too_large",
        _ if status.is_server_error() => "fatal_error",
        _ => "request_refused",
    };
    Error::new(code).because(reason).into_response(status)
}

/// The fields of two objects.
fn merged(mut first: Value, second: Value) -> Value {
    if let (Value::Object(first), Value::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}
