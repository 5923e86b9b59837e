//! N-BEATS (Oreshkin et al., 2020), with generic or interpretable stacks.

use std::f64::consts::TAU;
use std::iter::repeat_n;
use std::ops::Range;

use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::ModuleT;

use crate::Result;
use crate::models::neural::architecture::{Architecture, InputSpec, NetworkSize};
use crate::models::neural::fused::FusedArchitecture;
use crate::models::neural::layers::{
    LayerBuilder, NetworkModule, Perceptron, split_inputs, to_dimensions,
};
use crate::models::neural::model::ArchitectureSettings;
use crate::models::neural::network::NetworkShape;
use crate::models::neural::settings::{is_default, list_optional_keys};
use crate::models::{Context, within};

const TREND_DEGREE: i32 = 2;
const MAX_HARMONIC_COUNT: usize = 26;

/// A stack of blocks. Each adds to the forecast, and passes its residual to the next.
#[derive(Serialize, Deserialize)]
pub(in crate::models) struct NBeats {
    blocks: usize,
    /// The ReLU layers in a block.
    layers: usize,
    /// The units in each of them.
    hidden: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    stacks: Stacks,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stacks {
    /// Every block has its own weights, and outputs its backcast and forecast directly.
    #[default]
    Generic,
    /// A trend stack and then a season stack. The blocks of a stack share their weights, and output
    /// the coefficients of its basis.
    Interpretable,
}

impl ArchitectureSettings for NBeats {
    const OPTIONAL_KEYS: &[&str] = list_optional_keys!("stacks");

    fn get_defaults(_: &Context, is_pooled: bool) -> Self {
        let (blocks, layers, hidden) = if is_pooled { (3, 2, 128) } else { (3, 4, 64) };
        Self { blocks, layers, hidden, stacks: Stacks::Generic }
    }

    fn validate(&self) -> Result<()> {
        within("blocks", self.blocks, 1..=100)?;
        within("layers", self.layers, 1..=16)?;
        within("hidden", self.hidden, 1..=4_096)
    }
}

impl NBeats {
    fn list_widths(&self, shape: NetworkShape, output_count: usize) -> Vec<usize> {
        let input_count = shape.window + shape.context;
        chain!([input_count], repeat_n(self.hidden, self.layers), [output_count]).collect()
    }
}

impl Architecture for NBeats {
    fn build_module(
        &self,
        builder: &mut LayerBuilder<'_>,
        shape: NetworkShape,
    ) -> Box<dyn NetworkModule> {
        let stacks = match self.stacks {
            Stacks::Generic => {
                let widths = self.list_widths(shape, shape.window + shape.outputs);
                let build_stack = |_| Stack {
                    block: builder.add_perceptron(&widths),
                    block_count: 1,
                    basis: None,
                };
                (0..self.blocks).map(build_stack).collect()
            }
            Stacks::Interpretable => {
                let build_stack = |basis: Basis| {
                    let widths = self.list_widths(shape, basis.count_coefficients(shape));
                    Stack {
                        block: builder.add_perceptron(&widths),
                        block_count: self.blocks,
                        basis: Some(basis),
                    }
                };
                [Basis::for_trend(shape), Basis::for_season(shape)].map(build_stack).into()
            }
        };
        Box::new(NBeatsModule { shape, stacks })
    }

    fn estimate_size(&self, shape: NetworkShape) -> NetworkSize {
        let widths = self.list_widths(shape, shape.window + shape.outputs);
        let (stack_count, block_count) = match self.stacks {
            Stacks::Generic => (self.blocks, self.blocks),
            Stacks::Interpretable => (2, 2 * self.blocks),
        };
        NetworkSize {
            parameter_count: stack_count * Perceptron::count_parameters(&widths),
            operation_count: block_count * Perceptron::count_parameters(&widths),
            activation_count: 3 * shape.capacity * block_count * widths.iter().sum::<usize>(),
        }
    }

    fn get_input_spec(&self) -> InputSpec {
        let uses_season = self.stacks == Stacks::Interpretable;
        InputSpec { reads_known_future: true, uses_season, ..InputSpec::default() }
    }

    fn get_fused_architecture(&self) -> Option<FusedArchitecture> {
        let Self { blocks, layers, hidden, stacks } = *self;
        (stacks == Stacks::Generic).then_some(FusedArchitecture::NBeats { blocks, layers, hidden })
    }
}

/// The functions of time whose combinations are a stack's backcast and forecast.
#[derive(Debug)]
struct Basis {
    name: &'static str,
    /// A row for each function, and a column for each period of the window.
    backcast: Tensor,
    /// A row for each function, and a column for each step.
    forecast: Tensor,
}

impl Basis {
    /// `evaluate` takes the index of a function, a time from the first step, and the span's length.
    fn new(
        name: &'static str,
        shape: NetworkShape,
        function_count: usize,
        evaluate: impl Fn(usize, f64, f64) -> f64,
    ) -> Self {
        let tabulate = |times: Range<i64>| {
            let length = times.end - times.start;
            let cells = (0..function_count).cartesian_product(times);
            let values =
                cells.map(|(index, time)| evaluate(index, time as f64, length as f64) as f32);
            Tensor::from_slice(&values.collect_vec()).view([-1, length])
        };
        let [window, steps] = to_dimensions([shape.window, shape.steps]);
        Self { name, backcast: tabulate(-window..0), forecast: tabulate(0..steps) }
    }

    /// The powers of time.
    fn for_trend(shape: NetworkShape) -> Self {
        let evaluate = |power: usize, time: f64, length: f64| (time / length).powi(power as i32);
        Self::new("trend", shape, TREND_DEGREE as usize + 1, evaluate)
    }

    /// The harmonics of the season or, without one, of the forecast's length, as in the paper.
    fn for_season(shape: NetworkShape) -> Self {
        let period = if shape.season > 1 { shape.season } else { shape.steps.max(2) };
        let harmonic_count = (period / 2).min(MAX_HARMONIC_COUNT);
        Self::new("season", shape, 2 * harmonic_count, |index, time, _| {
            let (sine, cosine) = (TAU * (index / 2 + 1) as f64 * time / period as f64).sin_cos();
            [cosine, sine][index % 2] / (harmonic_count as f64).sqrt()
        })
    }

    /// The outputs of a block: two coefficients for each function, and the outputs that are not steps.
    fn count_coefficients(&self, shape: NetworkShape) -> usize {
        2 * self.backcast.size()[0] as usize + shape.outputs - shape.steps
    }
}

#[derive(Debug)]
struct Stack {
    block: Perceptron,
    /// The number of consecutive blocks that share the weights of `block`.
    block_count: usize,
    basis: Option<Basis>,
}

#[derive(Debug)]
struct NBeatsModule {
    shape: NetworkShape,
    stacks: Vec<Stack>,
}

impl NBeatsModule {
    /// Returns the outputs of each stack.
    fn run_stacks(&self, inputs: &Tensor) -> Vec<Tensor> {
        let (periods, context) = split_inputs(inputs, self.shape);
        let mask = self.shape.has_mask.then(|| periods.select(2, 1).contiguous());
        let mut residual = periods.select(2, 0);
        let run_stack = |stack: &Stack| {
            let run_block = |_| {
                let (backcast, forecast) =
                    self.run_block(stack, &Tensor::cat(&[&residual, &context], 1));
                // The backcast is negated, as in the fused passes.
                residual = &residual + backcast;
                if let Some(mask) = &mask {
                    residual = &residual * mask;
                }
                forecast
            };
            sum_tensors((0..stack.block_count).map(run_block))
        };
        self.stacks.iter().map(run_stack).collect()
    }

    /// Returns the backcast and the forecast of one block of `stack`.
    fn run_block(&self, stack: &Stack, inputs: &Tensor) -> (Tensor, Tensor) {
        let [window, steps, outputs] =
            to_dimensions([self.shape.window, self.shape.steps, self.shape.outputs]);
        let coefficients = inputs.apply(&stack.block);
        let Some(Basis { backcast, forecast, .. }) = &stack.basis else {
            let parts = coefficients.split_with_sizes([window, outputs], 1);
            return (parts[0].shallow_clone(), parts[1].shallow_clone());
        };
        let function_count = backcast.size()[0];
        let parts =
            coefficients.split_with_sizes([function_count, function_count, outputs - steps], 1);
        (parts[0].matmul(backcast), Tensor::cat(&[&parts[1].matmul(forecast), &parts[2]], 1))
    }
}

fn sum_tensors(tensors: impl IntoIterator<Item = Tensor>) -> Tensor {
    tensors.into_iter().reduce(|sum, tensor| sum + tensor).expect("`blocks` is at least 1")
}

impl ModuleT for NBeatsModule {
    fn forward_t(&self, inputs: &Tensor, _: bool) -> Tensor {
        sum_tensors(self.run_stacks(inputs))
    }
}

impl NetworkModule for NBeatsModule {
    fn list_components(&self, inputs: &Tensor) -> Vec<(&'static str, Tensor)> {
        let names = self.stacks.iter().filter_map(|stack| Some(stack.basis.as_ref()?.name));
        names.zip(self.run_stacks(inputs)).collect()
    }
}
