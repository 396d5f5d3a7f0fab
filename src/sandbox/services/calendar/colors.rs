//! The palettes, whose ids count from 1.

use serde_json::{Map, Value, json};

pub const CALENDAR: [&str; 24] = [
    "#ac725e", "#d06b64", "#f83a22", "#fa573c", "#ff7537", "#ffad46", "#42d692", "#16a765",
    "#7bd148", "#b3dc6c", "#fbe983", "#fad165", "#92e1c0", "#9fe1e7", "#9fc6e7", "#4986e7",
    "#9a9cff", "#b99aff", "#c2c2c2", "#cabdbf", "#cca6ac", "#f691b2", "#cd74e6", "#a47ae2",
];
pub const EVENT: [&str; 11] = [
    "#a4bdfc", "#7ae7bf", "#dbadff", "#ff887c", "#fbd75b", "#ffb878", "#46d6db", "#e1e1e1",
    "#5484ed", "#51b749", "#dc2127",
];
pub const FOREGROUND: &str = "#1d1d1d";

pub fn of_calendar(id: &str) -> Option<&'static str> {
    CALENDAR
        .get(id.parse::<usize>().ok()?.checked_sub(1)?)
        .copied()
}

pub fn palettes() -> Value {
    let palette = |colors: &[&str]| -> Map<String, Value> {
        let entry = |(id, color): (u8, _)| {
            (
                id.to_string(),
                json!({"background": color, "foreground": FOREGROUND}),
            )
        };
        (1..).zip(colors).map(entry).collect()
    };
    json!({
        "kind": "calendar#colors",
        "updated": "2012-02-14T00:00:00.000Z",
        "calendar": palette(&CALENDAR),
        "event": palette(&EVENT),
    })
}
