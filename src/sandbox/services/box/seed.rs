//! Completing a template.

use serde_json::Value;

use super::item::{Kind, ROOT};
use super::tables::{COLLECTED, COLLECTIONS, CONTENTS, FOLDERS, USERS, VERSIONS};
use super::{collections, content};
use crate::sandbox::rows::{Cell, Fields, fields};
use crate::sandbox::service::Seed;

/// Adds what every account has, if the seed lacks it: a user, the root folder and Favorites.
pub fn prepare(seed: &mut Seed) -> Result<(), String> {
    let users = seed.rows(USERS.name);
    if users.is_empty() {
        users.push(fields! {
            "id" => "27512847635",
            "name" => "Sandbox Agent",
            "login" => "agent@example.com",
            "role" => "admin",
        });
    }
    let owner = text(&users[0], "id");

    let folders = seed.rows(FOLDERS.name);
    if !folders.iter().any(|row| text(row, "id") == ROOT) {
        folders.push(fields! { "id" => ROOT, "name" => "All Files", "owned_by_id" => owner });
    }

    let known = seed.rows(COLLECTIONS.name);
    if !(known.iter()).any(|row| text(row, "collection_type") == "favorites") {
        let favorites =
            fields! { "id" => "926489", "name" => "Favorites", "collection_type" => "favorites" };
        known.push(favorites);
    }

    index_collections(seed);
    load_contents(seed);
    Ok(())
}

fn text(row: &Fields, column: &str) -> String {
    match row.get(column) {
        Some(Cell::Text(text)) => text.to_string(),
        Some(Cell::Integer(number)) => number.to_string(),
        _ => String::new(),
    }
}

fn index_collections(seed: &mut Seed) {
    let mut entries = Vec::new();
    for kind in [Kind::Folder, Kind::File] {
        for row in seed.rows(kind.table().name) {
            let stored = row.get("collections").map_or(Value::Null, Cell::to_json);
            let ids = collections::ids(Some(&stored)).into_iter();
            entries.extend(ids.map(|id| collections::entry(id, kind, &text(row, "id"))));
        }
    }
    *seed.rows(COLLECTED.name) = entries;
}

/// Turns each version's `local_path` into a row of contents, if that file came with the seed.
fn load_contents(seed: &mut Seed) {
    let files = seed.files;
    let versions = seed.rows(VERSIONS.name).iter_mut();
    let contents: Vec<_> = versions
        .filter_map(|version| {
            let path = text(version, "local_path");
            version.remove("local_path");
            let bytes = files.get(&path[path.find("filesystem/")?..])?;
            let id = text(version, "id");
            Some(fields! {
                "id" => &id,
                "version_id" => &id,
                "content" => bytes.clone(),
                "content_type" => content::media_type(&path),
            })
        })
        .collect();
    seed.rows(CONTENTS.name).extend(contents);
}
