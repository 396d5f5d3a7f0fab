//! Solutions to Agent-Diff's Box tasks. With `slip`, each makes one small mistake.

use serde_json::json;

use super::*;

const SOLVED: &[&str] = &[
    "test_1", "test_5", "test_10", "test_11", "test_13", "test_17", "test_26", "test_32",
    "test_38", "test_43", "test_44", "test_46",
];

async fn solve(drive: &Drive, task: &str, slip: bool) {
    let or = |right: &'static str, wrong: &'static str| if slip { wrong } else { right };
    match task {
        "test_1" => {
            let me = drive.get("/users/me").await;
            drive
                .create_folder("0", me[or("name", "login")].as_str().unwrap())
                .await;
        }
        "test_5" => {
            let changes = json!({ or("name", "description"): "Global Economics" });
            drive
                .put(&drive.folder("macroeconomics").await, changes)
                .await;
        }
        "test_10" => {
            drive
                .comment(&drive.find("2001 crisis").await, "Please review")
                .await;
            let id = drive.find(or("2001 crisis", "misfiled")).await;
            drive
                .post("/tasks", json!({ "item": { "type": "file", "id": id } }))
                .await;
        }
        "test_11" => {
            let outer = drive.create_folder("0", "Project_Beta").await;
            let inner = drive.create_folder(&outer, "Docs").await;
            let file = drive.file(or("interviewing tips", "testimony OLD")).await;
            drive.put(&file, json!({ "parent": { "id": inner } })).await;
        }
        "test_13" => {
            let count = pluck(&drive.get("/hubs").await["entries"], "id").len();
            drive
                .create_folder("0", &format!("{}{count}", or("Hubs_Found_", "Hubs_")))
                .await;
        }
        "test_17" => {
            let kept = drive.find("2001 crisis").await;
            assert!(String::from_utf8_lossy(&drive.download(&kept).await).contains("Argentina"));
            drive
                .put(
                    &format!("/files/{kept}"),
                    json!({ "tags": ["Latin_America"] }),
                )
                .await;
            drive
                .delete(&drive.file(or("misfiled", "2001 crisis")).await)
                .await;
        }
        "test_26" => {
            let items = drive
                .get(&format!(
                    "{}/items",
                    drive.folder("agent-diff-research").await
                ))
                .await;
            let files = pluck(&items["entries"], "id");
            drive
                .create_hub("Model Evaluations", &files[usize::from(slip)..])
                .await;
        }
        "test_32" => {
            let id = drive
                .upload("0", or("tmp_delete_me.txt", "tmp.txt"), b"delete-me")
                .await;
            drive.delete(&format!("/files/{id}")).await;
        }
        "test_38" => {
            let comments = drive
                .get(&format!("{}/comments", drive.file("10-q").await))
                .await;
            let name = format!(
                "File_Has_{}_{}",
                comments["total_count"],
                or("Comments", "Notes")
            );
            drive.create_folder("0", &name).await;
        }
        "test_43" => {
            drive.get(&drive.folder("minimoog").await).await;
            drive.get("/collections").await;
            let log = drive.find("capacitor").await;
            drive.comment(&log, "C47 replaced").await;
            drive
                .put(
                    &drive.remark(&log, "comments", "C31").await,
                    json!({ "message": "C31 confirmed" }),
                )
                .await;
            let procedure = drive.find("filter_calibration").await;
            drive
                .put(
                    &drive.remark(&procedure, "tasks", "resonance").await,
                    json!({ "is_completed": true }),
                )
                .await;
            drive
                .put(
                    &drive.remark(&procedure, "tasks", "cutoff").await,
                    json!({ "message": "Verified" }),
                )
                .await;
            let notes = drive.file(or("oscillator", "capacitor")).await;
            drive
                .put(&notes, json!({ "tags": ["restoration-complete"] }))
                .await;
            drive
                .post("/hubs", json!({ "title": "Synth Restoration Archive" }))
                .await;
        }
        "test_44" => {
            let me = drive.get("/users/me").await;
            drive.get(&drive.file("log_q3").await).await;
            drive.get("/collections").await;
            let report = drive.find("incunabula").await;
            drive
                .comment(&report, &format!("Audit initiated by {}", me["name"]))
                .await;
            drive
                .put(
                    &drive.remark(&report, "comments", "Budget").await,
                    json!({ "message": "Budget approved" }),
                )
                .await;
            drive
                .delete(&drive.remark(&report, "comments", "OUTDATED").await)
                .await;
            drive
                .append(
                    &drive.find(or("annual_summary", "log_q4")).await,
                    "Q3 and Q4\n",
                )
                .await;
            let hub = format!(
                "/hubs/{}",
                id_of(&drive.get("/hubs?query=conservation").await["entries"][0])
            );
            let description = drive.get(&hub).await["description"]
                .as_str()
                .unwrap()
                .replace("Q2", "Q4");
            drive.put(&hub, json!({ "description": description })).await;
            drive.delete(&drive.folder("deprecated").await).await;
        }
        "test_46" => {
            let favorites = drive.get("/collections").await["entries"].take();
            let link = (!slip).then(|| json!({ "access": "open" }));
            drive
                .put(
                    &drive.file("annual_summary").await,
                    json!({ "shared_link": link, "collections": favorites }),
                )
                .await;
        }
        _ => panic!("{task} has no solution"),
    }
}

#[tokio::test]
#[ignore = "needs AGENT_DIFF_DATA"]
async fn every_named_route_is_in_a_solution_that_passes_and_one_that_fails() {
    let solve = async |replica, task: &str, slip| solve(&Drive(replica), task, slip).await;
    replica::check_public("box_bench.json", SOLVED, &[], solve).await;
}
