//! A sentence encoder that runs in this process.

use anyhow::{Context, anyhow};
use tokenizers::{Tokenizer, TruncationParams};

use super::bert::{Bert, Shape};
use super::files::Files;

/// Sentence encoders are trained on no more than this.
const MAX_TOKENS: usize = 256;

/// How many texts' tokens go through the model at once, which bounds its working memory.
const TOKENS_AT_ONCE: usize = 512;

const PRONOUNS: [&str; 6] = ["he", "her", "hers", "him", "his", "she"];

/// To a small encoder, a "she" in a query makes every memory with a "her" look relevant, often more
/// so than the one that answers it.
pub fn without_pronouns(query: &str) -> String {
    let is_pronoun = |word: &str| {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        PRONOUNS.iter().any(|it| it.eq_ignore_ascii_case(word))
    };
    let kept = Vec::from_iter(query.split_whitespace().filter(|word| !is_pronoun(word)));
    match kept.is_empty() {
        true => query.to_owned(),
        false => kept.join(" "),
    }
}

pub struct Encoder {
    tokenizer: Tokenizer,
    bert: Bert,
}

impl Encoder {
    pub fn new(files: &Files) -> anyhow::Result<Self> {
        let [config, tokenizer, weights] = &files.contents;
        let shape: Shape = serde_json::from_slice(config)
            .context("config.json is not that of a BERT model with GELU")?;
        let bert = Bert::new(&shape, weights).context("cannot use model.safetensors")?;
        let unusable = |error| anyhow!("cannot use tokenizer.json: {error}");
        let mut tokenizer = Tokenizer::from_bytes(tokenizer).map_err(unusable)?;
        let truncation = TruncationParams {
            max_length: shape.max_position_embeddings.clamp(8, MAX_TOKENS),
            ..TruncationParams::default()
        };
        let unpadded = tokenizer.with_padding(None);
        (unpadded.with_truncation(Some(truncation))).map_err(unusable)?;
        Ok(Self { tokenizer, bert })
    }

    /// Takes milliseconds a text.
    pub fn encode(&self, texts: &[String]) -> anyhow::Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(texts.len());
        let mut batch: Vec<Vec<u32>> = Vec::new();
        for (at, text) in texts.iter().enumerate() {
            let tokens = self.tokenizer.encode_fast(text.as_str(), true);
            batch.push(tokens.map_err(anyhow::Error::msg)?.get_ids().to_vec());
            let size: usize = batch.iter().map(Vec::len).sum();
            if size >= TOKENS_AT_ONCE || at + 1 == texts.len() {
                vectors.extend(self.bert.mean_states(&batch)?);
                batch.clear();
            }
        }
        Ok(vectors)
    }
}
