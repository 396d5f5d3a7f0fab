//! Collaborations. They record who was given a role; no route enforces one.

use chrono::Utc;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::{Call, Id, USUAL, nullable, word};
use super::error::{Error, Result};
use super::item::{Item, ItemReference, Kind};
use super::tables::{COLLABORATIONS, USERS};
use super::{item_edit, view};
use crate::sandbox::rows::{Fields, Row, fields};
use crate::sandbox::service::Response;
use crate::sandbox::time::Time;

#[derive(Deserialize)]
struct NewCollaboration {
    item: ItemReference,
    accessible_by: Grantee,
    role: Role,
    can_view_path: Option<bool>,
    is_access_only: Option<bool>,
    expires_at: Option<Time>,
}

#[derive(Deserialize)]
struct Changes {
    role: Option<Role>,
    status: Option<Status>,
    can_view_path: Option<bool>,
    #[serde(default, deserialize_with = "nullable")]
    expires_at: Option<Option<Time>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Grantee {
    User {
        id: Option<Id>,
        login: Option<String>,
    },
    Group {
        id: Id,
    },
}

#[derive(Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Role {
    Editor,
    Viewer,
    Previewer,
    Uploader,
    #[serde(rename = "previewer uploader")]
    PreviewerUploader,
    #[serde(rename = "viewer uploader")]
    ViewerUploader,
    #[serde(rename = "co-owner")]
    CoOwner,
    Owner,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    Accepted,
    Rejected,
}

/// A user accepts at once. An address that is nobody's login gets an invitation.
enum Invitee<'a> {
    User(Row),
    Address(&'a str),
}

impl<'a> Invitee<'a> {
    fn find(call: &Call, grantee: &'a Grantee) -> Result<Self> {
        match grantee {
            Grantee::Group { id } => Err(Error::not_found("group", id)),
            Grantee::User { id: Some(id), .. } => call.row(&USERS, id).map(Self::User),
            Grantee::User {
                login: Some(login), ..
            } if login.contains('@') => {
                let user = call.tx.matching(&USERS, "login", login).next();
                Ok(user.map_or(Self::Address(login), Self::User))
            }
            Grantee::User { .. } => Err(Error::bad_request(
                "accessible_by needs an id, or an email address as its login",
            )),
        }
    }

    fn has_access(&self, call: &Call, item: &Item) -> bool {
        let (column, value) = match self {
            Self::User(user) if user.str("id") == item.row.str("owned_by_id") => return true,
            Self::User(user) => ("accessible_by_id", user.str("id")),
            Self::Address(address) => ("invite_email", *address),
        };
        let existing = item.attached(call.tx, &COLLABORATIONS);
        (existing.iter()).any(|row| row.str(column) == value && row.str("status") != "rejected")
    }

    fn collaboration(&self, call: &Call, item: &Item, role: Role) -> Fields {
        let now = Utc::now();
        let mut fields = fields! {
            "item_id" => item.id(),
            "item_type" => item.kind.name(),
            "accessible_by_type" => "user",
            "role" => word(role),
            "created_by_id" => call.actor(),
            "created_at" => now,
            "modified_at" => now,
        };
        fields.extend(match self {
            Self::User(user) => fields! {
                "accessible_by_id" => user.str("id"),
                "status" => word(Status::Accepted),
                "acknowledged_at" => now,
            },
            Self::Address(address) => {
                fields! { "invite_email" => *address, "status" => word(Status::Pending) }
            }
        });
        fields
    }
}

pub fn create(call: &mut Call) -> Result<Response> {
    let new: NewCollaboration = call.body()?;
    let item = Item::find(call.tx, new.item.kind, &new.item.id)?;
    if item.is_root() {
        return Err(Error::bad_request("the root folder cannot be shared"));
    }
    if new.role == Role::Owner {
        let message = "only an existing collaborator can be made the owner";
        return Err(Error::bad_request(message));
    }
    let invitee = Invitee::find(call, &new.accessible_by)?;
    if invitee.has_access(call, &item) {
        let (code, message) = ("user_already_collaborator", "the user already has access");
        return Err(Error::new(StatusCode::BAD_REQUEST, code, message));
    }
    let mut fields = invitee.collaboration(call, &item, new.role);
    fields.set_some("can_view_path", new.can_view_path);
    fields.set_some("is_access_only", new.is_access_only);
    fields.set_some("expires_at", new.expires_at);
    let collaboration = call.insert(&COLLABORATIONS, fields);
    call.created(view(call, &collaboration))
}

pub fn get(call: &Call, id: &str) -> Result<Response> {
    call.ok(view(call, &call.row(&COLLABORATIONS, id)?))
}

pub fn update(call: &mut Call, id: &str) -> Result<Response> {
    let collaboration = call.row(&COLLABORATIONS, id)?;
    let changes: Changes = call.body()?;
    if changes.role == Some(Role::Owner) {
        return hand_over(call, &collaboration);
    }
    let now = Utc::now();
    let mut fields = fields! { "modified_at" => now };
    if let Some(status) = changes.status {
        let answered = !matches!(status, Status::Pending);
        fields.set("acknowledged_at", answered.then_some(now));
        fields.set("status", word(status));
    }
    fields.set_some("role", changes.role.map(word));
    fields.set_some("can_view_path", changes.can_view_path);
    fields.set_some("expires_at", changes.expires_at);
    let collaboration = call.tx.update(&collaboration, fields);
    call.ok(view(call, &collaboration))
}

/// Makes the collaborator the item's owner, and the former owner a co-owner.
fn hand_over(call: &mut Call, collaboration: &Row) -> Result<Response> {
    let item = Item::named_by(call.tx, collaboration);
    let item = item.ok_or_else(|| Error::not_found("item", collaboration.str("item_id")))?;
    let Some(heir) = collaboration.text("accessible_by_id") else {
        return Err(Error::bad_request("an invited address cannot be the owner"));
    };
    if let Some(former) = call.tx.get(&USERS, item.row.str("owned_by_id")) {
        let fields = Invitee::User(former).collaboration(call, &item, Role::CoOwner);
        call.insert(&COLLABORATIONS, fields);
    }
    let mut changes = item_edit::touched(call, &item);
    changes.set("owned_by_id", heir);
    call.tx.update(&item.row, changes);
    call.delete(&COLLABORATIONS, collaboration.str("id"))
}

pub fn list(call: &Call, kind: Kind, id: &str) -> Result<Response> {
    let all = Item::find(call.tx, kind, id)?.attached(call.tx, &COLLABORATIONS);
    let page = call.page(&all, USUAL, |collaboration| view(call, collaboration))?;
    Ok(Response::ok(&page))
}

fn view(call: &Call, collaboration: &Row) -> Value {
    let columns = [
        "role",
        "status",
        "invite_email",
        "can_view_path",
        "is_access_only",
        "expires_at",
        "acknowledged_at",
        "created_at",
        "modified_at",
    ];
    let others = json!({
        "item": Item::named_by(call.tx, collaboration).map(|item| item.mini(call.tx)),
        "accessible_by": view::user(call.tx, collaboration, "accessible_by_id"),
        "created_by": view::user(call.tx, collaboration, "created_by_id"),
    });
    view::object(collaboration, &columns, others)
}
