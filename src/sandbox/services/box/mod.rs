//! A replica of Box's content API.

mod call;
mod collaborations;
mod collections;
mod comments;
mod content;
mod error;
mod hubs;
mod item;
mod item_edit;
mod listing;
mod operations;
mod parameters;
mod search;
mod seed;
mod shared_link;
mod tables;
mod tasks;
mod view;

use http::StatusCode;

use self::call::Call;
use self::error::{Error, Result};
use self::item::Kind::{File, Folder};
use crate::sandbox::rows::Transaction;
use crate::sandbox::service::{Request, Response, Service};

/// The most that a request may hold, which bounds an upload.
const MAX_BODY: usize = 16 << 20;

pub static SERVICE: Service = Service {
    name: "box",
    tables: tables::ALL,
    users: &tables::USERS,
    email_column: "login",
    prepare: seed::prepare,
    templates: &[("box_default", include_str!("box_default.json"))],
    suites: &[include_str!("suite.json")],
    max_body: MAX_BODY,
    handle,
    refuse: |status, message| Error::of_status(status, message).into(),
    operations: operations::ALL,
};

fn handle(tx: &mut Transaction, request: &Request) -> Response {
    let segments = request.segments();
    let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
    let outcome = match &segments[..] {
        // Box's upload host has the longer prefix.
        ["2.0", path @ ..] | ["api", "2.0", path @ ..] => route(&mut Call { tx, request }, path),
        _ => Err(Error::of_status(
            StatusCode::NOT_FOUND,
            "Box's routes are below /2.0",
        )),
    };
    outcome.unwrap_or_else(Response::from)
}

fn route(call: &mut Call, path: &[&str]) -> Result<Response> {
    if let ["hubs" | "hub_items", ..] = path {
        hubs::check_version(call)?;
    }
    match (call.request.method.as_str(), path) {
        ("GET", ["users", "me"]) => view::me(call),
        ("GET", ["search"]) => search::search(call),

        ("POST", ["folders"]) => item_edit::create_folder(call),
        ("GET", ["folders", id]) => listing::get(call, Folder, id),
        ("PUT", ["folders", id]) => item_edit::update(call, Folder, id),
        ("DELETE", ["folders", id]) => item_edit::trash(call, Folder, id),
        ("GET", ["folders", id, "items"]) => listing::children(call, id),
        ("GET", ["folders", id, "collaborations"]) => collaborations::list(call, Folder, id),

        ("POST", ["files", "content"]) => content::upload(call),
        ("GET", ["files", id]) => listing::get(call, File, id),
        ("PUT", ["files", id]) => item_edit::update(call, File, id),
        ("DELETE", ["files", id]) => item_edit::trash(call, File, id),
        ("GET", ["files", id, "content" | "download"]) => content::download(call, id),
        ("POST", ["files", id, "content"]) => content::upload_version(call, id),
        ("GET", ["files", id, "comments"]) => comments::list(call, id),
        ("GET", ["files", id, "tasks"]) => tasks::list(call, id),
        ("GET", ["files", id, "collaborations"]) => collaborations::list(call, File, id),

        ("POST", ["comments"]) => comments::create(call),
        ("GET", ["comments", id]) => comments::get(call, id),
        ("PUT", ["comments", id]) => comments::update(call, id),
        ("DELETE", ["comments", id]) => call.delete(&tables::COMMENTS, id),

        ("POST", ["tasks"]) => tasks::create(call),
        ("GET", ["tasks", id]) => tasks::get(call, id),
        ("PUT", ["tasks", id]) => tasks::update(call, id),
        ("DELETE", ["tasks", id]) => call.delete(&tables::TASKS, id),

        ("POST", ["collaborations"]) => collaborations::create(call),
        ("GET", ["collaborations", id]) => collaborations::get(call, id),
        ("PUT", ["collaborations", id]) => collaborations::update(call, id),
        ("DELETE", ["collaborations", id]) => call.delete(&tables::COLLABORATIONS, id),

        ("GET", ["hubs"]) => hubs::list(call),
        ("POST", ["hubs"]) => hubs::create(call),
        ("GET", ["hubs", id]) => hubs::get(call, id),
        ("PUT", ["hubs", id]) => hubs::update(call, id),
        ("POST", ["hubs", id, "manage_items"]) => hubs::manage_items(call, id),
        ("GET", ["hub_items"]) => hubs::items(call),

        ("GET", ["collections"]) => collections::list(call),
        ("GET", ["collections", id]) => collections::get(call, id),
        ("GET", ["collections", id, "items"]) => collections::items(call, id),

        (method, _) => Err(Error::of_status(
            StatusCode::NOT_FOUND,
            format!("there is no route {method} {}", call.request.path),
        )),
    }
}
