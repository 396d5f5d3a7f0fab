//! More rows than fit in memory.

use serde_json::{Value, json};

use super::*;

async fn add_file(sandbox: &Sandbox, env: &Environment, name: &str) -> Option<String> {
    let request = upload(name).padded_to(15 << 20);
    ladder(sandbox, &env.path, 16 << 20).refusal(request).await
}

async fn freeze(sandbox: &Sandbox, env: &Environment) -> Reply {
    let request = json!({"environmentId": env.id, "service": "box", "name": "large"});
    sandbox.post("/templates/from-environment", request).await
}

async fn copy(sandbox: &Sandbox, env: &Environment) -> Environment {
    let template = freeze(sandbox, env).await.assert_status(200).json();
    sandbox.init(json!({"templateId": template["id"]})).await
}

async fn count_files(env: &Environment) -> Value {
    env.get("/2.0/folders/0/items").fetch().await.json()["total_count"].take()
}

#[tokio::test]
async fn templates_leave_memory_although_their_environments_live() {
    let (sandbox, _cap) = start().await;
    let source = sandbox.environment("box_base").await;
    assert_eq!(add_file(&sandbox, &source, "large").await, None);
    let mut copies = Vec::new();
    for _ in 0..36 {
        let env = copy(&sandbox, &source).await;
        let folder = json!({"name": "own", "parent": {"id": "0"}});
        env.post("/2.0/folders")
            .json(&folder)
            .fetch()
            .await
            .assert_status(201);
        copies.push(env);
    }
    for env in &copies {
        assert_eq!(count_files(env).await, 2);
        assert_eq!(env.diff().await.inserts("box_folders").len(), 1);
    }
}

#[tokio::test]
async fn an_environment_and_a_template_made_from_one_hold_128_mebibytes() {
    let sandbox = Sandbox::start().await;
    // Both are in memory at once, beside what the allocators keep of the uploads.
    let _cap = MemoryCap::on(&sandbox.node, 768);
    let full = sandbox.environment("box_base").await;
    for name in 0..8 {
        assert_eq!(add_file(&sandbox, &full, &name.to_string()).await, None);
    }
    let said = add_file(&sandbox, &full, "more").await.unwrap();
    assert!(said.contains("at most 134217728 bytes"), "{said}");

    let next = copy(&sandbox, &full).await;
    assert_eq!(add_file(&sandbox, &next, "more").await, None);
    let said = refusal(&freeze(&sandbox, &next).await, 413, "invalid_request");
    assert!(said.contains("at most 134217728 bytes"), "{said}");
    assert_eq!([count_files(&full).await, count_files(&next).await], [8, 9]);
}

#[tokio::test]
async fn a_diff_that_grows_as_json_is_refused() {
    let (sandbox, _cap) = start().await;
    let env = sandbox.environment("slack_default").await;
    // JSON takes six bytes to write this one.
    let form = format!("channel=general&text={}", "\x01".repeat(1_040_000));
    let run = json!({"runId": env.run});
    for count in 1..=11 {
        let reply = env
            .post("/chat.postMessage")
            .body(form.clone())
            .fetch()
            .await;
        assert!(reply.body.starts_with(br#"{"ok":true"#));
        if count == 10 {
            sandbox
                .post("/diffRun", run.clone())
                .await
                .assert_status(200);
        }
    }
    for route in ["/diffRun", "/evaluateRun"] {
        let said = refusal(
            &sandbox.post(route, run.clone()).await,
            413,
            "invalid_request",
        );
        assert!(said.contains("at most 67108864 bytes"), "{said}");
    }
}

#[tokio::test]
#[ignore = "needs a minute and 2 GB"]
async fn an_import_holds_256_mebibytes() {
    let sandbox = Sandbox::start().await;
    let _cap = MemoryCap::on(&sandbox.node, 1024);
    let version = |n| json!({"id": n, "local_path": format!("filesystem/{n}")});
    let seed = json!({"box_file_versions": Vec::from_iter((0..32).map(version))}).to_string();
    let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &seed);
    let import = |size: usize| {
        let request = ask("POST /sandbox/import", Value::Null);
        if size > 1 << 30 {
            return request.padded_to(size);
        }
        let mut body = format!(r#"{{"files": {{"seeds/box/large.json": "{encoded}""#);
        for n in 0..32 {
            let zeros = (size - seed.len() + n) / 32;
            let zeros = "AAAA".repeat(zeros / 3) + ["", "AA==", "AAA="][zeros % 3];
            body += &format!(r#", "seeds/box/filesystem/{n}": "{zeros}""#);
        }
        request.of_type("application/json", body, "}}")
    };
    let limit: Limit = (256 << 20, "at most 268435456 bytes", &import);
    ladder(&sandbox, "", 384 << 20).climb(&[limit]).await;
    sandbox.environment("large").await;
}
