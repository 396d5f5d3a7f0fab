//! Google Calendar's API, version 3.

mod acl;
mod agenda;
mod batch;
mod calendar_list;
mod calendars;
mod call;
mod channels;
mod colors;
mod error;
mod event;
mod events;
mod free_busy;
mod listing;
mod moment;
mod operations;
mod phrase;
mod property;
mod recurrence;
mod role;
mod settings;
mod tables;

use http::StatusCode;

use self::call::Call;
use self::error::{Error, Result};
use self::role::Role;
use crate::sandbox::rows::Transaction;
use crate::sandbox::service::{Budget, Request, Response, Service};

pub static SERVICE: Service = Service {
    name: "calendar",
    tables: tables::ALL,
    users: &tables::USERS,
    email_column: "email",
    prepare: tables::prepare,
    templates: &[("calendar_default", include_str!("calendar_default.json"))],
    suites: &[include_str!("suite.json")],
    max_body: 4 << 20,
    handle,
    refuse: |status, message| Error::new(status, "invalid", message).into(),
    operations: operations::ALL,
};

/// For one call or one whole batch. A step is a row read or a day that a recurrence passes over.
const STEPS: usize = 250_000;

fn handle(tx: &mut Transaction, request: &Request) -> Response {
    let budget = Budget::new(STEPS);
    if request.method == "POST" && request.path.trim_end_matches('/') == "/batch/calendar/v3" {
        return batch::run(tx, request, &budget).unwrap_or_else(Response::from);
    }
    answer(tx, request, &budget)
}

fn answer(tx: &mut Transaction, request: &Request, budget: &Budget) -> Response {
    route(&mut Call::new(tx, request, budget)).unwrap_or_else(Response::from)
}

fn route(call: &mut Call) -> Result<Response> {
    let request = call.request;
    let segments = request.segments();
    let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
    let segments = segments
        .strip_prefix(&["calendar", "v3"])
        .unwrap_or(&segments);
    let method = request.method.as_str();
    let reply = match (method, segments) {
        ("POST", ["calendars"]) => calendars::insert(call),
        ("GET", ["calendars", id]) => calendars::get(call, id),
        ("PUT" | "PATCH", ["calendars", id]) => calendars::edit(call, id),
        ("DELETE", ["calendars", id]) => return calendars::delete(call, id).map(no_content),
        ("POST", ["calendars", id, "clear"]) => return calendars::clear(call, id).map(no_content),

        ("GET", ["users", "me", "calendarList"]) => calendar_list::list(call),
        ("POST", ["users", "me", "calendarList"]) => calendar_list::insert(call),
        ("GET", ["users", "me", "calendarList", id]) => calendar_list::get(call, id),
        ("PUT" | "PATCH", ["users", "me", "calendarList", id]) => calendar_list::edit(call, id),
        ("DELETE", ["users", "me", "calendarList", id]) => {
            return calendar_list::delete(call, id).map(no_content);
        }

        ("GET", ["calendars", id, "events"]) => agenda::list(call, id),
        ("GET", ["calendars", id, "events", event, "instances"]) => {
            agenda::instances(call, id, event)
        }
        ("POST", ["calendars", id, "events"]) => events::insert(call, id),
        ("POST", ["calendars", id, "events", "import"]) => events::import(call, id),
        ("POST", ["calendars", id, "events", "quickAdd"]) => events::quick_add(call, id),
        ("GET", ["calendars", id, "events", event]) => events::get(call, id, event),
        ("PUT" | "PATCH", ["calendars", id, "events", event]) => events::edit(call, id, event),
        ("DELETE", ["calendars", id, "events", event]) => {
            return events::delete(call, id, event).map(no_content);
        }
        ("POST", ["calendars", id, "events", event, "move"]) => events::relocate(call, id, event),

        ("GET", ["calendars", id, "acl"]) => acl::list(call, id),
        ("POST", ["calendars", id, "acl"]) => acl::insert(call, id),
        ("GET", ["calendars", id, "acl", rule]) => acl::get(call, id, rule),
        ("PUT" | "PATCH", ["calendars", id, "acl", rule]) => acl::edit(call, id, rule),
        ("DELETE", ["calendars", id, "acl", rule]) => {
            return acl::delete(call, id, rule).map(no_content);
        }

        ("POST", ["calendars", id, part @ ("events" | "acl"), "watch"]) => {
            let calendar = call.calendar(id, Role::Reader)?;
            channels::watch(call, &format!("/calendars/{}/{part}", calendar.str("id")))
        }
        ("POST", ["users", "me", "calendarList", "watch"]) => {
            channels::watch(call, "/users/me/calendarList")
        }
        ("POST", ["users", "me", "settings", "watch"]) => {
            channels::watch(call, &format!("/users/{}/settings", request.user))
        }
        ("POST", ["channels", "stop"]) => return channels::stop(call).map(no_content),

        ("POST", ["freeBusy"]) => free_busy::query(call),
        ("GET", ["colors"]) => Ok(colors::palettes()),
        ("GET", ["users", "me", "settings"]) => settings::list(call),
        ("GET", ["users", "me", "settings", name]) => settings::get(call, name),
        _ => Err(Error::not_found(
            "Method",
            &format!("{method} {}", request.path),
        )),
    }?;
    if method == "GET"
        && request
            .header("if-none-match")
            .is_some_and(|etag| reply["etag"] == etag)
    {
        return Ok(Response::empty(StatusCode::NOT_MODIFIED));
    }
    Ok(Response::ok(&reply))
}

fn no_content((): ()) -> Response {
    Response::empty(StatusCode::NO_CONTENT)
}
