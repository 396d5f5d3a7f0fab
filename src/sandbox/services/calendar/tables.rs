//! The tables, whose names and columns assertions rely on.

use crate::sandbox::rows::{Cell, Column, Table, fields};
use crate::sandbox::service::Seed;

pub const ALL: &[&Table] = &[
    &USERS,
    &SETTINGS,
    &CALENDARS,
    &ENTRIES,
    &EVENTS,
    &ATTENDEES,
    &OWN_GUESTS,
    &RULES,
    &CHANNELS,
];

const ID: Column = Column::text("id");
const ETAG: Column = Column::text("etag");
const CREATED: Column = Column::timestamp("created_at");
const UPDATED: Column = Column::timestamp("updated_at");
const DELETED: Column = Column::boolean("deleted").default("false");

pub static USERS: Table = Table::new(
    "calendar_users",
    &["id"],
    &[
        ID,
        Column::text("email"),
        Column::text("display_name"),
        Column::boolean("self"),
        CREATED,
        UPDATED,
    ],
)
.indexed(&["email"]);

pub static SETTINGS: Table = Table::new(
    "calendar_settings",
    &["id"],
    &[
        Column::integer("id"),
        Column::text("user_id"),
        Column::text("setting_id"),
        Column::text("value"),
        ETAG,
    ],
)
.indexed(&["user_id"]);

pub static CALENDARS: Table = Table::new(
    "calendars",
    &["id"],
    &[
        ID,
        Column::text("summary"),
        Column::text("description"),
        Column::text("location"),
        Column::text("time_zone"),
        Column::text("owner_id"),
        Column::text("data_owner"),
        DELETED,
        ETAG,
        CREATED,
        UPDATED,
    ],
);

pub static ENTRIES: Table = Table::new(
    "calendar_list_entries",
    &["id"],
    &[
        ID,
        Column::text("user_id"),
        Column::text("calendar_id"),
        Column::text("access_role"),
        Column::text("summary_override"),
        Column::text("color_id"),
        Column::text("background_color"),
        Column::text("foreground_color"),
        Column::boolean("hidden").default("false"),
        Column::boolean("selected").default("true"),
        Column::boolean("primary").default("false"),
        DELETED,
        Column::json("default_reminders"),
        Column::json("notification_settings"),
        ETAG,
        CREATED,
        UPDATED,
    ],
)
.indexed(&["user_id", "calendar_id"]);

pub static EVENTS: Table = Table::new(
    "calendar_events",
    &["id"],
    &[
        ID,
        Column::text("calendar_id"),
        Column::text("status").default("confirmed"),
        Column::text("summary"),
        Column::text("description"),
        Column::text("location"),
        Column::text("color_id"),
        Column::text("ical_uid"),
        Column::integer("sequence").default("0"),
        Column::text("recurring_event_id"),
        Column::text("transparency").default("opaque"),
        Column::text("visibility").default("default"),
        Column::text("event_type").default("default"),
        Column::text("creator_id"),
        Column::text("creator_email"),
        Column::text("organizer_id"),
        Column::text("organizer_email"),
        Column::json("start"),
        Column::json("end"),
        Column::json("recurrence"),
        Column::json("original_start_time"),
        Column::json("reminders"),
        Column::timestamp("start_datetime"),
        Column::timestamp("end_datetime"),
        Column::date("start_date"),
        Column::date("end_date"),
        Column::text("html_link"),
        Column::boolean("guests_can_modify").default("false"),
        Column::boolean("guests_can_invite_others").default("true"),
        Column::boolean("guests_can_see_other_guests").default("true"),
        Column::json("extended_properties"),
        Column::json("conference_data"),
        Column::json("attachments"),
        Column::json("source"),
        ETAG,
        CREATED,
        UPDATED,
    ],
)
.indexed(&["calendar_id", "recurring_event_id", "ical_uid"]);

pub static ATTENDEES: Table = Table::new(
    "calendar_event_attendees",
    &["id"],
    &[
        Column::integer("id"),
        Column::text("event_id"),
        Column::text("email"),
        Column::text("display_name"),
        Column::text("response_status").default("needsAction"),
        Column::boolean("optional").default("false"),
        Column::boolean("organizer").default("false"),
    ],
)
.indexed(&["event_id"]);

/// The instances that were given attendees of their own. The others show those of their series.
pub static OWN_GUESTS: Table = Table::new("_own_guests", &["id"], &[ID]).hidden();

pub static RULES: Table = Table::new(
    "calendar_acl_rules",
    &["id"],
    &[
        ID,
        Column::text("calendar_id"),
        Column::text("role"),
        Column::text("scope_type"),
        Column::text("scope_value"),
        DELETED,
        ETAG,
        CREATED,
        UPDATED,
    ],
)
.indexed(&["calendar_id"]);

pub static CHANNELS: Table = Table::new(
    "calendar_channels",
    &["id"],
    &[
        ID,
        Column::text("resource_id"),
        Column::text("resource_uri"),
        Column::text("type"),
        Column::text("address"),
        Column::integer("expiration"),
        Column::text("token"),
        Column::json("params"),
        Column::boolean("payload").default("false"),
        Column::text("user_id"),
        CREATED,
    ],
);

pub fn prepare(seed: &mut Seed) -> Result<(), String> {
    if seed.tables.values().all(Vec::is_empty) {
        add_first_user(seed);
    }
    for table in [&ATTENDEES, &SETTINGS] {
        let rows = seed.rows(table.name);
        let ids = rows.iter().filter_map(|row| match row.get("id") {
            Some(Cell::Integer(id)) => Some(*id),
            _ => None,
        });
        let mut last = ids.max().unwrap_or(0);
        for row in rows
            .iter_mut()
            .filter(|row| row.get("id").is_none_or(Cell::is_null))
        {
            last = last.saturating_add(1);
            row.set("id", last);
        }
    }
    Ok(())
}

/// No call makes an account, so an empty template comes with one, and its primary calendar.
fn add_first_user(seed: &mut Seed) {
    let (user, email) = ("user_agent", "agent@example.com");
    seed.rows(USERS.name).push(
        fields! { "id" => user, "email" => email, "display_name" => "Agent", "self" => true },
    );
    seed.rows(CALENDARS.name).push(fields! {
        "id" => email,
        "summary" => email,
        "owner_id" => user,
        "time_zone" => "America/Los_Angeles",
    });
    seed.rows(ENTRIES.name).push(fields! {
        "id" => "entry_primary",
        "user_id" => user,
        "calendar_id" => email,
        "access_role" => "owner",
        "primary" => true,
    });
}
