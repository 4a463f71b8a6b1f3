//! The forward pass of a DeBERTa-v3, RoBERTa or BERT classifier.

use rten_simd::SimdUnaryOp;
use rten_vecmath::{Gelu, Tanh};

use super::architecture::{Architecture, Family};
use super::attention::Attention;
use super::math::{Kernels, LayerNorm, Linear, add};
use super::weights::{Tensor, Vocabulary, Weights};
use crate::config::Precision;

pub(super) struct Encoder {
    family: Family,
    words: Vocabulary,
    positions: Option<Tensor>,
    first_position: usize,
    segments: Option<Tensor>,
    norm: LayerNorm,
    layers: Vec<Layer>,
    pooler: Linear,
    classifier: Linear,
}

struct Layer {
    attention: Attention,
    mix: Linear,
    mix_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    norm: LayerNorm,
}

impl Encoder {
    pub(super) fn load(
        weights: &Weights,
        model: &Architecture,
        labels: usize,
        precision: Precision,
    ) -> Result<Self, String> {
        let (width, inner) = (model.hidden_size, model.intermediate_size);
        let (root, pooler, classifier) = match model.family {
            Family::Deberta => ("deberta", "pooler.dense", "classifier"),
            Family::Roberta => ("roberta", "classifier.dense", "classifier.out_proj"),
            Family::Bert => ("bert", "bert.pooler.dense", "classifier"),
        };
        let norm = |name: &str| {
            LayerNorm::load(
                weights,
                &format!("{name}.LayerNorm"),
                width,
                model.layer_norm_eps,
            )
        };
        let table = |name: &str| {
            let name = format!("{root}.embeddings.{name}_embeddings.weight");
            (model.family != Family::Deberta && weights.has(&name))
                .then(|| weights.get(&name, width))
                .transpose()
        };
        let mut relative = None;
        if model.family == Family::Deberta {
            let mut embeddings = weights.get("deberta.encoder.rel_embeddings.weight", width)?;
            if (embeddings.rows as i64) < 2 * model.position_buckets {
                return Err(
                    "it has fewer relative embeddings than position_buckets needs".to_owned(),
                );
            }
            norm("deberta.encoder")?.apply(&mut embeddings.values);
            relative = Some(embeddings.values);
        }
        let layers = (0..model.num_hidden_layers).map(|index| {
            let name = format!("{root}.encoder.layer.{index}");
            let linear = |part: &str, shape| {
                Linear::load(weights, &format!("{name}.{part}.dense"), shape, precision)
            };
            Ok(Layer {
                attention: Attention::load(
                    weights,
                    &format!("{name}.attention.self"),
                    model,
                    relative.as_deref(),
                    precision,
                )?,
                mix: linear("attention.output", [width, width])?,
                mix_norm: norm(&format!("{name}.attention.output"))?,
                widen: linear("intermediate", [width, inner])?,
                narrow: linear("output", [inner, width])?,
                norm: norm(&format!("{name}.output"))?,
            })
        });
        Ok(Self {
            family: model.family,
            words: weights
                .vocabulary(format!("{root}.embeddings.word_embeddings.weight"), width)?,
            positions: table("position")?,
            first_position: model.first_position(),
            segments: table("token_type")?,
            norm: norm(&format!("{root}.embeddings"))?,
            layers: layers.collect::<Result<_, String>>()?,
            pooler: Linear::load(weights, pooler, [width, width], Precision::F32)?,
            classifier: Linear::load(weights, classifier, [width, labels], Precision::F32)?,
        })
    }

    /// The classifier's outputs.
    pub(super) fn logits(&self, ids: &[u32], segments: Option<&[u8]>) -> Result<Vec<f32>, String> {
        let (kernels, mut hidden) = (Kernels::new(), Vec::new());
        for (index, &id) in ids.iter().enumerate() {
            let mut row = self.words.row(id)?;
            if let Some(positions) = &self.positions {
                add(&mut row, positions.row(self.first_position + index)?);
            }
            if let Some(table) = &self.segments {
                let segment = segments.map_or(0, |segments| usize::from(segments[index]));
                add(&mut row, table.row(segment.min(table.rows - 1))?);
            }
            hidden.append(&mut row);
        }
        self.norm.apply(&mut hidden);
        for (index, layer) in self.layers.iter().enumerate() {
            // The classifier reads the first token alone.
            let asking = if index + 1 == self.layers.len() {
                1
            } else {
                ids.len()
            };
            hidden = layer.apply(&kernels, &hidden, asking);
        }
        let mut pooled = self.pooler.apply(&kernels, &hidden);
        match self.family {
            Family::Deberta => Gelu {}.map_mut(&mut pooled),
            Family::Roberta | Family::Bert => Tanh {}.map_mut(&mut pooled),
        }
        Ok(self.classifier.apply(&kernels, &pooled))
    }
}

impl Layer {
    fn apply(&self, kernels: &Kernels, hidden: &[f32], asking: usize) -> Vec<f32> {
        let mut mixed = self
            .mix
            .apply(kernels, &self.attention.apply(kernels, hidden, asking));
        add(&mut mixed, hidden);
        self.mix_norm.apply(&mut mixed);
        let mut wide = self.widen.apply(kernels, &mixed);
        Gelu {}.map_mut(&mut wide);
        let mut output = self.narrow.apply(kernels, &wide);
        add(&mut output, &mixed);
        self.norm.apply(&mut output);
        output
    }
}
