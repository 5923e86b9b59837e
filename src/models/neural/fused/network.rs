//! A network whose passes run over one buffer.

use rand::RngExt;

use super::buffer::NetworkBuffer;
use super::layout::{BufferLayout, BufferRegion, MatrixView};
use super::lstm::LstmPasses;
use super::nbeats::NBeatsPasses;
use super::passes::NetworkPasses;
use crate::models::Workspace;
use crate::models::neural::network::{Network, NetworkShape};
use crate::numerics::random::Rng;

/// An architecture that has fused passes. They support neither a mask nor known predictors.
#[derive(Clone, Copy)]
pub(in crate::models::neural) enum FusedArchitecture {
    Lstm { hidden: usize, layers: usize, dropout: f64, head: usize },
    NBeats { blocks: usize, layers: usize, hidden: usize },
}

impl FusedArchitecture {
    /// The size of its buffer.
    pub(in crate::models::neural) fn count_bytes(self, shape: NetworkShape) -> usize {
        let mut layout = BufferLayout::default();
        self.build_passes(&mut layout, shape);
        layout.count_bytes()
    }

    /// Adds the matrices to `layout`. The weights' offsets do not depend on `shape.capacity`.
    fn build_passes(
        self,
        layout: &mut BufferLayout,
        shape: NetworkShape,
    ) -> Box<dyn NetworkPasses> {
        match self {
            Self::Lstm { hidden, layers, dropout, head } => {
                Box::new(LstmPasses::new(layout, shape, [hidden, layers, head], dropout))
            }
            Self::NBeats { blocks, layers, hidden } => {
                Box::new(NBeatsPasses::new(layout, shape, [blocks, layers, hidden]))
            }
        }
    }
}

pub(in crate::models::neural) struct FusedNetwork {
    shape: NetworkShape,
    pub(super) layout: BufferLayout,
    pub(super) buffer: NetworkBuffer,
    passes: Box<dyn NetworkPasses>,
    deltas: MatrixView,
}

impl FusedNetwork {
    /// Reuses the buffer in `workspace` if it has the same regions. The initial weights are drawn
    /// from `rng`, and are zero without it.
    pub(in crate::models::neural) fn new(
        architecture: FusedArchitecture,
        shape: NetworkShape,
        rng: Option<&mut Rng>,
        workspace: &mut Workspace,
    ) -> Self {
        let mut layout = BufferLayout::default();
        let passes = architecture.build_passes(&mut layout, shape);
        let deltas = layout.add_activations(shape.capacity, shape.outputs);
        let mut buffer = NetworkBuffer::reuse_or_allocate(workspace.take_buffer(), &layout);
        for &ones in &layout.ones {
            buffer.iter_rows(ones).flatten().for_each(|one| *one = 1.0);
        }
        if let Some(rng) = rng {
            for &(part, bound) in &layout.parameters {
                for weight in buffer.iter_rows(part).flatten() {
                    *weight = bound * (2.0 * rng.random::<f32>() - 1.0);
                }
            }
        }
        Self { shape, buffer, layout, passes, deltas }
    }
}

impl Network for FusedNetwork {
    fn forward(&mut self, inputs: &[f32], training_rng: Option<&mut Rng>) -> Vec<f32> {
        let matrix = self.passes.forward(&mut self.buffer, inputs, training_rng);
        let mut outputs = Vec::with_capacity(matrix.rows * matrix.columns);
        self.buffer.iter_rows(matrix).for_each(|row| outputs.extend_from_slice(row));
        outputs
    }

    fn backward(&mut self, deltas: &[f32]) {
        let rows = deltas.chunks_exact(self.shape.outputs);
        let matrix = self.deltas.take_rows(rows.len());
        for (destination, row) in self.buffer.iter_rows(matrix).zip(rows) {
            destination.copy_from_slice(row);
        }
        self.passes.backward(&mut self.buffer, matrix);
    }

    fn predict(&mut self, inputs: &[f32]) -> Vec<f32> {
        let rows = inputs.chunks_exact(self.shape.count_inputs());
        rows.flat_map(|row| self.forward(row, None)).collect()
    }

    fn add_input_gradients(&mut self, inputs: &[f32], output_weights: &[f32], sums: &mut [f64]) {
        let row_count = self.passes.forward(&mut self.buffer, inputs, None).rows;
        self.backward(&output_weights.repeat(row_count));
        self.passes.add_input_deltas(&mut self.buffer, row_count, sums);
    }

    fn get_state(&mut self) -> [&mut [f32]; 4] {
        use BufferRegion::{FirstMoments, Gradients, SecondMoments, Weights};
        self.buffer.get_regions([Weights, Gradients, FirstMoments, SecondMoments])
    }

    fn count_parameters(&self) -> usize {
        self.layout.count_parameters()
    }

    fn release_buffer(self: Box<Self>, workspace: &mut Workspace) {
        workspace.store_buffer(self.buffer);
    }
}
