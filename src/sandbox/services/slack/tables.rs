//! Slack's tables.

use super::ts::Ts;
use crate::sandbox::rows::{Base, Cell, Column, Fields, Table, fields};
use crate::sandbox::service::Seed;

pub static ALL: &[&Table] = &[
    &TEAMS,
    &USERS,
    &USER_TEAMS,
    &CHANNELS,
    &MEMBERS,
    &MESSAGES,
    &REACTIONS,
];

pub static TEAMS: Table = Table::new(
    "teams",
    &["team_id"],
    &[
        Column::text("team_id"),
        Column::text("team_name"),
        Column::timestamp("created_at"),
    ],
);

pub static USERS: Table = Table::new(
    "users",
    &["user_id"],
    &[
        Column::text("user_id"),
        Column::text("username"),
        Column::text("email"),
        Column::text("real_name"),
        Column::text("display_name"),
        Column::text("timezone"),
        Column::text("title"),
        Column::timestamp("created_at"),
        Column::timestamp("last_login"),
        Column::boolean("is_active").default("true"),
        Column::boolean("is_bot").default("false"),
    ],
)
.indexed(&["email"]);

pub static USER_TEAMS: Table = Table::new(
    "user_teams",
    &["user_id", "team_id"],
    &[
        Column::text("user_id"),
        Column::text("team_id"),
        Column::text("role"),
    ],
)
.indexed(&["user_id"]);

pub static CHANNELS: Table = Table::new(
    "channels",
    &["channel_id"],
    &[
        Column::text("channel_id"),
        Column::text("channel_name"),
        Column::text("team_id"),
        Column::text("topic_text"),
        Column::text("purpose_text"),
        Column::timestamp("created_at"),
        Column::boolean("is_private").default("false"),
        Column::boolean("is_dm").default("false"),
        Column::boolean("is_gc").default("false"),
        Column::boolean("is_archived").default("false"),
    ],
)
.indexed(&["channel_name"]);

pub static MEMBERS: Table = Table::new(
    "channel_members",
    &["channel_id", "user_id"],
    &[
        Column::text("channel_id"),
        Column::text("user_id"),
        Column::timestamp("joined_at"),
    ],
)
.indexed(&["channel_id", "user_id"]);

/// Its rows are always in the order of their ids: a seed's are sorted, and each new id is the
/// highest. So the latest page of a channel is read without the rest.
pub static MESSAGES: Table = Table::new(
    "messages",
    &["message_id"],
    &[
        Column::text("message_id"),
        Column::text("parent_id"),
        Column::text("channel_id"),
        Column::text("user_id"),
        Column::text("message_text"),
        Column::text("type"),
        Column::text("ts"),
        Column::json("blocks"),
        Column::timestamp("created_at"),
    ],
)
.indexed(&["channel_id", "parent_id"]);

pub static REACTIONS: Table = Table::new(
    "message_reactions",
    &["message_id", "user_id", "reaction_type"],
    &[
        Column::text("message_id"),
        Column::text("user_id"),
        Column::text("reaction_type"),
        Column::timestamp("created_at"),
    ],
)
.indexed(&["message_id"]);

/// Gives a seed the workspace and the user without which no call makes sense, and sorts its
/// messages.
pub fn prepare(seed: &mut Seed) -> Result<(), String> {
    if seed.rows(TEAMS.name).is_empty() {
        let team = fields! { "team_id" => "T01WORKSPACE", "team_name" => "Workspace" };
        seed.rows(TEAMS.name).push(team);
    }
    if seed.rows(USERS.name).is_empty() {
        seed.rows(USERS.name).push(fields! {
            "user_id" => "U01AGENBOT9",
            "username" => "agent",
            "real_name" => "Sandbox Agent",
            "email" => "agent@example.com",
        });
    }
    let time = |message: &Fields| match message.get("message_id") {
        Some(Cell::Text(id)) => Ts::parse(id).unwrap_or_default(),
        _ => Ts::default(),
    };
    let messages = seed.rows(MESSAGES.name);
    if !messages.is_sorted_by_key(time) {
        // A fault must be named by its place in the file, which sorting loses.
        let unsorted = [(MESSAGES.name.to_owned(), messages.clone())];
        Base::build(&[&MESSAGES], unsorted.into()).map_err(|fault| format!("{fault:#}"))?;
        messages.sort_by_cached_key(time);
    }
    Ok(())
}
