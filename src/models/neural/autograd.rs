//! A network that libtorch's autograd differentiates.

use itertools::Itertools;
use tch::nn::{Linear, ModuleT};
use tch::{Device, Kind, Tensor};
use xxhash_rust::xxh3::xxh3_64;

use super::lanes::LANES;
use super::layers::{LayerBuilder, NetworkModule, to_dimensions};
use super::network::{Network, NetworkShape, disable_torch_threads};
use crate::numerics::random::Rng;

/// The number of rows in every inference pass.
const INFERENCE_ROW_COUNT: usize = 16;
/// The number of non-linear features of the known predictors at one step.
const KNOWN_UNIT_COUNT: usize = 8;

pub(super) struct AutogradNetwork {
    shape: NetworkShape,
    module: Box<dyn NetworkModule>,
    variables: Vec<Tensor>,
    /// The storage that all `variables` share, in their order.
    storage: Tensor,
    /// See [`Network::get_state`].
    state: [Vec<f32>; 4],
    /// Whether the weights in `state` may differ from `storage`.
    is_storage_stale: bool,
    /// The outputs of the latest training pass, with their graph.
    outputs: Option<Tensor>,
}

impl AutogradNetwork {
    /// `build_module` receives a shape without known predictors, whose effects are added here.
    pub(super) fn new(
        shape: NetworkShape,
        rng: &mut Rng,
        build_module: impl FnOnce(&mut LayerBuilder<'_>, NetworkShape) -> Box<dyn NetworkModule>,
    ) -> Self {
        disable_torch_threads();
        let mut builder = LayerBuilder::new(rng);
        let mut module = build_module(&mut builder, KnownEffects::get_inner_shape(shape));
        if shape.known > 0 {
            let units = builder.add_linear(shape.known, KNOWN_UNIT_COUNT);
            module = Box::new(KnownEffects { shape, inner: module, units });
        }
        let mut variables = builder.variables;
        let mut weights = variables.iter().map(copy_values).collect_vec().concat();
        weights.resize(weights.len().next_multiple_of(LANES), 0.0);
        let storage = Tensor::zeros([weights.len() as i64], (Kind::Float, Device::Cpu));
        let mut offset = 0;
        for variable in &mut variables {
            let length = variable.numel() as i64;
            variable.set_data(&storage.narrow(0, offset, length).view(&variable.size()[..]));
            offset += length;
        }
        let [gradients, first_moments, second_moments] = [(); 3].map(|()| vec![0.0; weights.len()]);
        let state = [weights, gradients, first_moments, second_moments];
        Self { shape, module, variables, storage, state, is_storage_stale: true, outputs: None }
    }

    /// Updates the variables, and converts `inputs` to a matrix.
    fn prepare_pass(&mut self, inputs: &[f32]) -> Tensor {
        if std::mem::take(&mut self.is_storage_stale) {
            self.storage.copy_(&Tensor::from_slice(&self.state[0]));
        }
        Tensor::from_slice(inputs).view([-1, self.shape.count_inputs() as i64])
    }
}

impl Network for AutogradNetwork {
    fn forward(&mut self, inputs: &[f32], training_rng: Option<&mut Rng>) -> Vec<f32> {
        let inputs = self.prepare_pass(inputs);
        match training_rng {
            Some(_) => copy_values(self.outputs.insert(self.module.forward_t(&inputs, true))),
            None => copy_values(&tch::no_grad(|| self.module.forward_t(&inputs, false))),
        }
    }

    fn backward(&mut self, deltas: &[f32]) {
        let outputs = self.outputs.take().expect("a training pass must precede `backward`");
        let weighted = Tensor::from_slice(deltas).view_as(&outputs) * outputs;
        let mut offset = 0;
        for gradient in Tensor::run_backward(&[weighted], &self.variables, false, false) {
            let length = gradient.numel();
            gradient.copy_data(&mut self.state[1][offset..offset + length], length);
            offset += length;
        }
    }

    /// BLAS rounds a row differently by its index in a matrix and by the matrix's size. So all passes
    /// have one size, and the hash of a row's values selects its index.
    fn predict(&mut self, inputs: &[f32]) -> Vec<f32> {
        let (input_count, output_count) = (self.shape.count_inputs(), self.shape.outputs);
        let mut queues: [Vec<&[f32]>; INFERENCE_ROW_COUNT] = Default::default();
        let mut positions = foldhash::HashMap::<&[u8], usize>::default();
        let enqueue_row = |row| {
            let bytes = bytemuck::cast_slice::<f32, u8>(row);
            *positions.entry(bytes).or_insert_with(|| {
                let index = xxh3_64(bytes) as usize % INFERENCE_ROW_COUNT;
                queues[index].push(row);
                (queues[index].len() - 1) * INFERENCE_ROW_COUNT + index
            })
        };
        let row_positions = inputs.chunks_exact(input_count).map(enqueue_row).collect_vec();
        let (padding, mut outputs) = (vec![0.0; input_count], Vec::new());
        for pass in 0..queues.iter().map(Vec::len).max().unwrap_or(0) {
            let rows = queues.each_ref().map(|queue| queue.get(pass).copied().unwrap_or(&padding));
            outputs.extend(self.forward(&rows.concat(), None));
        }
        let get_outputs = |position: usize| &outputs[position * output_count..][..output_count];
        row_positions.into_iter().flat_map(get_outputs).copied().collect()
    }

    fn add_input_gradients(&mut self, inputs: &[f32], output_weights: &[f32], sums: &mut [f64]) {
        let inputs = self.prepare_pass(inputs).detach().set_requires_grad(true);
        let weighted = self.module.forward_t(&inputs, false) * Tensor::from_slice(output_weights);
        let gradients = copy_values(&Tensor::run_backward(&[weighted], &[inputs], false, false)[0]);
        for row in gradients.chunks_exact(sums.len()) {
            sums.iter_mut().zip(row).for_each(|(sum, &gradient)| *sum += f64::from(gradient));
        }
    }

    fn decompose_forecast(&mut self, inputs: &[f32]) -> Vec<(&'static str, Vec<f32>)> {
        let inputs = self.prepare_pass(inputs);
        let components = tch::no_grad(|| self.module.list_components(&inputs));
        components.iter().map(|(name, outputs)| (*name, copy_values(outputs))).collect()
    }

    fn get_state(&mut self) -> [&mut [f32]; 4] {
        self.is_storage_stale = true;
        self.state.each_mut().map(Vec::as_mut_slice)
    }

    fn count_parameters(&self) -> usize {
        self.variables.iter().map(Tensor::numel).sum()
    }
}

/// The values of `tensor`, in row-major order.
fn copy_values(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    tensor.copy_data(&mut values, tensor.numel());
    values
}

/// Adds the effects of known predictors to the point outputs of any module.
///
/// A step's effect is linear in its own known inputs and in ReLU features of them. The inner module
/// outputs the coefficients, and all steps share them, so an event is learned from every step at
/// which it occurs.
#[derive(Debug)]
struct KnownEffects {
    shape: NetworkShape,
    inner: Box<dyn NetworkModule>,
    units: Linear,
}

impl KnownEffects {
    fn get_inner_shape(shape: NetworkShape) -> NetworkShape {
        let coefficient_count = if shape.known > 0 { shape.known + KNOWN_UNIT_COUNT } else { 0 };
        NetworkShape { known: 0, outputs: shape.outputs + coefficient_count, ..shape }
    }
}

impl ModuleT for KnownEffects {
    fn forward_t(&self, inputs: &Tensor, is_training: bool) -> Tensor {
        let NetworkShape { known, steps, outputs, .. } = self.shape;
        let [start, known, steps, output_count, unit_count] = to_dimensions([
            self.shape.get_context_range().end,
            known,
            steps,
            outputs,
            KNOWN_UNIT_COUNT,
        ]);
        let values = inputs.narrow(1, start, steps * known).reshape([-1, steps, known]);
        let features = Tensor::cat(&[&values, &values.apply(&self.units).relu()], 2);
        let outputs = self.inner.forward_t(inputs, is_training);
        let coefficients = outputs.narrow(1, output_count, known + unit_count).unsqueeze(1);
        let effects = (features * coefficients).sum_dim_intlist(2, false, None);
        outputs.narrow(1, 0, output_count) + effects.constant_pad_nd([0, output_count - steps])
    }
}

impl NetworkModule for KnownEffects {
    fn list_components(&self, inputs: &Tensor) -> Vec<(&'static str, Tensor)> {
        self.inner.list_components(inputs)
    }
}
