//! Box's routes, as tools.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use super::hubs::VERSION;
use super::parameters::*;
use crate::sandbox::service::{Encoded, Operation, Parameter};

pub static ALL: &[Operation] = &[
    Operation::new(
        "get_current_user",
        "GET",
        "/2.0/users/me",
        "Says who the acting user is.",
        &[],
    ),
    Operation::new(
        "search",
        "GET",
        "/2.0/search",
        "Finds files and folders whose name or description holds a text. It does not search contents.",
        &[
            query("query", "The text, in any case.").required(),
            query("type", "file or folder."),
            query("file_extensions", "Extensions, separated by commas."),
            query(
                "ancestor_folder_ids",
                "Only below these folders, separated by commas.",
            ),
            FIELDS,
            LIMIT,
            OFFSET,
        ],
    ),
    Operation::new(
        "get_folder",
        "GET",
        "/2.0/folders/{id}",
        "Describes a folder.",
        &[FOLDER, FIELDS],
    ),
    Operation::new(
        "list_folder_items",
        "GET",
        "/2.0/folders/{id}/items",
        "Lists a folder's items, folders first.",
        &[
            FOLDER,
            FIELDS,
            query("sort", "name (the default), id, date or size."),
            query("direction", "ASC or DESC."),
            LIMIT,
            OFFSET,
        ],
    ),
    Operation::new(
        "create_folder",
        "POST",
        "/2.0/folders",
        "Creates a folder.",
        &[NAME.required(), PARENT.required()],
    ),
    Operation::new(
        "update_folder",
        "PUT",
        "/2.0/folders/{id}",
        "Renames, moves, describes, tags, shares or favorites a folder.",
        &[
            FOLDER,
            NAME,
            DESCRIPTION,
            PARENT,
            TAGS,
            SHARED_LINK,
            COLLECTIONS,
        ],
    ),
    Operation::new(
        "delete_folder",
        "DELETE",
        "/2.0/folders/{id}",
        "Moves a folder to the trash.",
        &[FOLDER],
    ),
    Operation::new(
        "get_file",
        "GET",
        "/2.0/files/{id}",
        "Describes a file.",
        &[FILE, FIELDS],
    ),
    Operation::new(
        "update_file",
        "PUT",
        "/2.0/files/{id}",
        "Renames, moves, describes, tags, shares or favorites a file.",
        &[
            FILE,
            NAME,
            DESCRIPTION,
            PARENT,
            TAGS,
            SHARED_LINK,
            COLLECTIONS,
        ],
    ),
    Operation::new(
        "delete_file",
        "DELETE",
        "/2.0/files/{id}",
        "Moves a file to the trash.",
        &[FILE],
    ),
    Operation::new(
        "download_file",
        "GET",
        "/2.0/files/{id}/content",
        "Gives a file's content.",
        &[FILE, query("version", "The id of an earlier version.")],
    ),
    Operation::new(
        "upload_file",
        "POST",
        "/2.0/files/content",
        "Creates a file. Give content or content_base64.",
        &[NAME.required(), PARENT.required(), CONTENT, CONTENT_BASE64],
    )
    .encoded_by(upload_form),
    Operation::new(
        "upload_file_version",
        "POST",
        "/2.0/files/{id}/content",
        "Replaces a file's content with a new version. Give content or content_base64.",
        &[FILE, NAME, CONTENT, CONTENT_BASE64],
    )
    .encoded_by(upload_form),
    Operation::new(
        "list_file_comments",
        "GET",
        "/2.0/files/{id}/comments",
        "Lists a file's comments.",
        &[FILE, LIMIT, OFFSET],
    ),
    Operation::new(
        "create_comment",
        "POST",
        "/2.0/comments",
        "Comments on a file, or replies to a comment.",
        &[item("The file or the comment."), MESSAGE],
    ),
    Operation::new(
        "get_comment",
        "GET",
        "/2.0/comments/{id}",
        "Gives a comment.",
        &[COMMENT],
    ),
    Operation::new(
        "update_comment",
        "PUT",
        "/2.0/comments/{id}",
        "Replaces a comment's text.",
        &[COMMENT, MESSAGE],
    ),
    Operation::new(
        "delete_comment",
        "DELETE",
        "/2.0/comments/{id}",
        "Deletes a comment.",
        &[COMMENT],
    ),
    Operation::new(
        "list_file_tasks",
        "GET",
        "/2.0/files/{id}/tasks",
        "Lists a file's tasks.",
        &[FILE, LIMIT, OFFSET],
    ),
    Operation::new(
        "create_task",
        "POST",
        "/2.0/tasks",
        "Creates a task on a file.",
        &[
            item("The file."),
            TASK_MESSAGE,
            ACTION,
            DUE_AT,
            COMPLETION_RULE,
        ],
    ),
    Operation::new(
        "get_task",
        "GET",
        "/2.0/tasks/{id}",
        "Gives a task.",
        &[TASK],
    ),
    Operation::new(
        "update_task",
        "PUT",
        "/2.0/tasks/{id}",
        "Edits or completes a task.",
        &[
            TASK,
            TASK_MESSAGE,
            ACTION,
            DUE_AT,
            COMPLETION_RULE,
            Parameter::body("is_completed", "boolean", "Whether it is done."),
        ],
    ),
    Operation::new(
        "delete_task",
        "DELETE",
        "/2.0/tasks/{id}",
        "Deletes a task.",
        &[TASK],
    ),
    Operation::new(
        "list_hubs",
        "GET",
        "/2.0/hubs",
        "Lists hubs.",
        &[
            query("query", "Only those whose title or description holds this."),
            LIMIT,
            MARKER,
        ],
    )
    .with_headers(&[VERSION]),
    Operation::new(
        "create_hub",
        "POST",
        "/2.0/hubs",
        "Creates a hub.",
        &[TITLE.required(), DESCRIPTION],
    )
    .with_headers(&[VERSION]),
    Operation::new(
        "get_hub",
        "GET",
        "/2.0/hubs/{id}",
        "Describes a hub.",
        &[HUB],
    )
    .with_headers(&[VERSION]),
    Operation::new(
        "update_hub",
        "PUT",
        "/2.0/hubs/{id}",
        "Edits a hub.",
        &[HUB, TITLE, DESCRIPTION],
    )
    .with_headers(&[VERSION]),
    Operation::new(
        "list_hub_items",
        "GET",
        "/2.0/hub_items",
        "Lists the files and folders in a hub.",
        &[query("hub_id", "The hub's id.").required(), LIMIT, MARKER],
    )
    .with_headers(&[VERSION]),
    Operation::new(
        "manage_hub_items",
        "POST",
        "/2.0/hubs/{id}/manage_items",
        "Adds files and folders to a hub, or removes them.",
        &[HUB, OPERATIONS],
    )
    .with_headers(&[VERSION]),
    Operation::new(
        "list_collections",
        "GET",
        "/2.0/collections",
        "Lists collections, such as Favorites.",
        &[],
    ),
    Operation::new(
        "get_collection",
        "GET",
        "/2.0/collections/{id}",
        "Describes a collection.",
        &[COLLECTION],
    ),
    Operation::new(
        "list_collection_items",
        "GET",
        "/2.0/collections/{id}/items",
        "Lists the files and folders in a collection.",
        &[COLLECTION, FIELDS, LIMIT, OFFSET],
    ),
    Operation::new(
        "create_collaboration",
        "POST",
        "/2.0/collaborations",
        "Gives a user a role on a file or a folder.",
        &[
            item("The file or the folder."),
            GRANTEE,
            ROLE.required(),
            EXPIRES_AT,
        ],
    ),
    Operation::new(
        "get_collaboration",
        "GET",
        "/2.0/collaborations/{id}",
        "Gives a collaboration.",
        &[COLLABORATION],
    ),
    Operation::new(
        "update_collaboration",
        "PUT",
        "/2.0/collaborations/{id}",
        "Changes a collaboration. The role owner hands the item over.",
        &[
            COLLABORATION,
            ROLE,
            EXPIRES_AT,
            text("status", "pending, accepted or rejected."),
        ],
    ),
    Operation::new(
        "delete_collaboration",
        "DELETE",
        "/2.0/collaborations/{id}",
        "Takes a collaborator's access away.",
        &[COLLABORATION],
    ),
    Operation::new(
        "list_file_collaborations",
        "GET",
        "/2.0/files/{id}/collaborations",
        "Lists a file's collaborations.",
        &[FILE, LIMIT, OFFSET],
    ),
    Operation::new(
        "list_folder_collaborations",
        "GET",
        "/2.0/folders/{id}/collaborations",
        "Lists a folder's collaborations.",
        &[FOLDER, LIMIT, OFFSET],
    ),
];

/// Makes an upload's form: the content is its file, and the other arguments are its attributes.
fn upload_form(arguments: &Map<String, Value>) -> Result<Encoded, String> {
    let mut attributes = arguments.clone();
    let mut take = |name| attributes.remove(name).filter(|value| !value.is_null());
    let content = match (take(CONTENT.name), take(CONTENT_BASE64.name)) {
        (Some(Value::String(text)), None) => text.into_bytes(),
        (None, Some(Value::String(text))) => BASE64_STANDARD
            .decode(text)
            .map_err(|error| format!("content_base64 is not base64: {error}"))?,
        _ => return Err("give either content or content_base64, as a string".into()),
    };
    let boundary = format!("{:032x}", rand::random::<u128>());
    let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let attributes = Value::Object(attributes);
    let head = format!("{part}\"attributes\"\r\n\r\n{attributes}\r\n{part}\"file\"\r\n\r\n");
    let tail = format!("\r\n--{boundary}--\r\n");
    Ok(Encoded {
        content_type: format!("multipart/form-data; boundary={boundary}"),
        body: [head.as_bytes(), &content, tail.as_bytes()].concat(),
    })
}
