//! Shared links. They are records only: nothing answers at their addresses.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::nullable;
use super::item::{Item, Kind};
use super::view;
use crate::sandbox::time::Time;

#[derive(Deserialize)]
pub struct LinkSettings {
    access: Option<Access>,
    #[serde(default, deserialize_with = "nullable")]
    password: Option<Option<String>>,
    #[serde(default, deserialize_with = "nullable")]
    unshared_at: Option<Option<Time>>,
    vanity_name: Option<String>,
    permissions: Option<Permissions>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Access {
    Open,
    Company,
    Collaborators,
}

#[derive(Deserialize)]
struct Permissions {
    can_download: Option<bool>,
    can_preview: Option<bool>,
    can_edit: Option<bool>,
}

impl LinkSettings {
    /// The item's link, or a new one, with these settings. The password itself is not kept.
    pub fn applied_to(self, item: &Item) -> Value {
        let mut link = new_link(item);
        if let Some(Value::Object(stored)) = item.row.json("shared_link") {
            for (name, value) in stored {
                link[name] = value.clone();
            }
        }
        if let Some(access) = self.access {
            link["access"] = json!(access);
        }
        link["effective_access"] = link["access"].clone();
        if let Some(password) = self.password {
            link["is_password_enabled"] = password.is_some().into();
        }
        if let Some(time) = self.unshared_at {
            link["unshared_at"] = time.map_or(Value::Null, |time| view::time(time.0));
        }
        if let Some(name) = self.vanity_name {
            link["vanity_url"] = format!("https://app.box.example/v/{name}").into();
            link["vanity_name"] = name.into();
        }
        if let Some(permissions) = self.permissions {
            let can_download = permissions.can_download.unwrap_or(true);
            let can_edit = permissions.can_edit.unwrap_or(false);
            link["permissions"] = json!({
                "can_download": can_download,
                "can_preview": permissions.can_preview.unwrap_or(true),
                "can_edit": can_edit,
            });
            link["effective_permission"] = match (can_edit, can_download) {
                (true, _) => "can_edit".into(),
                (_, true) => "can_download".into(),
                _ => "can_preview".into(),
            };
        }
        link
    }
}

fn new_link(item: &Item) -> Value {
    let token = format!("{:032x}", rand::random::<u128>());
    let download = format!("https://app.box.example/shared/static/{token}");
    json!({
        "url": format!("https://app.box.example/s/{token}"),
        "download_url": (item.kind == Kind::File).then_some(download),
        "vanity_url": null,
        "vanity_name": null,
        "access": Access::Open,
        "effective_permission": "can_download",
        "unshared_at": null,
        "is_password_enabled": false,
        "permissions": { "can_download": true, "can_preview": true, "can_edit": false },
        "download_count": 0,
        "preview_count": 0,
    })
}
