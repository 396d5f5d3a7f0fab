//! The parameters that Box's tools share.

use crate::sandbox::service::Parameter;

pub const fn text(name: &'static str, description: &'static str) -> Parameter {
    Parameter::body(name, "string", description)
}

pub const fn query(name: &'static str, description: &'static str) -> Parameter {
    Parameter::query(name, "string", description)
}

pub const fn item(description: &'static str) -> Parameter {
    let schema = r#"{"type": "object", "required": ["type", "id"],
        "properties": {"type": {"type": "string"}, "id": {"type": "string"}}}"#;
    Parameter::body("item", schema, description).required()
}

pub const FOLDER: Parameter = Parameter::path("id", "The folder's id. The root's is 0.");
pub const FILE: Parameter = Parameter::path("id", "The file's id.");
pub const COMMENT: Parameter = Parameter::path("id", "The comment's id.");
pub const TASK: Parameter = Parameter::path("id", "The task's id.");
pub const HUB: Parameter = Parameter::path("id", "The hub's id.");
pub const COLLECTION: Parameter = Parameter::path("id", "The collection's id.");
pub const COLLABORATION: Parameter = Parameter::path("id", "The collaboration's id.");

pub const FIELDS: Parameter = query("fields", "The fields to give, such as name,size,tags.");
pub const LIMIT: Parameter = Parameter::query("limit", "integer", "The size of a page.");
pub const OFFSET: Parameter = Parameter::query("offset", "integer", "How many entries to skip.");
pub const MARKER: Parameter = query("marker", "next_marker of the page before.");

pub const NAME: Parameter = text("name", "The name, with a file's extension.");
pub const DESCRIPTION: Parameter = text("description", "The description.");
pub const PARENT: Parameter = Parameter::body(
    "parent",
    r#"{"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}}"#,
    "The folder to put it in. The root's id is 0.",
);
pub const TAGS: Parameter =
    Parameter::body("tags", "string[]", "All of its tags, old ones included.");
pub const SHARED_LINK: Parameter = Parameter::body(
    "shared_link",
    r#"{"type": ["object", "null"],
        "properties": {"access": {"type": "string", "enum": ["open", "company", "collaborators"]}}}"#,
    "Makes or changes its shared link. Null removes it.",
);
pub const COLLECTIONS: Parameter = Parameter::body(
    "collections",
    "object[]",
    "All the collections that it is to be in, each as {id}.",
);
pub const CONTENT: Parameter = text("content", "The content, if it is text.");
pub const CONTENT_BASE64: Parameter = text("content_base64", "The content, in base64.");
pub const MESSAGE: Parameter = text("message", "The comment's text.").required();
pub const TASK_MESSAGE: Parameter = text("message", "What is to be done.");
pub const ACTION: Parameter = text("action", "review (the default) or complete.");
pub const DUE_AT: Parameter = text("due_at", "When it is due, in the form of RFC 3339.");
pub const COMPLETION_RULE: Parameter = text(
    "completion_rule",
    "all_assignees (the default) or any_assignee.",
);
pub const TITLE: Parameter = text("title", "The hub's title.");
pub const OPERATIONS: Parameter = Parameter::body(
    "operations",
    "object[]",
    "Each is {action: add or remove, item: {type: file or folder, id}}.",
)
.required();
pub const GRANTEE: Parameter = Parameter::body(
    "accessible_by",
    "object",
    "{type: user, id} or {type: user, login: an email address}.",
)
.required();
pub const ROLE: Parameter = text(
    "role",
    "editor, viewer, previewer, uploader, previewer uploader, viewer uploader or co-owner.",
);
pub const EXPIRES_AT: Parameter = text("expires_at", "When it ends, in the form of RFC 3339.");
