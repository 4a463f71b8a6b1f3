//! A model's tensors, with the adapter merged in.

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use super::math::{Kernels, view};

/// A matrix, or a vector as one column.
pub(super) struct Tensor {
    pub(super) rows: usize,
    pub(super) values: Vec<f32>,
}

impl Tensor {
    pub(super) fn columns(&self) -> usize {
        self.values.len() / self.rows
    }

    pub(super) fn row(&self, index: usize) -> Option<&[f32]> {
        self.values.chunks_exact(self.columns()).nth(index)
    }
}

pub(super) struct Weights<'a> {
    model: SafeTensors<'a>,
    /// For a tensor `t` it may hold `t` itself, or the factors `t.up` and `t.down` of a change to it.
    adapter: Option<SafeTensors<'a>>,
}

impl<'a> Weights<'a> {
    /// Uses the adapter only with the model that it was trained on, wherever that was loaded from.
    pub(super) fn new(model: &'a [u8], adapter: Option<&'a [u8]>) -> Result<Self, String> {
        let parse = |bytes| {
            SafeTensors::deserialize(bytes)
                .map_err(|error| format!("it is not a whole safetensors file ({error})"))
        };
        let model = parse(model)?;
        let adapter = adapter.map(parse).transpose()?.filter(|adapter| {
            let pair = read(adapter, "base.classifier.weight")
                .ok()
                .zip(read(&model, "classifier.weight").ok());
            pair.is_some_and(|(expected, found)| expected.values == found.values)
        });
        Ok(Self { model, adapter })
    }

    pub(super) fn is_adapted(&self) -> bool {
        self.adapter.is_some()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.model.tensor(name).is_ok()
    }

    /// A tensor that only the adapter has.
    pub(super) fn added(&self, name: &str) -> Option<Tensor> {
        read(self.adapter.as_ref()?, name).ok()
    }

    /// A tensor with the given number of columns, which is 1 for a vector.
    pub(super) fn get(&self, name: &str, columns: usize) -> Result<Tensor, String> {
        let mut tensor = self
            .added(name)
            .map_or_else(|| read(&self.model, name), Ok)?;
        if tensor.columns() != columns {
            return Err(format!(
                "the shape of {name} does not agree with config.json"
            ));
        }
        if let Some((up, down)) = self
            .added(&format!("{name}.up"))
            .zip(self.added(&format!("{name}.down")))
        {
            let (up, down) = (view(&up.values, up.columns()), view(&down.values, columns));
            Kernels::new().add_product(&mut tensor.values, up, down);
        }
        Ok(tensor)
    }

    pub(super) fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>, String> {
        let values = self.get(name, 1)?.values;
        if values.len() != length {
            return Err(format!(
                "the length of {name} does not agree with config.json"
            ));
        }
        Ok(values)
    }
}

fn read(file: &SafeTensors, name: &str) -> Result<Tensor, String> {
    let tensor = file
        .tensor(name)
        .map_err(|_| format!("it has no tensor {name}"))?;
    let halves = || tensor.data().as_chunks().0.iter();
    let values: Vec<f32> = match tensor.dtype() {
        Dtype::F32 => tensor
            .data()
            .as_chunks()
            .0
            .iter()
            .map(|bytes| f32::from_le_bytes(*bytes))
            .collect(),
        Dtype::F16 => halves()
            .map(|bytes| f16::from_le_bytes(*bytes).to_f32())
            .collect(),
        Dtype::BF16 => halves()
            .map(|bytes| bf16::from_le_bytes(*bytes).to_f32())
            .collect(),
        other => return Err(format!("{name} holds {other:?}, not floats")),
    };
    match tensor.shape().first() {
        Some(&rows) if !values.is_empty() => Ok(Tensor { rows, values }),
        _ => Err(format!("{name} is empty")),
    }
}
