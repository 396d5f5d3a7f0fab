//! Finding files and folders by name or description.

use std::collections::HashSet;

use super::call::{Call, PageSize};
use super::error::{Error, Result};
use super::item::{Item, Kind};
use crate::sandbox::service::Response;

pub fn search(call: &Call) -> Result<Response> {
    let query = call.param("query").ok_or_else(|| Error::missing("query"))?;
    // Quotes ask Box for an exact match, which every match here is.
    let unquoted = query
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let query = unquoted.unwrap_or(query).to_lowercase();
    let only = call.choice("type", &["file", "folder", "web_link"])?;
    let extensions: HashSet<_> = (call.params("file_extensions").into_iter())
        .map(str::to_lowercase)
        .collect();
    let content_types = call.params("content_types");
    let mut columns = vec!["name", "description"];
    columns.retain(|column| content_types.is_empty() || content_types.contains(column));

    let mut found: Vec<_> = [Kind::Folder, Kind::File]
        .into_iter()
        .filter(|kind| only.is_none_or(|only| only == kind.name()))
        .flat_map(|kind| candidates(call, kind))
        .filter(|item| {
            let holds = |column: &&str| item.row.str(column).to_lowercase().contains(&query);
            columns.iter().any(holds) && !item.is_root()
        })
        .filter(|item| {
            extensions.is_empty() || extensions.contains(&item.row.str("extension").to_lowercase())
        })
        .collect();
    let below: HashSet<_> = call.params("ancestor_folder_ids").into_iter().collect();
    if !below.is_empty() {
        let inside = folders_within(call, &below)?;
        found.retain(|item| inside.contains(item.row.str("parent_id")));
    }
    found.sort_by_cached_key(|item| {
        let name = item.name().to_lowercase();
        (name != query, !name.contains(&query), item.kind, name)
    });

    let mut page = call.page(&found, PageSize(30, 200), |item| item.full(call.tx))?;
    page["type"] = "search_results_items".into();
    Ok(Response::ok(&page))
}

fn candidates<'a>(call: &'a Call, kind: Kind) -> impl Iterator<Item = Item> + 'a {
    let rows = call.tx.scan(kind.table());
    rows.filter_map(move |row| Item::active(kind, row))
}

/// The ids of these folders and of all below them.
fn folders_within(call: &Call, tops: &HashSet<&str>) -> Result<HashSet<String>> {
    let tops = tops.iter().map(|id| Item::find(call.tx, Kind::Folder, id));
    let mut waiting: Vec<_> = tops.collect::<Result<_>>()?;
    let mut ids = HashSet::new();
    while let Some(folder) = waiting.pop() {
        if ids.insert(folder.id().to_owned()) {
            let children = folder.children(call.tx);
            waiting.extend(children.take_while(|child| child.kind == Kind::Folder));
        }
    }
    Ok(ids)
}
