//! The workspace's users.

use serde_json::{Value, json};

use super::error::Result;
use super::page::Page;
use super::tables::{TEAMS, USER_TEAMS, USERS};
use super::{Call, ts};
use crate::sandbox::rows::{Row, Transaction};

pub fn identify(call: &mut Call) -> Result<Value> {
    let user = find(call.tx, call.actor)?;
    let team_id = team_id(call.tx, call.actor);
    let team = call.tx.get(&TEAMS, &team_id);
    Ok(json!({
        "url": "https://sandbox.slack.example/",
        "team": team.as_ref().map(|team| team.str("team_name")),
        "user": user.str("username"),
        "team_id": team_id,
        "user_id": call.actor,
        "is_enterprise_install": false,
    }))
}

pub fn info(call: &mut Call) -> Result<Value> {
    let user = find(call.tx, call.arguments.sent("user")?.unwrap_or_default())?;
    Ok(json!({ "user": view(call.tx, &user) }))
}

pub fn list(call: &mut Call) -> Result<Value> {
    let page = Page::of(call.arguments, call.tx.scan(&USERS))?;
    Ok(page.reply("members", |user| view(call.tx, user)))
}

pub fn find(tx: &Transaction, id: &str) -> Result<Row> {
    Ok(tx.get(&USERS, id).ok_or("user_not_found")?)
}

/// The user's team, or else the first.
pub fn team_id(tx: &Transaction, user: &str) -> String {
    let own = tx.matching(&USER_TEAMS, "user_id", user).next();
    let team = own.or_else(|| tx.scan(&TEAMS).next());
    team.map_or_else(String::new, |team| team.str("team_id").into())
}

fn view(tx: &Transaction, user: &Row) -> Value {
    let id = user.str("user_id");
    let membership = tx.matching(&USER_TEAMS, "user_id", id).next();
    let role = membership.as_ref().map_or("", |row| row.str("role"));
    let team = team_id(tx, id);
    let name = user.str("username");
    let real_name = user.text("real_name").unwrap_or(name);
    let display_name = user.text("display_name").unwrap_or(name);
    let zone = user.text("timezone").unwrap_or("UTC");
    json!({
        "id": id,
        "team_id": team,
        "name": name,
        "real_name": real_name,
        "deleted": !user.flag("is_active"),
        "tz": zone,
        "tz_label": zone,
        "tz_offset": offset_now(zone),
        "is_admin": matches!(role, "admin" | "owner"),
        "is_owner": role == "owner",
        "is_restricted": role == "guest",
        "is_bot": user.flag("is_bot"),
        "is_app_user": false,
        "updated": ts::seconds(user, "created_at"),
        "profile": {
            "real_name": real_name,
            "real_name_normalized": real_name,
            "display_name": display_name,
            "display_name_normalized": display_name,
            "email": user.text("email"),
            "title": user.str("title"),
            "status_text": "",
            "status_emoji": "",
            "team": team,
        },
    })
}

/// In seconds east of UTC.
fn offset_now(zone: &str) -> i32 {
    use chrono::Offset;
    zone.parse::<chrono_tz::Tz>().map_or(0, |zone| {
        let now = chrono::Utc::now().with_timezone(&zone);
        now.offset().fix().local_minus_utc()
    })
}
