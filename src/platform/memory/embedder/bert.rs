//! The BERT encoder (Devlin et al., 2018), for inference on the CPU.
//!
//! The tokens of all texts form one matrix, one row each. Only attention looks across rows, and it
//! is done for each text apart, so there is no padding and no mask.

use std::ops::Range;

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;

/// A model's `config.json`.
#[derive(Deserialize)]
pub struct Shape {
    #[serde(rename = "model_type")]
    _family: Family,
    #[serde(rename = "hidden_act")]
    _activation: Activation,
    vocab_size: usize,
    type_vocab_size: usize,
    pub max_position_embeddings: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    layer_norm_eps: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Family {
    Bert,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Activation {
    Gelu,
}

pub struct Bert {
    words: Embedding,
    positions: Embedding,
    /// The embedding of the first segment, which is the only one here.
    segment: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    after_attention: Residual,
    widen: Linear,
    after_widening: Residual,
}

/// Projects a step's result, adds the step's input to it, and normalises the sum.
struct Residual {
    dense: Linear,
    norm: LayerNorm,
}

impl Bert {
    pub fn new(shape: &Shape, safetensors: &[u8]) -> Result<Self> {
        let weights = VarBuilder::from_slice_safetensors(safetensors, DType::F32, &Device::Cpu)?;
        let (width, input) = (shape.hidden_size, weights.pp("embeddings"));
        let table = |rows, name| embedding(rows, width, input.pp(name));
        let layers = (0..shape.num_hidden_layers)
            .map(|number| Layer::new(shape, &weights.pp("encoder.layer").pp(number)));
        Ok(Self {
            words: table(shape.vocab_size, "word_embeddings")?,
            positions: table(shape.max_position_embeddings, "position_embeddings")?,
            segment: (table(shape.type_vocab_size, "token_type_embeddings")?.embeddings())
                .get(0)?,
            norm: layer_norm(width, shape.layer_norm_eps, input.pp("LayerNorm"))?,
            layers: layers.collect::<Result<_>>()?,
        })
    }

    /// For each text, the mean of its tokens' last states.
    pub fn mean_states(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let mut end = 0;
        let spans = Vec::from_iter(texts.iter().map(|tokens| {
            end += tokens.len();
            end - tokens.len()..end
        }));
        let tokens = Tensor::from_iter(texts.iter().flatten().copied(), &Device::Cpu)?;
        let places = texts.iter().flat_map(|tokens| 0..tokens.len() as u32);
        let places = Tensor::from_iter(places, &Device::Cpu)?;
        let input = (self.words.forward(&tokens)? + self.positions.forward(&places)?)?;
        let mut states = self.norm.forward(&input.broadcast_add(&self.segment)?)?;
        for layer in &self.layers {
            states = layer.forward(&states, &spans)?;
        }
        let mean = |span| rows(&states, span)?.mean(0)?.to_vec1();
        spans.iter().map(mean).collect()
    }
}

impl Layer {
    fn new(shape: &Shape, weights: &VarBuilder) -> Result<Self> {
        let (width, wide) = (shape.hidden_size, shape.intermediate_size);
        let projection = |name| linear(width, width, weights.pp("attention.self").pp(name));
        let residual = |from, name| {
            let weights = weights.pp(name);
            Result::Ok(Residual {
                dense: linear(from, width, weights.pp("dense"))?,
                norm: layer_norm(width, shape.layer_norm_eps, weights.pp("LayerNorm"))?,
            })
        };
        Ok(Self {
            heads: shape.num_attention_heads.get(),
            query: projection("query")?,
            key: projection("key")?,
            value: projection("value")?,
            after_attention: residual(width, "attention.output")?,
            widen: linear(width, wide, weights.pp("intermediate.dense"))?,
            after_widening: residual(wide, "output")?,
        })
    }

    fn forward(&self, states: &Tensor, spans: &[Range<usize>]) -> Result<Tensor> {
        let queries = self.query.forward(states)?;
        let keys = self.key.forward(states)?;
        let values = self.value.forward(states)?;
        let head_width = states.dim(1)? / self.heads;
        let attend = |span: &Range<usize>| {
            let by_head = |all| {
                let split = rows(all, span)?.reshape((span.len(), self.heads, head_width))?;
                split.transpose(0, 1)?.contiguous()
            };
            let scores = by_head(&queries)?.matmul(&by_head(&keys)?.t()?)?;
            let attention = softmax_last_dim(&(scores / (head_width as f64).sqrt())?)?;
            let mixed = attention.matmul(&by_head(&values)?)?;
            mixed.transpose(0, 1)?.flatten_from(1)
        };
        let attended: Vec<_> = spans.iter().map(attend).collect::<Result<_>>()?;
        let states = (self.after_attention).forward(&Tensor::cat(&attended, 0)?, states)?;
        let widened = self.widen.forward(&states)?.gelu_erf()?;
        self.after_widening.forward(&widened, &states)
    }
}

impl Residual {
    fn forward(&self, result: &Tensor, input: &Tensor) -> Result<Tensor> {
        self.norm.forward(&(self.dense.forward(result)? + input)?)
    }
}

fn rows(matrix: &Tensor, span: &Range<usize>) -> Result<Tensor> {
    matrix.narrow(0, span.start, span.len())
}
