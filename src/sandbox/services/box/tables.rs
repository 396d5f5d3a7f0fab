//! Box's tables.

use crate::sandbox::rows::{Column, Table};

pub static ALL: &[&Table] = &[
    &USERS,
    &COLLECTIONS,
    &FOLDERS,
    &FILES,
    &VERSIONS,
    &CONTENTS,
    &COMMENTS,
    &TASKS,
    &HUBS,
    &HUB_ITEMS,
    &COLLABORATIONS,
    &COLLECTED,
];

pub static USERS: Table = Table::new(
    "box_users",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("user"),
        Column::text("name"),
        Column::text("login"),
        Column::text("status").default("active"),
        Column::text("role").default("user"),
        Column::timestamp("created_at"),
        Column::timestamp("modified_at"),
    ],
)
.indexed(&["login"]);

pub static COLLECTIONS: Table = Table::new(
    "box_collections",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("collection"),
        Column::text("name"),
        Column::text("collection_type"),
    ],
);

/// The columns that files and folders share, and then a kind's own.
macro_rules! item_columns {
    ($kind:literal $(, $own:expr)* $(,)?) => {
        &[
            Column::text("id"),
            Column::text("type").default($kind),
            Column::text("name"),
            Column::text("description"),
            Column::integer("size").default("0"),
            Column::text("item_status").default("active"),
            Column::text("parent_id"),
            Column::text("created_by_id"),
            Column::text("modified_by_id"),
            Column::text("owned_by_id"),
            Column::text("etag"),
            Column::text("sequence_id"),
            Column::json("tags"),
            Column::json("collections"),
            Column::json("shared_link"),
            Column::timestamp("created_at"),
            Column::timestamp("modified_at"),
            Column::timestamp("trashed_at"),
            Column::timestamp("purged_at"),
            Column::timestamp("content_created_at"),
            Column::timestamp("content_modified_at"),
            $($own),*
        ]
    };
}

pub static FOLDERS: Table =
    Table::new("box_folders", &["id"], item_columns!("folder")).indexed(&["parent_id"]);

pub static FILES: Table = Table::new(
    "box_files",
    &["id"],
    item_columns!(
        "file",
        Column::text("sha_1"),
        Column::text("file_version_id"),
        Column::text("version_number"),
        Column::integer("comment_count").default("0"),
        Column::text("extension"),
        Column::json("lock"),
    ),
)
.indexed(&["parent_id"]);

pub static VERSIONS: Table = Table::new(
    "box_file_versions",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("file_version"),
        Column::text("file_id"),
        Column::text("version_number"),
        Column::text("sha_1"),
        Column::integer("size"),
        Column::text("name"),
        Column::text("modified_by_id"),
        Column::timestamp("created_at"),
        Column::timestamp("modified_at"),
    ],
)
.indexed(&["file_id"]);

pub static CONTENTS: Table = Table::new(
    "box_file_contents",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("file_content"),
        Column::text("version_id"),
        Column::bytes("content"),
        Column::text("content_type"),
    ],
)
.indexed(&["version_id"]);

pub static COMMENTS: Table = Table::new(
    "box_comments",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("comment"),
        Column::text("message"),
        Column::text("tagged_message"),
        Column::text("file_id"),
        Column::text("item_id"),
        Column::text("item_type"),
        Column::boolean("is_reply_comment").default("false"),
        Column::text("created_by_id"),
        Column::timestamp("created_at"),
        Column::timestamp("modified_at"),
    ],
)
.indexed(&["file_id"]);

pub static TASKS: Table = Table::new(
    "box_tasks",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("task"),
        Column::text("message"),
        Column::text("action").default("review"),
        Column::boolean("is_completed").default("false"),
        Column::text("completion_rule").default("all_assignees"),
        Column::text("item_id"),
        Column::text("item_type"),
        Column::timestamp("due_at"),
        Column::text("created_by_id"),
        Column::timestamp("created_at"),
    ],
)
.indexed(&["item_id"]);

pub static HUBS: Table = Table::new(
    "box_hubs",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("hubs"),
        Column::text("title"),
        Column::text("description"),
        Column::text("created_by_id"),
        Column::text("updated_by_id"),
        Column::timestamp("created_at"),
        Column::timestamp("updated_at"),
        Column::boolean("is_ai_enabled").default("false"),
        Column::boolean("is_collaboration_restricted_to_enterprise").default("false"),
        Column::boolean("can_non_owners_invite").default("true"),
        Column::boolean("can_shared_link_be_created").default("true"),
        Column::integer("view_count").default("0"),
    ],
);

pub static HUB_ITEMS: Table = Table::new(
    "box_hub_items",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("hub_item"),
        Column::text("hub_id"),
        Column::text("item_id"),
        Column::text("item_type"),
        Column::text("item_name"),
        Column::integer("position"),
        Column::text("added_by_id"),
        Column::timestamp("added_at"),
    ],
)
.indexed(&["hub_id", "item_id"]);

pub static COLLABORATIONS: Table = Table::new(
    "box_collaborations",
    &["id"],
    &[
        Column::text("id"),
        Column::text("type").default("collaboration"),
        Column::text("item_id"),
        Column::text("item_type"),
        Column::text("accessible_by_id"),
        Column::text("accessible_by_type"),
        Column::text("invite_email"),
        Column::text("role"),
        Column::text("status"),
        Column::boolean("can_view_path").default("false"),
        Column::boolean("is_access_only").default("false"),
        Column::timestamp("expires_at"),
        Column::timestamp("acknowledged_at"),
        Column::text("created_by_id"),
        Column::timestamp("created_at"),
        Column::timestamp("modified_at"),
    ],
)
.indexed(&["item_id"]);

/// An index of the `collections` of files and folders.
pub static COLLECTED: Table = Table::new(
    "_box_collected",
    &["collection_id", "item_type", "item_id"],
    &[
        Column::text("collection_id"),
        Column::text("item_type"),
        Column::text("item_id"),
    ],
)
.indexed(&["collection_id"])
.hidden();
