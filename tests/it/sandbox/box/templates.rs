//! Other templates than the default, and the routes as tools.

use serde_json::json;

use super::*;
use crate::sandbox::support::Sandbox;

#[tokio::test]
async fn the_base_template_is_usable() {
    let drive = Drive(Replica::start("box_base").await);
    assert_eq!(drive.get("/users/me").await["id"], AGENT);
    assert!(drive.names("/folders/0/items").await.is_empty());
    assert_eq!(drive.names("/collections").await, ["Favorites"]);
    let file = drive
        .upload(&drive.create_folder("0", "First").await, "a.txt", b"a")
        .await;
    assert_eq!(drive.download(&file).await, b"a");
}

#[tokio::test]
async fn a_seed_names_its_contents_and_may_lack_some() {
    let version = |id: &str, file: &str, number: &str, name: &str| json!({ "id": id, "file_id": file, "version_number": number, "local_path": format!("any/where/filesystem/{name}") });
    let seed = json!({
        "box_folders": [{ "id": "7", "name": "ring", "parent_id": "8" }, { "id": "8", "name": "round", "parent_id": "7" }],
        "box_files": [
            { "id": "1", "name": "here.txt", "parent_id": "0", "size": 999, "collections": ["926489"] },
            { "id": "2", "name": "gone.txt", "parent_id": "7" },
        ],
        "box_file_versions": [version("11", "1", "10", "new.txt"), version("12", "1", "9", "old.txt"), version("21", "2", "1", "gone.txt")],
    });
    let sandbox = Sandbox::start().await;
    let files = [
        ("seeds/box/mine.json", seed.to_string()),
        ("seeds/box/filesystem/new.txt", "new".into()),
        ("seeds/box/filesystem/old.txt", "old".into()),
    ];
    sandbox.import_files(&files).await.success();
    let drive = Drive(Replica::on(sandbox, "mine").await);
    assert_eq!(drive.download("1").await, b"new");
    assert_eq!(drive.get("/files/1").await["size"], 999);
    assert_eq!(drive.names("/collections/926489/items").await, ["here.txt"]);
    assert_eq!(
        drive.get("/files/2").await["path_collection"]["total_count"],
        2
    );
    drive
        .refuses(404, "GET", "/files/2/content", json!(null))
        .await;

    drive.append("1", "er").await;
    let version = drive.added("box_file_versions").await.remove(0);
    assert!(version.get("local_path").is_none(), "{version}");
}

#[tokio::test]
async fn each_tool_reaches_its_route() {
    let drive = Drive::start().await;
    let upload = json!({ "name": "a.txt", "parent": { "id": "0" }, "content": "héllo" });
    drive.tool("upload_file", upload).await.unwrap();
    let id = drive.find("a.txt").await;
    assert_eq!(
        drive
            .tool("download_file", json!({ "id": id }))
            .await
            .unwrap(),
        "héllo"
    );
    drive
        .tool(
            "upload_file_version",
            json!({ "id": id, "content_base64": "AP8=" }),
        )
        .await
        .unwrap();
    assert_eq!(drive.download(&id).await, [0, 255]);
    let empty = drive.tool("upload_file_version", json!({ "id": id })).await;
    assert!(empty.unwrap_err().contains("content_base64"));

    let arguments = json!({
        "id": "9", "hub_id": "9", "query": "x", "name": "x", "title": "x", "message": "x", "content": "x", "role": "viewer",
        "parent": { "id": "9" }, "item": { "type": "file", "id": "9" }, "accessible_by": { "type": "user" }, "operations": [],
    });
    let tools = drive.tools().await;
    assert_eq!(tools.len(), 38);
    for tool in tools {
        if let Err(error) = drive.tool(&tool, arguments.clone()).await {
            assert!(error.contains(r#"with the id \"9\""#), "{tool}: {error}");
        }
    }
}

#[tokio::test]
async fn one_of_two_seeded_namesakes_can_be_sent_back_with_its_name() {
    let sandbox = Sandbox::start().await;
    let file = |id| json!({ "id": id, "name": "twin.txt", "parent_id": "0" });
    let seed = json!({ "box_files": [file("1"), file("2")] }).to_string();
    sandbox
        .import_files(&[("seeds/box/twins.json", seed)])
        .await
        .success();
    let env = sandbox.environment("twins").await;
    let edit = json!({ "name": "twin.txt", "parent": { "id": "0" }, "description": "first" });
    env.put("/2.0/files/1")
        .json(&edit)
        .fetch()
        .await
        .assert_status(200);
    assert_eq!(
        env.diff().await.updates("box_files")[0]["after"]["description"],
        "first"
    );
}
