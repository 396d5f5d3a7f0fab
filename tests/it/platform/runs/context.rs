//! Sessions that outgrow the model's context.

use super::*;

fn is_summary(request: &Value) -> bool {
    text(&request["messages"][0]["content"]).starts_with("You keep the summary")
}

/// Refuses messages of more than `limit` bytes. Its summaries list the topics that it was shown.
async fn small_model(limit: usize) -> Model {
    Model::answering(move |request| match request["messages"].to_string().len() {
        size if size > limit => Turn::fail("This model's maximum context length is exceeded"),
        _ if is_summary(request) => {
            let text = last_text(request);
            let topics = text.split_whitespace().filter(|it| it.starts_with("topic"));
            Turn::text(Vec::from_iter(topics).join(" "))
        }
        _ => Turn::text("Noted"),
    })
    .await
}

async fn talk_at_length(s: &Scene) {
    let session = s.session().await;
    let say = |at| format!("topic{at:02} {}", "words ".repeat(200));
    for at in 0..40 {
        assert_eq!(s.run(&session, &say(at)).await["usage"]["totalTokens"], 15);
    }
    let last = s.model.last_request().to_string();
    for at in 0..40 {
        assert_eq!(
            last.matches(&format!("topic{at:02}")).count(),
            1,
            "{at}: {last}"
        );
    }
    assert!(s.model.texts_of("system")[0].contains("topic00"));
    assert!(s.model.texts_of("user").ends_with(&[say(38), say(39)]));
    let history = s.history(&session).await;
    assert_eq!(
        each(history.iter().step_by(2), "content"),
        Vec::from_iter((0..40).map(say))
    );

    let summaries = s
        .model
        .requests()
        .iter()
        .filter(|it| is_summary(it))
        .count();
    assert!(summaries < 20, "{summaries} summaries");
    assert_eq!(
        s.user.get("/v1/usage/summary").await["callCount"],
        40 + summaries
    );
}

#[tokio::test]
async fn older_turns_are_summarised_and_the_history_stays_whole() {
    let fields = json!({ "contextTokens": 8000 });
    let s = Scene::with(platform(), small_model(24_000).await, fields).await;
    talk_at_length(&s).await;
    let fits = |request: &Value| request["messages"].to_string().len() <= 24_000;
    assert!(s.model.requests().iter().all(fits));
}

#[tokio::test]
async fn a_context_that_is_smaller_than_assumed_is_found_out() {
    let s = Scene::with(platform(), small_model(16_000).await, json!({})).await;
    talk_at_length(&s).await;
}

#[tokio::test]
async fn long_tool_outputs_are_cut_for_the_model_alone() {
    let fields = json!({ "contextTokens": 8000 });
    let s = Scene::with(platform(), small_model(24_000).await, fields).await;
    let (_tool, session) = (s.weather().await, s.session().await);
    for _ in 0..6 {
        s.model.push(weather_in(&["Long"]));
    }
    assert_eq!(s.run(&session, "Weather?").await["response"], "Noted");
    let sent = s.model.tool_results();
    assert!(
        sent.iter()
            .all(|it| it.starts_with("rain") && it.contains("[cut"))
    );
    assert!(sent[0].len() < sent[5].len());
    let history = s.history(&session).await;
    let stored = each(
        history[1]["metadata"]["toolCalls"].as_array().unwrap(),
        "result",
    );
    assert!(stored.len() == 6 && stored.iter().all(|it| it.len() == 200_000));
}

#[tokio::test]
async fn a_run_goes_on_when_the_summary_fails() {
    let answer = |it: &Value| {
        if is_summary(it) {
            Turn::fail("no")
        } else {
            Turn::text("Noted")
        }
    };
    let fields = json!({ "contextTokens": 2000 });
    let s = Scene::with(platform(), Model::answering(answer).await, fields).await;
    let session = s.session().await;
    for _ in 0..6 {
        s.run(&session, &"words ".repeat(200)).await;
    }
    assert!(s.model.texts_of("user").len() < 4);
    assert_eq!(s.history(&session).await.len(), 12);
}
