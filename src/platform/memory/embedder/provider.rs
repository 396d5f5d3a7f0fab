//! Vectors from a server with OpenAI's `/embeddings`.

use std::slice;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::{HeaderMap, Method, header};
use serde::{Deserialize, Serialize};

use crate::access::Outbound;
use crate::config::EmbeddingProvider;
use crate::web::{self, body, headers, jsonrpc};

/// For each text of a request, and once more for the request.
const PATIENCE: Duration = Duration::from_secs(4);
const MAX_REPLY: usize = 16 << 20;
const MAX_DIMENSIONS: usize = 8192;

#[derive(Serialize)]
struct Request<'a> {
    model: &'a str,
    input: &'a [String],
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

/// The server found fault with the request.
#[derive(Debug, thiserror::Error)]
#[error("the provider answered {0}")]
struct Refusal(http::StatusCode);

/// A text that the server refuses gets an empty vector, so that it does not hold up the others.
pub async fn embed(
    outbound: &Outbound,
    server: &EmbeddingProvider,
    texts: &[String],
) -> anyhow::Result<Vec<Vec<f32>>> {
    match ask(outbound, server, texts).await {
        Err(error) if error.is::<Refusal>() => {}
        outcome => return outcome,
    }
    // If it refuses this too, the fault is not in the texts.
    ask(outbound, server, &["memory".to_owned()]).await?;
    let mut vectors = Vec::new();
    for text in texts {
        match ask(outbound, server, slice::from_ref(text)).await {
            Err(error) if error.is::<Refusal>() => vectors.push(Vec::new()),
            outcome => vectors.extend(outcome?),
        }
    }
    Ok(vectors)
}

async fn ask(
    outbound: &Outbound,
    server: &EmbeddingProvider,
    input: &[String],
) -> anyhow::Result<Vec<Vec<f32>>> {
    let mut fields = HeaderMap::from_iter([(header::CONTENT_TYPE, headers::JSON)]);
    if !server.api_key.is_empty() {
        let bearer = format!("Bearer {}", server.api_key.reveal());
        fields.insert(header::AUTHORIZATION, bearer.parse()?);
    }
    let query = server.url.url().query().map(|query| format!("?{query}"));
    let (base, query) = (server.url.base_path(), query.unwrap_or_default());
    let target = format!("{base}/embeddings{query}").parse()?;
    let model = &server.model;
    let content = jsonrpc::to_bytes(&Request { model, input });
    let request = web::request(Method::POST, target, fields, content);
    let exchange = async {
        let response = outbound.send(&server.url, request).await?;
        // The body of a refusal is left unread: it may quote the key or the text.
        match response.status() {
            status if status.is_success() => {}
            status if matches!(status.as_u16(), 400 | 413 | 422) => bail!(Refusal(status)),
            status => bail!("the provider answered {status}"),
        }
        Ok(body::read_reply(response.into_body(), MAX_REPLY).await?)
    };
    let reply = tokio::time::timeout(PATIENCE * (input.len() as u32 + 1), exchange).await;
    let reply = reply.context("the provider did not answer in time")??;
    let reply = jsonrpc::from_object(&reply);
    let Reply { mut data } = reply.context("the provider's reply holds no embeddings")?;
    let is_sized = |item: &Item| (1..=MAX_DIMENSIONS).contains(&item.embedding.len());
    ensure!(
        data.len() == input.len() && data.iter().all(is_sized),
        "the provider must give one vector for each text, of 1 to {MAX_DIMENSIONS} numbers"
    );
    data.sort_by_key(|item| item.index);
    Ok(data.into_iter().map(|item| item.embedding).collect())
}
