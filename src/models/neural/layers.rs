//! The layers that architectures share. Their random draws come from the fit's generator, whereas
//! the constructors in `tch::nn` would use libtorch's global one.

use std::cell::RefCell;

use itertools::Itertools;
use rand::{Rng as _, RngExt};
use tch::Tensor;
use tch::nn::{Linear, Module, ModuleT};

use super::network::NetworkShape;
use crate::numerics::random::{Rng, create_rng};

/// Maps a matrix with a row of [inputs](NetworkShape) for each window to their outputs.
pub(super) trait NetworkModule: ModuleT {
    /// Lists the named components whose sum is the output, if the architecture has any.
    fn list_components(&self, _inputs: &Tensor) -> Vec<(&'static str, Tensor)> {
        Vec::new()
    }
}

/// Converts sizes to libtorch's type.
pub(super) fn to_dimensions<const N: usize>(sizes: [usize; N]) -> [i64; N] {
    sizes.map(|size| size as i64)
}

/// Splits rows of inputs into a tensor of windows × patches × inputs, and the context.
pub(super) fn split_inputs(inputs: &Tensor, shape: NetworkShape) -> (Tensor, Tensor) {
    let [start, context, length, width] = to_dimensions([
        shape.get_context_range().start,
        shape.context,
        shape.count_patches(),
        shape.count_patch_inputs(),
    ]);
    (inputs.narrow(1, 0, start).reshape([-1, length, width]), inputs.narrow(1, start, context))
}

/// Creates the layers of a module, and lists their trainable variables.
pub(super) struct LayerBuilder<'a> {
    rng: &'a mut Rng,
    pub(super) variables: Vec<Tensor>,
}

impl<'a> LayerBuilder<'a> {
    pub(super) fn new(rng: &'a mut Rng) -> Self {
        Self { rng, variables: Vec::new() }
    }

    /// Adds a variable whose initial value at each row-major index is `initialise` of that index.
    pub(super) fn add_variable<const N: usize>(
        &mut self,
        sizes: [usize; N],
        mut initialise: impl FnMut(usize, &mut Rng) -> f32,
    ) -> Tensor {
        let indices = 0..sizes.iter().product();
        let values = indices.map(|index| initialise(index, self.rng)).collect_vec();
        let variable = Tensor::from_slice(&values).view(&to_dimensions(sizes)[..]).detach();
        let variable = variable.set_requires_grad(true);
        self.variables.push(variable.shallow_clone());
        variable
    }

    /// Adds a variable that is initialised as in PyTorch: uniformly within ±1/√`fan_in`.
    pub(super) fn add_uniform<const N: usize>(
        &mut self,
        sizes: [usize; N],
        fan_in: usize,
    ) -> Tensor {
        let bound = (fan_in as f32).sqrt().recip();
        self.add_variable(sizes, |_, rng| bound * (2.0 * rng.random::<f32>() - 1.0))
    }

    pub(super) fn add_linear(&mut self, input_count: usize, output_count: usize) -> Linear {
        let ws = self.add_uniform([output_count, input_count], input_count);
        Linear { ws, bs: Some(self.add_uniform([output_count], input_count)) }
    }

    /// `widths` lists the size of each layer, from the input to the output.
    pub(super) fn add_perceptron(&mut self, widths: &[usize]) -> Perceptron {
        Perceptron(widths.array_windows().map(|&[from, to]| self.add_linear(from, to)).collect())
    }

    pub(super) fn add_layer_norm(&mut self, width: usize) -> LayerNorm {
        let [weight, bias] = [1.0, 0.0].map(|value| self.add_variable([width], |_, _| value));
        LayerNorm { weight, bias }
    }

    pub(super) fn add_dropout(&mut self, probability: f64) -> Dropout {
        Dropout { probability, rng: RefCell::new(create_rng(self.rng.next_u64(), 0)) }
    }
}

/// Dense layers with ReLU between them.
#[derive(Debug)]
pub(super) struct Perceptron(Vec<Linear>);

impl Perceptron {
    /// The number of parameters of one with `widths`.
    pub(super) fn count_parameters(widths: &[usize]) -> usize {
        widths.array_windows().map(|[from, to]| (from + 1) * to).sum()
    }
}

impl Module for Perceptron {
    fn forward(&self, inputs: &Tensor) -> Tensor {
        let first_outputs = inputs.apply(&self.0[0]);
        self.0[1..].iter().fold(first_outputs, |mut values, layer| values.relu_().apply(layer))
    }
}

/// Layer normalisation (Ba et al., 2016) over the last dimension.
#[derive(Debug)]
pub(super) struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
}

impl Module for LayerNorm {
    fn forward(&self, inputs: &Tensor) -> Tensor {
        inputs.layer_norm(self.weight.size(), Some(&self.weight), Some(&self.bias), 1e-5, false)
    }
}

/// Inverted dropout (Srivastava et al., 2014).
#[derive(Debug)]
pub(super) struct Dropout {
    probability: f64,
    rng: RefCell<Rng>,
}

impl ModuleT for Dropout {
    fn forward_t(&self, inputs: &Tensor, is_training: bool) -> Tensor {
        if !is_training || self.probability == 0.0 {
            return inputs.shallow_clone();
        }
        let (mut rng, count) = (self.rng.borrow_mut(), inputs.numel());
        let words = (0..count.div_ceil(4)).map(|_| rng.next_u64()).collect_vec();
        let draws = Tensor::from_slice(&bytemuck::cast_slice::<u64, i16>(&words)[..count]);
        let is_kept = draws.ge((65_536.0 * self.probability) as i64 - 32_768);
        inputs * (is_kept.view_as(inputs).to_kind(inputs.kind()) / (1.0 - self.probability))
    }
}
