//! Requests to `/api/platform`, specs, and `sapwood eval`.

use serde_json::{Value, json};

use super::*;

fn test(prompt: &str) -> Value {
    json!({
        "name": "test", "prompt": prompt, "type": "actionEval", "environmentTemplate": "slack_base",
        "expected_output": {"assertions": [{"diff_type": "added", "entity": "messages"}]},
    })
}

fn on_text(predicate: Value) -> Value {
    json!({"diff_type": "added", "entity": "messages", "where": {"message_text": predicate}})
}

#[tokio::test]
async fn each_size_is_allowed_up_to_its_limit() {
    let (sandbox, _cap) = start().await;
    let env = sandbox.environment("slack_default").await;
    say(&env, &"a".repeat(100_000)).await;
    let init = |more: &str, value: Value| {
        ask(
            "POST /platform/initEnv",
            json!({"templateSchema": "slack_base", more: value}),
        )
    };
    let suite = |field: &str, value: Value| {
        let mut suite = json!({"name": "suite", "description": ""});
        suite[field] = value;
        ask("POST /platform/testSuites", suite)
    };
    let score = |assertion: Value, count| {
        let spec = json!({"assertions": vec![assertion; count]});
        ask(
            "POST /platform/evaluateRun",
            json!({"runId": env.run, "expectedOutput": spec}),
        )
    };
    let regex = |pattern: String| on_text(json!({"regex": pattern}));
    let mcp = |params: Value| {
        let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": params});
        ask(&format!("POST /env/{}/mcp", env.id), ping)
    };
    ladder(&sandbox, "/api", 8 << 20)
        .climb(&[
            (8 << 20, "8388608 bytes", &|size| {
                init("x", json!(0)).padded_to(size)
            }),
            (8 << 20, "8388608 bytes", &|size| {
                mcp(json!({})).padded_to(size)
            }),
            (250_000, "250000 JSON values", &|count| {
                init("x", json!(vec![0; count - 2]))
            }),
            (250_000, "250000 JSON values", &|count| {
                mcp(json!({"x": vec![0; count - 5]}))
            }),
            (366 * 86_400, "from 1 to 31622400", &|seconds| {
                init("ttlSeconds", json!(seconds))
            }),
            (255, "at most 255 bytes", &|size| {
                suite("name", json!("x".repeat(size)))
            }),
            (10_000, "at most 10000 bytes", &|size| {
                suite("description", json!("x".repeat(size)))
            }),
            (10_000, "at most 10000 tests", &|count| {
                suite("tests", json!(vec![test(""); count.min(20_000)]))
            }),
            (1000, "1 to 1000 assertions", &|count| {
                score(on_text(json!("b")), count)
            }),
            (100, "100 regexes", &|count| score(regex("b".into()), count)),
            (4096, "longer than 4096 bytes", &|size| {
                score(regex(format!("[{}]", "b".repeat(size - 2))), 1)
            }),
            (1000, "takes too long", &|count| {
                score(regex(format!("b{{{count}}}")), 1)
            }),
        ])
        .await;
    // What looks like a value in a string is none.
    let text = json!(r#"\",[{"#.repeat(100_000));
    assert_eq!(
        ladder(&sandbox, "/api", 8 << 20)
            .refusal(init("x", text))
            .await,
        None
    );
}

#[tokio::test]
async fn a_suite_holds_32_mebibytes_and_can_still_be_read() {
    let (sandbox, _cap) = start().await;
    let suite = sandbox
        .post("/testSuites", json!({"name": "large", "description": ""}))
        .await;
    let suite = format!("/testSuites/{}", suite.json()["id"].as_str().unwrap());
    let add = async |size: usize| {
        let tests = json!({"tests": [test(&"x".repeat(size))]});
        sandbox.post(&format!("{suite}/tests"), tests).await
    };
    for _ in 0..4 {
        add((8 << 20) - 1000).await.assert_status(201);
    }
    let said = refusal(&add(4000).await, 400, "invalid_request");
    assert!(said.contains("at most 33554432 bytes"), "{said}");
    assert!(sandbox.get(&suite).await.assert_status(200).body.len() > 31 << 20);
}

#[tokio::test]
async fn a_slow_spec_is_stopped() {
    let (sandbox, _cap) = start().await;
    let env = sandbox.environment("slack_default").await;
    say(&env, &"ab".repeat(500_000)).await;
    let assertions = vec![on_text(json!({"has_any": vec!["abba"; 200]})); 1000];
    let result = env.evaluate(json!({"assertions": assertions})).await;
    let said = result["failures"][0].as_str().unwrap();
    assert!(
        result["status"] == "error" && said.contains("longer than 5s"),
        "{said}"
    );
}

#[tokio::test]
async fn a_command_gets_any_prompt_and_the_end_of_its_output_is_kept() {
    let (sandbox, _cap) = start().await;
    let sizes = [100_000, 100_001, 1_000_000];
    let mut suite = message_suite("Long", &["a", "b", "c"]);
    for (at, size) in sizes.into_iter().enumerate() {
        suite["tests"][at]["prompt"] = json!("x".repeat(size));
    }
    let files = [("suites/long.json", suite.to_string())];
    sandbox.import_files(&files).await.success();
    let agent = "echo ${#SANDBOX_PROMPT} $(wc -c); seq 100000 >&2";
    let arguments = [
        "eval",
        "Long",
        "--json",
        "--min-pass",
        "0",
        "--",
        "sh",
        "-c",
        agent,
    ];
    let report = run(sandbox.node.command().args(arguments)).await.success();
    let report: Value = serde_json::from_str(&report).unwrap();
    for (at, told) in ["100000 100000\n", "0 100001\n", "0 1000000\n"]
        .into_iter()
        .enumerate()
    {
        let result = &report["results"][at];
        let log = result["stderr"].as_str().unwrap();
        assert_eq!(result["stdout"], told);
        assert!(log.len() == 16 << 10 && log.ends_with("\n100000\n"));
    }
}
