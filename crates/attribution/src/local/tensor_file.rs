//! A safetensors file, read a part at a time so that it is never in memory whole.

use std::ops::Range;

use half::{bf16, f16};
use positioned_io::ReadAt;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(super) struct TensorFile {
    source: Box<dyn ReadAt + Send + Sync>,
    metadata: Metadata,
    data_start: u64,
}

impl TensorFile {
    pub(super) fn open(source: impl ReadAt + Send + Sync + 'static) -> Result<Self, String> {
        let read_header = || -> Result<_, Box<dyn std::error::Error>> {
            let mut length = [0; 8];
            source.read_exact_at(0, &mut length)?;
            let length = u64::from_le_bytes(length);
            if length > MAX_HEADER_BYTES {
                return Err("its header is too large".into());
            }
            let mut header = vec![0; length as usize];
            source.read_exact_at(8, &mut header)?;
            let metadata: Metadata = serde_json::from_slice(&header)?;
            // A file that was cut short lacks its last byte.
            let last = (7 + length).saturating_add(metadata.data_len() as u64);
            source.read_exact_at(last, &mut [0])?;
            Ok((metadata, 8 + length))
        };
        let (metadata, data_start) = read_header()
            .map_err(|error| format!("it is not a whole safetensors file ({error})"))?;
        Ok(Self {
            source: Box::new(source),
            metadata,
            data_start,
        })
    }

    /// A tensor's rows and columns. A vector is one column.
    pub(super) fn shape(&self, name: &str) -> Result<[usize; 2], String> {
        match &self.info(name)?.shape[..] {
            [rows, rest @ ..] if *rows > 0 && !rest.contains(&0) => {
                Ok([*rows, rest.iter().product()])
            }
            _ => Err(format!("{name} is empty")),
        }
    }

    /// Some of a tensor's rows, as `f32`.
    pub(super) fn read(&self, name: &str, rows: Range<usize>) -> Result<Vec<f32>, String> {
        let (info, [all, columns]) = (self.info(name)?, self.shape(name)?);
        if rows.end > all {
            return Err(format!("{name} has only {all} rows"));
        }
        let row_bytes = columns * info.dtype.bitsize() / 8;
        let start = self.data_start + (info.data_offsets.0 + rows.start * row_bytes) as u64;
        let mut bytes = vec![0; rows.len() * row_bytes];
        self.source
            .read_exact_at(start, &mut bytes)
            .map_err(|error| format!("cannot read {name}: {error}"))?;
        match info.dtype {
            Dtype::F32 => Ok(floats(&bytes, f32::from_le_bytes)),
            Dtype::F16 => Ok(floats(&bytes, |bytes| f16::from_le_bytes(bytes).to_f32())),
            Dtype::BF16 => Ok(floats(&bytes, |bytes| bf16::from_le_bytes(bytes).to_f32())),
            other => Err(format!("{name} holds {other:?}, not floats")),
        }
    }

    fn info(&self, name: &str) -> Result<&TensorInfo, String> {
        let info = self.metadata.info(name);
        info.ok_or_else(|| format!("it has no tensor {name}"))
    }
}

fn floats<const SIZE: usize>(bytes: &[u8], convert: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(convert).collect()
}
