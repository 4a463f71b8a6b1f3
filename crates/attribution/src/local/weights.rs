//! A model's tensors, with the adapter merged in.

use std::fs::File;
use std::sync::Arc;

use super::math::{Kernels, view};
use super::tensor_file::TensorFile;

/// A matrix, or a vector as one column.
pub(super) struct Tensor {
    pub(super) rows: usize,
    pub(super) values: Vec<f32>,
}

impl Tensor {
    pub(super) fn columns(&self) -> usize {
        self.values.len() / self.rows
    }

    pub(super) fn row(&self, index: usize) -> Result<&[f32], String> {
        let row = self.values.chunks_exact(self.columns()).nth(index);
        row.ok_or_else(|| "the model has fewer embeddings than config.json says".to_owned())
    }
}

/// The word embeddings. They are most of a model and a pair needs few, so they stay in the file.
pub(super) struct Vocabulary {
    file: Arc<TensorFile>,
    name: String,
}

impl Vocabulary {
    pub(super) fn row(&self, token: u32) -> Result<Vec<f32>, String> {
        let token = token as usize;
        self.file.read(&self.name, token..token + 1)
    }
}

pub(super) struct Weights {
    model: Arc<TensorFile>,
    /// For a tensor `t` it may hold `t` itself, or the factors `t.up` and `t.down` of a change to it.
    adapter: Option<TensorFile>,
}

impl Weights {
    /// Uses the adapter only with the model that it was trained on, wherever that was loaded from.
    pub(super) fn new(model: File, adapter: Option<&'static [u8]>) -> Result<Self, String> {
        let model = Arc::new(TensorFile::open(model)?);
        let adapter = adapter
            .map(TensorFile::open)
            .transpose()?
            .filter(|adapter| {
                let pair = read(adapter, "base.classifier.weight")
                    .ok()
                    .zip(read(&model, "classifier.weight").ok());
                pair.is_some_and(|(expected, found)| expected.values == found.values)
            });
        Ok(Self { model, adapter })
    }

    pub(super) fn vocabulary(&self, name: String, width: usize) -> Result<Vocabulary, String> {
        if self.model.shape(&name)?[1] != width {
            return Err(disagrees(&name));
        }
        let file = Arc::clone(&self.model);
        Ok(Vocabulary { file, name })
    }

    pub(super) fn is_adapted(&self) -> bool {
        self.adapter.is_some()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.model.shape(name).is_ok()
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
            return Err(disagrees(name));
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
            return Err(disagrees(name));
        }
        Ok(values)
    }
}

pub(super) fn disagrees(name: &str) -> String {
    format!("the shape of {name} does not agree with config.json")
}

fn read(file: &TensorFile, name: &str) -> Result<Tensor, String> {
    let [rows, _] = file.shape(name)?;
    let values = file.read(name, 0..rows)?;
    Ok(Tensor { rows, values })
}
