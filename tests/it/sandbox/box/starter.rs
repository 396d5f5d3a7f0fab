//! The built-in suite.

use serde_json::json;

use super::*;

async fn solve(drive: &Drive, task: &str) {
    let invoices = async || {
        pluck(
            &drive.get("/search?query=invoice&type=file").await["entries"],
            "id",
        )
    };
    match task {
        "folder" => drop(
            drive
                .create_folder(&drive.find("Recipes").await, "Seasonal")
                .await,
        ),
        "misfiled" => {
            let changes =
                json!({ "parent": { "id": drive.find("Accounts").await }, "tags": ["refiled"] });
            drive.put(&drive.file("invoice-003").await, changes).await;
        }
        "tidy" => {
            drive.delete(&drive.file("(copy)").await).await;
            drive.delete(&drive.folder("Old Menus").await).await;
        }
        "total" => {
            let mut sum = 0;
            for id in invoices().await {
                let text = String::from_utf8(drive.download(&id).await).unwrap();
                sum += text
                    .split(' ')
                    .find_map(|word| word.parse::<u32>().ok())
                    .unwrap();
            }
            drive
                .upload(
                    &drive.find("Accounts").await,
                    &format!("total-{sum}.txt"),
                    b"",
                )
                .await;
        }
        "version" => {
            drive
                .append(&drive.find("oven-log").await, "3,passed\n")
                .await
        }
        "review" => {
            let id = drive.find("eclipse-tart").await;
            drive
                .delete(&drive.remark(&id, "comments", "Obsolete").await)
                .await;
            drive.comment(&id, "Ready for tasting").await;
            drive
                .post(
                    "/tasks",
                    json!({ "item": { "type": "file", "id": id }, "message": "Taste the tart" }),
                )
                .await;
        }
        "hub" => drive.create_hub("Suppliers", &invoices().await).await,
        "share" => {
            let item = json!({ "type": "folder", "id": drive.find("Accounts").await });
            let user = json!({ "type": "user", "login": "olive.otter@moonbase.example" });
            drive
                .post(
                    "/collaborations",
                    json!({ "item": item, "accessible_by": user, "role": "viewer" }),
                )
                .await;
            let favorites = drive.get("/collections").await["entries"].take();
            let changes =
                json!({ "shared_link": { "access": "company" }, "collections": favorites });
            drive.put(&drive.file("comet-bun").await, changes).await;
        }
        _ => panic!("{task} has no solution"),
    }
}

#[tokio::test]
async fn each_task_fails_untouched_and_passes_when_solved() {
    let suite = include_str!("../../../../src/sandbox/services/box/suite.json");
    replica::check_built_in(suite, async |replica, task| {
        solve(&Drive(replica), task).await
    })
    .await;
}
