//! Turning text into vectors, with whichever model the operator chose.

mod bert;
mod encoder;
mod files;
mod hub;
mod provider;

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore, watch};

use self::encoder::Encoder;
use self::files::Files;
use super::vector::Vector;
use crate::config::{EmbeddingProvider, Embeddings};
use crate::platform::Platform;
use crate::platform::api::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// One for the backlog, and one so that a query does not wait behind it.
static ENCODING: Semaphore = Semaphore::const_new(2);

#[derive(Default)]
pub struct Embedder {
    name: OnceCell<String>,
    stage: watch::Sender<Stage>,
    /// When the model last failed, and how long it is then left alone.
    pause: Mutex<Option<(Instant, Duration)>>,
}

/// How far the model that runs in this process has come.
#[derive(Clone, Default)]
enum Stage {
    #[default]
    Absent,
    Downloading,
    Loading,
    Ready(Arc<Encoder>),
}

pub struct Model {
    /// Vectors can be compared only if they were made under the same name.
    pub name: String,
    engine: Engine,
}

enum Engine {
    Local(Arc<Encoder>),
    Provider(EmbeddingProvider),
}

impl Embedder {
    pub fn pause_left(&self) -> Duration {
        let (since, length) = self
            .pause
            .lock()
            .unwrap_or((Instant::now(), Duration::ZERO));
        length.saturating_sub(since.elapsed())
    }

    fn is_paused(&self) -> bool {
        !self.pause_left().is_zero()
    }

    /// Failures that come together count as one.
    fn fail(&self, cause: impl Display) -> Error {
        if !self.is_paused() {
            let mut pause = self.pause.lock();
            let length = pause.map_or(FIRST_PAUSE, |(_, last)| (last * 2).min(LONGEST_PAUSE));
            *pause = Some((Instant::now(), length));
            tracing::warn!(
                "no embeddings, so memories are found by their words for now (see the \
                 `embeddings` key; next try in {} s): {cause:#}",
                length.as_secs()
            );
        }
        Error::bad_gateway(cause)
    }
}

/// The name of the model, without loading it. A local one is named after its files.
pub async fn name(platform: &Platform) -> Option<&str> {
    let embedder = &platform.memories.embedder;
    let find = async || match &platform.config().embeddings {
        Embeddings::None => Err(()),
        Embeddings::Hub => Ok(hub::name()),
        Embeddings::Provider(provider) => Ok(format!("provider:{}", provider.model)),
        Embeddings::Folder(_) if embedder.is_paused() => Err(()),
        Embeddings::Folder(folder) => {
            let name = Files::read(folder).await.map(|files| files.name);
            name.map_err(|error| drop(embedder.fail(error)))
        }
    };
    let name = embedder.name.get_or_try_init(find).await;
    name.ok().map(String::as_str)
}

/// The model, if it can be had without waiting for a download.
pub async fn at_hand(platform: &Arc<Platform>) -> Option<Model> {
    obtain(platform, |stage| !matches!(stage, Stage::Loading)).await
}

/// The model, unless it has failed.
pub async fn when_ready(platform: &Arc<Platform>) -> Option<Model> {
    let has_ended = |stage: &Stage| matches!(stage, Stage::Absent | Stage::Ready(_));
    obtain(platform, has_ended).await
}

async fn obtain(platform: &Arc<Platform>, is_enough: fn(&Stage) -> bool) -> Option<Model> {
    let embedder = &platform.memories.embedder;
    let name = name(platform).await?.to_owned();
    if embedder.is_paused() {
        return None;
    }
    if let Embeddings::Provider(provider) = &platform.config().embeddings {
        let engine = Engine::Provider(provider.clone());
        return Some(Model { name, engine });
    }
    let mut stages = embedder.stage.subscribe();
    let claim = |stage: &mut Stage| {
        let is_absent = matches!(stage, Stage::Absent);
        if is_absent {
            *stage = Stage::Loading;
        }
        is_absent
    };
    if embedder.stage.send_if_modified(claim) {
        let platform = platform.clone();
        platform.clone().spawn(async move {
            let embedder = &platform.memories.embedder;
            let loaded = Box::pin(load(&platform)).await;
            let loaded = loaded.map_err(|error| embedder.fail(error));
            (embedder.stage).send_replace(loaded.map_or(Stage::Absent, Stage::Ready));
        });
    }
    let Stage::Ready(encoder) = stages.wait_for(is_enough).await.ok()?.clone() else {
        return None;
    };
    let engine = Engine::Local(encoder);
    Some(Model { name, engine })
}

async fn load(platform: &Platform) -> anyhow::Result<Arc<Encoder>> {
    let embedder = &platform.memories.embedder;
    let files = match &platform.config().embeddings {
        Embeddings::Folder(folder) => Files::read(folder).await?,
        _ => match hub::cached(platform).await {
            Some(files) => files,
            None => {
                embedder.stage.send_replace(Stage::Downloading);
                hub::download(platform).await?
            }
        },
    };
    anyhow::ensure!(
        embedder.name.get() == Some(&files.name),
        "the model's files changed while the node ran: restart it"
    );
    let encoder = tokio::task::spawn_blocking(move || Encoder::new(&files)).await??;
    tracing::info!("loaded the embedding model");
    Ok(Arc::new(encoder))
}

/// Enough to settle whose fact is meant, and too little to outweigh what it is about.
const PRONOUNS_WEIGHT: f32 = 0.4;

impl Model {
    pub async fn embed_query(&self, platform: &Platform, query: &str) -> Option<Vector> {
        let mut texts = vec![query.to_owned()];
        if let Engine::Local(_) = self.engine {
            texts.extend(Some(encoder::without_pronouns(query)).filter(|text| text != query));
        }
        let mut vectors = self.embed(platform, texts).await.ok()?.into_iter();
        match (vectors.next()??, vectors.next().flatten()) {
            (whole, Some(topic)) => topic.toward(&whole, PRONOUNS_WEIGHT),
            (whole, None) => Some(whole),
        }
    }

    /// One for each text: `None` where the model refuses it.
    pub async fn embed(
        &self,
        platform: &Platform,
        texts: Vec<String>,
    ) -> Result<Vec<Option<Vector>>> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        let vectors = match &self.engine {
            Engine::Local(encoder) => encode(encoder.clone(), texts).await,
            Engine::Provider(server) => provider::embed(&platform.outbound, server, &texts).await,
        };
        let embedder = &platform.memories.embedder;
        let vectors = vectors.map_err(|error| embedder.fail(error))?;
        *embedder.pause.lock() = None;
        Ok(vectors.into_iter().map(Vector::new).collect())
    }
}

async fn encode(encoder: Arc<Encoder>, texts: Vec<String>) -> anyhow::Result<Vec<Vec<f32>>> {
    let turn = ENCODING.acquire().await?;
    let work = move || {
        let _turn = turn;
        encoder.encode(&texts)
    };
    tokio::task::spawn_blocking(work).await?
}
