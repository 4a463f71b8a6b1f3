//! The layers of a transformer, on `rten`'s kernels. Matrices are row-major, one row a token.

use rten_gemm::{
    BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams,
};
use rten_simd::{Isa, SimdOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{MinMax, Normalize, NormalizeOptions, Sum, SumSquareSub};

use super::weights::{Weights, disagrees};
use crate::config::Precision;

const SHAPES: &str = "shapes were checked at load";

pub(super) type View<'a> = NdTensorView<'a, f32, 2>;

pub(super) fn view(values: &[f32], columns: usize) -> View<'_> {
    View::from_data([values.len() / columns, columns], values)
}

/// The matrix kernels that suit this processor.
pub(super) struct Kernels {
    float: GemmExecutor<f32, f32, f32>,
    integer: GemmExecutor<u8, i8, i32>,
}

impl Kernels {
    pub(super) fn new() -> Self {
        Self {
            float: GemmExecutor::new(),
            integer: GemmExecutor::new(),
        }
    }

    /// The precision to use when `wanted` is asked for.
    pub(super) fn safe(&self, wanted: Precision) -> Precision {
        if self.integer.may_saturate() {
            Precision::F32
        } else {
            wanted
        }
    }

    /// `out = a · b`
    pub(super) fn product(&self, out: &mut [f32], a: View, b: View) {
        self.multiply(out, a, GemmInputB::Unpacked(b), GemmOptions::default());
    }

    /// `out += a · b`
    pub(super) fn add_product(&self, out: &mut [f32], a: View, b: View) {
        self.multiply(
            out,
            a,
            GemmInputB::Unpacked(b),
            GemmOptions {
                beta: 1.0,
                ..GemmOptions::default()
            },
        );
    }

    fn multiply(
        &self,
        out: &mut [f32],
        a: View,
        b: GemmInputB<f32>,
        options: GemmOptions<f32, f32, f32>,
    ) {
        self.float
            .gemm(out, GemmInputA::Unpacked(a), b, options)
            .expect(SHAPES);
    }
}

/// Runs plain loops compiled for the widest vectors that this processor has.
pub(super) fn vectorised(work: impl FnOnce()) {
    struct Loops<F>(F);
    impl<F: FnOnce()> SimdOp for Loops<F> {
        type Output = ();

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) {
            (self.0)();
        }
    }
    Loops(work).dispatch();
}

enum Packed {
    Float(PackedBMatrix<f32>),
    Integer {
        levels: PackedBMatrix<i8>,
        /// For each output.
        scales: Vec<f32>,
        /// What each input is multiplied by, and its weights divided by. A few inputs run far
        /// larger than the rest, and would leave those few levels.
        balance: Vec<f32>,
    },
}

pub(super) struct Linear {
    inputs: usize,
    weight: Packed,
    bias: Vec<f32>,
}

impl Linear {
    pub(super) fn load(
        weights: &Weights,
        name: &str,
        [inputs, outputs]: [usize; 2],
        precision: Precision,
    ) -> Result<Self, String> {
        let mut matrix = weights.get(&format!("{name}.weight"), inputs)?;
        if matrix.rows != outputs {
            return Err(disagrees(name));
        }
        let kernels = Kernels::new();
        let weight = match precision {
            Precision::F32 => Packed::Float(
                kernels
                    .float
                    .prepack_b(view(&matrix.values, inputs).transposed()),
            ),
            Precision::Int8 => {
                let (mut levels, mut scales) =
                    (Vec::with_capacity(matrix.values.len()), Vec::new());
                let balance = weights.added(&format!("{name}.balance"));
                let balance = balance.map_or_else(|| vec![1.0; inputs], |tensor| tensor.values);
                for row in matrix.values.chunks_exact_mut(inputs) {
                    row.iter_mut()
                        .zip(&balance)
                        .for_each(|(weight, by)| *weight /= by);
                    let (low, high) = MinMax::new(row).dispatch();
                    let scale = high.max(-low).max(f32::MIN_POSITIVE) / 127.0;
                    levels.extend(
                        row.iter()
                            .map(|value| (value / scale + 0.5_f32.copysign(*value)) as i8),
                    );
                    scales.push(scale);
                }
                let levels = NdTensorView::from_data([outputs, inputs], levels.as_slice());
                Packed::Integer {
                    levels: kernels.integer.prepack_b(levels.transposed()),
                    scales,
                    balance,
                }
            }
        };
        Ok(Self {
            inputs,
            weight,
            bias: weights.vector(&format!("{name}.bias"), outputs)?,
        })
    }

    pub(super) fn apply(&self, kernels: &Kernels, input: &[f32]) -> Vec<f32> {
        let (rows, outputs) = (input.len() / self.inputs, self.bias.len());
        match &self.weight {
            Packed::Float(weight) => {
                let mut output = vec![0.0; rows * outputs];
                let options = GemmOptions {
                    bias: Some(BiasVector::Row(&self.bias)),
                    ..GemmOptions::default()
                };
                kernels.multiply(
                    &mut output,
                    view(input, self.inputs),
                    GemmInputB::Packed(weight),
                    options,
                );
                output
            }
            Packed::Integer {
                levels: weight,
                scales,
                balance,
            } => {
                let quantised = Quantised::new(input, balance);
                let levels =
                    NdTensorView::from_data([rows, self.inputs], quantised.levels.as_slice());
                let options = GemmOptions {
                    a_quant: Some(QuantParams {
                        zero_point: &quantised.zeros,
                    }),
                    ..GemmOptions::default()
                };
                let mut sums = vec![0; rows * outputs];
                kernels
                    .integer
                    .gemm(
                        &mut sums,
                        GemmInputA::Unpacked(levels),
                        GemmInputB::Packed(weight),
                        options,
                    )
                    .expect(SHAPES);
                let mut output = Vec::with_capacity(sums.len());
                vectorised(
                    #[inline(always)]
                    || {
                        for (row, step) in sums.chunks_exact(outputs).zip(&quantised.steps) {
                            let terms = row.iter().zip(scales).zip(&self.bias);
                            output.extend(
                                terms.map(|((sum, scale), bias)| *sum as f32 * step * scale + bias),
                            );
                        }
                    },
                );
                output
            }
        }
    }
}

/// Activations as bytes, with a step and a zero for each row.
struct Quantised {
    levels: Vec<u8>,
    steps: Vec<f32>,
    zeros: Vec<u8>,
}

impl Quantised {
    fn new(input: &[f32], balance: &[f32]) -> Self {
        /// Adding this leaves a small number, rounded, in a float's lowest bits.
        const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
        let (mut levels, mut steps, mut zeros) = (vec![0; input.len()], Vec::new(), Vec::new());
        let mut row = vec![0.0; balance.len()];
        let rows = input
            .chunks_exact(row.len())
            .zip(levels.chunks_exact_mut(row.len()));
        vectorised(
            #[inline(always)]
            || {
                for (given, levels) in rows {
                    for ((value, given), by) in row.iter_mut().zip(given).zip(balance) {
                        *value = given * by;
                    }
                    let (low, high) = MinMax::new(&row).dispatch();
                    let step = (high.max(0.0) - low.min(0.0)).max(1e-12) / 255.0;
                    let (per_step, zero) = (step.recip(), (-low.min(0.0) / step).round());
                    for (level, value) in levels.iter_mut().zip(&row) {
                        let exact = (value * per_step + zero).clamp(0.0, 255.0);
                        *level = (exact + ROUNDER).to_bits() as u8;
                    }
                    steps.push(step);
                    zeros.push(zero as u8);
                }
            },
        );
        Self {
            levels,
            steps,
            zeros,
        }
    }
}

pub(super) struct LayerNorm {
    scale: Vec<f32>,
    shift: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    pub(super) fn load(
        weights: &Weights,
        name: &str,
        width: usize,
        epsilon: f32,
    ) -> Result<Self, String> {
        let scale = weights.vector(&format!("{name}.weight"), width)?;
        Ok(Self {
            scale,
            shift: weights.vector(&format!("{name}.bias"), width)?,
            epsilon,
        })
    }

    pub(super) fn apply(&self, rows: &mut [f32]) {
        let width = self.scale.len();
        for row in rows.chunks_exact_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.shift),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

/// Adds the start of `other` to `sum`.
pub(super) fn add(sum: &mut [f32], other: &[f32]) {
    vectorised(
        #[inline(always)]
        || {
            sum.iter_mut()
                .zip(other)
                .for_each(|(sum, other)| *sum += other)
        },
    );
}
