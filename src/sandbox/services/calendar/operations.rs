//! The calls, as tools for a model.

use crate::sandbox::service::{Operation, Parameter};

const CALENDAR: Parameter =
    Parameter::path("calendarId", "A calendar's id, or `primary` for your own.");
const EVENT: Parameter = Parameter::path(
    "eventId",
    "The id of an event, or of one instance of a series.",
);
const RULE: Parameter = Parameter::path("ruleId", "A rule's id, such as `user:ada@example.com`.");
const SIZE: Parameter = Parameter::query("maxResults", "integer", "The size of a page.");
const PAGE: Parameter = Parameter::query(
    "pageToken",
    "string",
    "The `nextPageToken` of the page before.",
);
const DELETED: Parameter = Parameter::query(
    "showDeleted",
    "boolean",
    "Whether to list deleted items too.",
);
const FROM: Parameter = Parameter::query(
    "timeMin",
    "string",
    "Only events that end after this RFC 3339 time.",
);
const TO: Parameter = Parameter::query(
    "timeMax",
    "string",
    "Only events that start before this RFC 3339 time.",
);
const SUMMARY: Parameter = Parameter::body("summary", "string", "The title.");
const DESCRIPTION: Parameter = Parameter::body("description", "string", "A longer text.");
const LOCATION: Parameter = Parameter::body("location", "string", "A place, as free text.");
const ZONE: Parameter = Parameter::body(
    "timeZone",
    "string",
    "An IANA zone, such as `Europe/Zurich`.",
);
const COLOR: Parameter = Parameter::body("colorId", "string", "An id from `colors_get`.");
const HIDDEN: Parameter = Parameter::body(
    "hidden",
    "boolean",
    "Whether the calendar is hidden from your list.",
);
const SELECTED: Parameter = Parameter::body("selected", "boolean", "Whether its events are shown.");
const RENAMED: Parameter = Parameter::body(
    "summaryOverride",
    "string",
    "Your own name for the calendar.",
);
const START: Parameter = Parameter::body(
    "start",
    "object",
    "`{dateTime, timeZone}`, or `{date}` for a whole day.",
);
const END: Parameter = Parameter::body("end", "object", "Like `start`. It is exclusive.");
const RECURRENCE: Parameter = Parameter::body(
    "recurrence",
    "string[]",
    "RRULE, RDATE and EXDATE lines, such as `RRULE:FREQ=WEEKLY;COUNT=8`.",
);
const ATTENDEES: Parameter = Parameter::body(
    "attendees",
    "object[]",
    "The whole guest list, each `{email, optional?, responseStatus?}`.",
);
const REMINDERS: Parameter = Parameter::body(
    "reminders",
    "object",
    "`{useDefault, overrides: [{method, minutes}]}`.",
);
const ROLE: Parameter = Parameter::body(
    "role",
    "string",
    "none, freeBusyReader, reader, writer or owner.",
)
.required();
const SCOPE: Parameter = Parameter::body(
    "scope",
    "object",
    "`{type, value}`, where the type is user, group, domain or default.",
);
const CHANNEL: Parameter =
    Parameter::body("id", "string", "The channel's id, which you choose.").required();
const HOOK: Parameter = Parameter::body("type", "string", "Always `web_hook`.").required();
const ADDRESS: Parameter =
    Parameter::body("address", "string", "The URL for notifications.").required();

#[rustfmt::skip]
pub const ALL: &[Operation] = &[
    Operation::new("calendars_insert", "POST", "/calendars", "Makes a calendar, and adds it to your list.",
        &[SUMMARY.required(), DESCRIPTION, LOCATION, ZONE]),
    Operation::new("calendars_get", "GET", "/calendars/{calendarId}", "Gives a calendar's title, description and zone.",
        &[CALENDAR]),
    Operation::new("calendars_update", "PUT", "/calendars/{calendarId}", "Updates a calendar that you own.",
        &[CALENDAR, SUMMARY, DESCRIPTION, LOCATION, ZONE]),
    Operation::new("calendars_patch", "PATCH", "/calendars/{calendarId}", "Changes some fields of a calendar that you own.",
        &[CALENDAR, SUMMARY, DESCRIPTION, LOCATION, ZONE]),
    Operation::new("calendars_delete", "DELETE", "/calendars/{calendarId}", "Deletes a calendar that you own, other than your primary one.",
        &[CALENDAR]),
    Operation::new("calendars_clear", "POST", "/calendars/{calendarId}/clear", "Cancels every event of a calendar that you own.",
        &[CALENDAR]),
    Operation::new("calendarList_list", "GET", "/users/me/calendarList", "Lists the calendars to which you subscribe.",
        &[SIZE, PAGE, DELETED, Parameter::query("showHidden", "boolean", "Whether to list hidden calendars too."), Parameter::query("minAccessRole", "string", "The least role that you must have.")]),
    Operation::new("calendarList_get", "GET", "/users/me/calendarList/{calendarId}", "Gives one entry of your calendar list.",
        &[CALENDAR]),
    Operation::new("calendarList_insert", "POST", "/users/me/calendarList", "Subscribes you to a calendar.",
        &[Parameter::body("id", "string", "The calendar's id.").required(), COLOR, HIDDEN, SELECTED, RENAMED]),
    Operation::new("calendarList_update", "PUT", "/users/me/calendarList/{calendarId}", "Updates an entry of your calendar list.",
        &[CALENDAR, COLOR, HIDDEN, SELECTED, RENAMED]),
    Operation::new("calendarList_patch", "PATCH", "/users/me/calendarList/{calendarId}", "Changes the colour or visibility of a calendar in your list.",
        &[CALENDAR, COLOR, HIDDEN, SELECTED, RENAMED]),
    Operation::new("calendarList_delete", "DELETE", "/users/me/calendarList/{calendarId}", "Unsubscribes you from a calendar.",
        &[CALENDAR]),
    Operation::new("calendarList_watch", "POST", "/users/me/calendarList/watch", "Watches your calendar list for changes.",
        &[CHANNEL, HOOK, ADDRESS]),
    Operation::new("events_list", "GET", "/calendars/{calendarId}/events", "Lists a calendar's events. Without timeMin they start at the present, which is 2018-06-17T00:00:00-07:00.",
        &[CALENDAR, FROM, TO, Parameter::query("q", "string", "Words to search for."), Parameter::query("singleEvents", "boolean", "Whether to give a series as its instances."), Parameter::query("orderBy", "string", "startTime or updated."), Parameter::query("iCalUID", "string", "Only the event with this iCalendar id."), DELETED, SIZE, PAGE]),
    Operation::new("events_get", "GET", "/calendars/{calendarId}/events/{eventId}", "Gives one event.",
        &[CALENDAR, EVENT]),
    Operation::new("events_insert", "POST", "/calendars/{calendarId}/events", "Makes an event or a series.",
        &[CALENDAR, START.required(), END.required(), SUMMARY, DESCRIPTION, LOCATION, RECURRENCE, ATTENDEES, REMINDERS, COLOR]),
    Operation::new("events_update", "PUT", "/calendars/{calendarId}/events/{eventId}", "Updates an event, with its times.",
        &[CALENDAR, EVENT, START.required(), END.required(), SUMMARY, DESCRIPTION, LOCATION, RECURRENCE, ATTENDEES, REMINDERS, COLOR]),
    Operation::new("events_patch", "PATCH", "/calendars/{calendarId}/events/{eventId}", "Changes some fields of an event, a series or one instance.",
        &[CALENDAR, EVENT, START, END, SUMMARY, DESCRIPTION, LOCATION, RECURRENCE, ATTENDEES, REMINDERS, COLOR]),
    Operation::new("events_delete", "DELETE", "/calendars/{calendarId}/events/{eventId}", "Cancels an event, a series or one instance.",
        &[CALENDAR, EVENT]),
    Operation::new("events_import", "POST", "/calendars/{calendarId}/events/import", "Adds an event by its iCalendar id, or updates the one that has it.",
        &[CALENDAR, Parameter::body("iCalUID", "string", "The iCalendar id.").required(), START.required(), END.required(), SUMMARY, DESCRIPTION, LOCATION, RECURRENCE, ATTENDEES, REMINDERS, COLOR]),
    Operation::new("events_quickAdd", "POST", "/calendars/{calendarId}/events/quickAdd", "Makes an event from a sentence.",
        &[CALENDAR, Parameter::query("text", "string", "Such as `Lunch tomorrow at 1pm for 45 minutes`.").required()]),
    Operation::new("events_move", "POST", "/calendars/{calendarId}/events/{eventId}/move", "Moves an event to another calendar.",
        &[CALENDAR, EVENT, Parameter::query("destination", "string", "The other calendar's id.").required()]),
    Operation::new("events_instances", "GET", "/calendars/{calendarId}/events/{eventId}/instances", "Lists the instances of a series, each with an id of its own.",
        &[CALENDAR, EVENT, FROM, TO, DELETED, SIZE, PAGE]),
    Operation::new("events_watch", "POST", "/calendars/{calendarId}/events/watch", "Watches a calendar's events for changes.",
        &[CALENDAR, CHANNEL, HOOK, ADDRESS]),
    Operation::new("acl_list", "GET", "/calendars/{calendarId}/acl", "Lists who has access to a calendar.",
        &[CALENDAR, DELETED, SIZE, PAGE]),
    Operation::new("acl_get", "GET", "/calendars/{calendarId}/acl/{ruleId}", "Gives one access rule.",
        &[CALENDAR, RULE]),
    Operation::new("acl_insert", "POST", "/calendars/{calendarId}/acl", "Shares a calendar.",
        &[CALENDAR, ROLE, SCOPE.required()]),
    Operation::new("acl_update", "PUT", "/calendars/{calendarId}/acl/{ruleId}", "Updates an access rule.",
        &[CALENDAR, RULE, ROLE, SCOPE]),
    Operation::new("acl_patch", "PATCH", "/calendars/{calendarId}/acl/{ruleId}", "Changes the role of an access rule.",
        &[CALENDAR, RULE, ROLE]),
    Operation::new("acl_delete", "DELETE", "/calendars/{calendarId}/acl/{ruleId}", "Takes access to a calendar away.",
        &[CALENDAR, RULE]),
    Operation::new("acl_watch", "POST", "/calendars/{calendarId}/acl/watch", "Watches a calendar's access rules for changes.",
        &[CALENDAR, CHANNEL, HOOK, ADDRESS]),
    Operation::new("channels_stop", "POST", "/channels/stop", "Stops a watch.",
        &[CHANNEL, Parameter::body("resourceId", "string", "The `resourceId` that the watch gave.").required()]),
    Operation::new("freebusy_query", "POST", "/freeBusy", "Gives the times at which calendars are busy. A person's calendar has their email address as its id.",
        &[Parameter::body("timeMin", "string", "The start, in RFC 3339.").required(), Parameter::body("timeMax", "string", "The end, in RFC 3339.").required(), Parameter::body("items", "object[]", "The calendars, each `{id}`.").required(), ZONE]),
    Operation::new("colors_get", "GET", "/colors", "Gives the colours for calendars and for events.",
        &[]),
    Operation::new("settings_list", "GET", "/users/me/settings", "Lists your settings.",
        &[SIZE, PAGE]),
    Operation::new("settings_get", "GET", "/users/me/settings/{setting}", "Gives one of your settings.",
        &[Parameter::path("setting", "Such as `timezone`.")]),
    Operation::new("settings_watch", "POST", "/users/me/settings/watch", "Watches your settings for changes.",
        &[CHANNEL, HOOK, ADDRESS]),
];
