//! Self-attention, with DeBERTa's relative positions where the model has them.

use rten_simd::SimdOp;
use rten_tensor::prelude::*;
use rten_vecmath::Softmax;

use super::architecture::{Architecture, Family};
use super::math::{Kernels, Linear, View, vectorised, view};
use super::weights::Weights;
use crate::config::Precision;

pub(super) struct Attention {
    query: Linear,
    key: Linear,
    value: Linear,
    width: usize,
    heads: usize,
    relative: Option<Relative>,
}

/// The position embeddings, already projected, with a column for each distance between two tokens.
struct Relative {
    /// Column `window - 1 + j - i` is what the query at `i` meets at `j`.
    keys: Vec<f32>,
    /// Column `window - 1 + i - j` is what the key at `j` meets at `i`.
    queries: Vec<f32>,
    window: usize,
}

/// Position scores are computed for this many tokens at a time. A block needs only the distances
/// that its own tokens can have, which nearly halves the work.
const BLOCK: usize = 24;
/// The kernels copy whole panels of this many columns far faster than a part of one.
const PANEL: usize = 32;

impl Attention {
    /// `positions` are DeBERTa's normalised relative embeddings.
    pub(super) fn load(
        weights: &Weights,
        name: &str,
        model: &Architecture,
        positions: Option<&[f32]>,
        precision: Precision,
    ) -> Result<Self, String> {
        let width = model.hidden_size;
        let suffix = if model.family == Family::Deberta {
            "_proj"
        } else {
            ""
        };
        let linear = |part: &str, precision| {
            Linear::load(
                weights,
                &format!("{name}.{part}{suffix}"),
                [width, width],
                precision,
            )
        };
        let relative = positions.map(|positions| {
            let window = model.window();
            let by_distance = |part, sign: i64| {
                let projected = linear(part, Precision::F32)?.apply(&Kernels::new(), positions);
                let distances = 1 - window as i64..(window + PANEL) as i64;
                let rows: Vec<_> = distances
                    .map(|distance| bucket(sign * distance, model))
                    .collect();
                let mut table = Vec::with_capacity(width * rows.len());
                for column in 0..width {
                    table.extend(rows.iter().map(|row| projected[row * width + column]));
                }
                Ok::<_, String>(table)
            };
            Ok::<_, String>(Relative {
                keys: by_distance("key", -1)?,
                queries: by_distance("query", 1)?,
                window,
            })
        });
        Ok(Self {
            query: linear("query", precision)?,
            key: linear("key", precision)?,
            value: linear("value", precision)?,
            width,
            heads: model.num_attention_heads,
            relative: relative.transpose()?,
        })
    }

    /// What each of the first `asking` tokens gathers from all of them.
    pub(super) fn apply(&self, kernels: &Kernels, hidden: &[f32], asking: usize) -> Vec<f32> {
        let (tokens, size) = (hidden.len() / self.width, self.width / self.heads);
        let queries = self.query.apply(kernels, &hidden[..asking * self.width]);
        let (keys, values) = (
            self.key.apply(kernels, hidden),
            self.value.apply(kernels, hidden),
        );
        let terms = if self.relative.is_some() { 3 } else { 1 };
        let scale = ((terms * size) as f32).sqrt().recip();

        let mut output = vec![0.0; asking * self.width];
        let mut scores = vec![0.0; asking * tokens];
        let mut gathered = vec![0.0; asking * size];
        for head in 0..self.heads {
            let columns = head * size..(head + 1) * size;
            let part = |matrix| -> View { view(matrix, self.width).slice((.., columns.clone())) };
            kernels.product(&mut scores, part(&queries), part(&keys).transposed());
            if let Some(relative) = &self.relative {
                let table = |table| -> View {
                    view(table, 2 * relative.window - 1 + PANEL).slice((columns.clone(), ..))
                };
                relative.each_row(
                    kernels,
                    part(&queries),
                    table(&relative.keys),
                    tokens,
                    |i, row| {
                        scores[i * tokens..]
                            .iter_mut()
                            .zip(row)
                            .for_each(|(score, term)| *score += term);
                    },
                );
                relative.each_row(
                    kernels,
                    part(&keys),
                    table(&relative.queries),
                    asking,
                    |j, row| {
                        scores
                            .chunks_exact_mut(tokens)
                            .zip(row)
                            .for_each(|(scores, term)| scores[j] += term);
                    },
                );
            }
            vectorised(
                #[inline(always)]
                || scores.iter_mut().for_each(|score| *score *= scale),
            );
            for row in scores.chunks_exact_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            kernels.product(&mut gathered, view(&scores, tokens), part(&values));
            for (row, head) in output
                .chunks_exact_mut(self.width)
                .zip(gathered.chunks_exact(size))
            {
                row[columns.clone()].copy_from_slice(head);
            }
        }
        output
    }
}

impl Relative {
    /// Gives `visit` each token's scores against the positions of the first `others` tokens.
    fn each_row(
        &self,
        kernels: &Kernels,
        content: View,
        table: View,
        others: usize,
        mut visit: impl FnMut(usize, &[f32]),
    ) {
        let mut scores = vec![0.0; BLOCK * (BLOCK + others + PANEL)];
        for start in (0..content.size(0)).step_by(BLOCK) {
            let end = content.size(0).min(start + BLOCK);
            let span = (end - start - 1 + others).next_multiple_of(PANEL);
            let distances = self.window - end..self.window - end + span;
            let scores = &mut scores[..(end - start) * span];
            kernels.product(
                scores,
                content.slice((start..end, ..)),
                table.slice((.., distances)),
            );
            for (token, row) in (start..end).zip(scores.chunks_exact(span)) {
                visit(token, &row[end - 1 - token..][..others]);
            }
        }
    }
}

/// The embedding for a distance: exact when near, logarithmic when far.
fn bucket(distance: i64, model: &Architecture) -> usize {
    let (buckets, near) = (model.position_buckets, model.position_buckets / 2);
    let mut bucket = distance;
    if distance.abs() > near {
        let reach = ((model.max_position_embeddings - 1) as f32 / near as f32).ln();
        let far = (distance.abs() as f32 / near as f32).ln() / reach * (near - 1) as f32;
        bucket = (far.ceil() as i64 + near) * distance.signum();
    }
    (bucket + buckets).clamp(0, 2 * buckets - 1) as usize
}
