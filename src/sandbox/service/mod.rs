//! What a replica of a service is: a description of its tables and a function that answers calls.
//!
//! ```ignore
//! static NOTES: Table = Table::new("notes", &["id"], &[
//!     Column::text("id"),
//!     Column::text("author_id"),
//!     Column::boolean("is_pinned").default("false"),
//!     Column::timestamp("created_at"),
//! ])
//! .indexed(&["author_id"]);
//!
//! pub static SERVICE: Service = Service {
//!     name: "notes",
//!     tables: &[&USERS, &NOTES],
//!     users: &USERS,
//!     email_column: "email",
//!     prepare: |_| Ok(()),
//!     templates: &[("notes_default", include_str!("notes_default.json"))],
//!     suites: &[include_str!("suite.json")],
//!     max_body: 1 << 20,
//!     handle,
//!     refuse: |status, message| Response::json(status, &json!({ "error": message })),
//!     operations: &[Operation::new("pin_note", "POST", "/notes/{id}/pin", "Pins a note.", &[
//!         Parameter::path("id", "The note's id."),
//!     ])],
//! };
//!
//! fn handle(tx: &mut Transaction, request: &Request) -> Response {
//!     let segments = request.segments();
//!     let segments: Vec<&str> = segments.iter().map(|segment| &**segment).collect();
//!     match (request.method.as_str(), &segments[..]) {
//!         ("POST", ["notes", id, "pin"]) => match tx.get(&NOTES, *id) {
//!             Some(note) => {
//!                 let note = tx.update(&note, fields! { "is_pinned" => true });
//!                 Response::ok(&json!({ "id": note.str("id"), "pinned": note.flag("is_pinned") }))
//!             }
//!             None => Response::empty(StatusCode::NOT_FOUND),
//!         },
//!         _ => Response::empty(StatusCode::NOT_FOUND),
//!     }
//! }
//! ```
//!
//! A handler runs on a blocking thread, alone in its environment. What it wrote is stored before
//! its reply is sent, unless the reply is a refusal (status 400 and up, or
//! [`Response::refused`]), in which case nothing is. See [`Transaction`] for reading and writing.

mod budget;
mod multipart;
mod operation;
mod request;
mod response;
mod seed;

use http::StatusCode;

pub use budget::{Budget, Exhausted};
pub use multipart::FormPart;
pub use operation::{Encoded, Operation, Parameter, Place};
pub use request::Request;
pub use response::Response;
pub use seed::Seed;

use super::rows::{Table, Transaction};

pub struct Service {
    pub name: &'static str,
    pub tables: &'static [&'static Table],
    /// The table whose key is [`Request::user`]. Its first row acts by default.
    pub users: &'static Table,
    pub email_column: &'static str,
    /// Completes a seed before its rows are typed and checked. It also sees the empty seed of
    /// `{name}_base`. An error names the place, as in `notes[3]: …`.
    pub prepare: fn(&mut Seed) -> Result<(), String>,
    /// The name and the seed file of each built-in template. `{name}_base` needs no entry.
    pub templates: &'static [(&'static str, &'static str)],
    /// The built-in suite files.
    pub suites: &'static [&'static str],
    /// A longer body is refused unread, with 413.
    pub max_body: usize,
    pub handle: fn(&mut Transaction, &Request) -> Response,
    /// An error in the service's own form, for what the handler cannot see: a body over the limit,
    /// a full environment, or a write that spoilt the transaction.
    pub refuse: fn(StatusCode, &str) -> Response,
    /// The environment's MCP tools.
    pub operations: &'static [Operation],
}
