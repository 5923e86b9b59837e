//! The offsets of a network's matrices in its buffer.

use std::ops::Range;

use crate::models::neural::lanes::LANES;

/// A contiguous region of a network's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum BufferRegion {
    Weights,
    /// This and the two moments mirror `Weights`.
    Gradients,
    FirstMoments,
    SecondMoments,
    Activations,
    /// The scratch regions hold one matrix at a time, so that it stays in the cache.
    TransposedWeights,
    EvenDeltas,
    OddDeltas,
}

impl BufferRegion {
    pub(super) const COUNT: usize = Self::OddDeltas as usize + 1;
}

/// The offset and shape of a row-major matrix. Every row is aligned and padded to whole vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct MatrixView {
    pub(super) region: BufferRegion,
    pub(super) offset: usize,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) stride: usize,
}

impl MatrixView {
    pub(super) fn slice_rows(self, range: Range<usize>) -> Self {
        Self { offset: self.offset + range.start * self.stride, rows: range.len(), ..self }
    }

    pub(super) fn slice_columns(self, range: Range<usize>) -> Self {
        Self { offset: self.offset + range.start, columns: range.len(), ..self }
    }

    /// The first `rows` rows.
    pub(super) fn take_rows(self, rows: usize) -> Self {
        self.slice_rows(0..rows)
    }

    /// Block `index`, when the matrix is read as blocks of `rows` rows.
    pub(super) fn get_block(self, index: usize, rows: usize) -> Self {
        self.slice_rows(index * rows..(index + 1) * rows)
    }

    /// The gradient of these weights.
    pub(super) fn get_gradient(self) -> Self {
        Self { region: BufferRegion::Gradients, ..self }
    }

    /// The offsets in the region from the first value to the end of the vector that holds the last.
    pub(super) fn get_span(self) -> Range<usize> {
        let end = self.offset + (self.rows - 1) * self.stride + self.columns;
        self.offset..end.next_multiple_of(LANES)
    }
}

/// Assigns offsets to the matrices of a network. It does not allocate them, so it also serves to
/// compute a network's size.
#[derive(Debug, Default)]
pub(super) struct BufferLayout {
    pub(super) lengths: [usize; BufferRegion::COUNT],
    /// Columns that always hold 1. They turn a bias into one more row of a product.
    pub(super) ones: Vec<MatrixView>,
    /// The parameters, without padding, each with the bound of its uniform initial value.
    pub(super) parameters: Vec<(MatrixView, f32)>,
}

impl BufferLayout {
    pub(super) fn add_weights(&mut self, rows: usize, columns: usize) -> MatrixView {
        for mirror in
            [BufferRegion::Gradients, BufferRegion::FirstMoments, BufferRegion::SecondMoments]
        {
            self.append_matrix(mirror, rows, columns);
        }
        self.append_matrix(BufferRegion::Weights, rows, columns)
    }

    /// Declares `part` of a weight matrix to be parameters, initialised as in PyTorch: uniformly
    /// within ±1/√`fan_in`. Other weights are padding, which is always zero.
    pub(super) fn declare_parameters(&mut self, part: MatrixView, fan_in: usize) {
        self.parameters.push((part, (fan_in as f32).sqrt().recip()));
    }

    pub(super) fn add_activations(&mut self, rows: usize, columns: usize) -> MatrixView {
        self.append_matrix(BufferRegion::Activations, rows, columns)
    }

    /// Activations followed by a column of ones for each of `biases`.
    pub(super) fn add_inputs(&mut self, rows: usize, columns: usize, biases: usize) -> MatrixView {
        let inputs = self.add_activations(rows, columns + biases);
        self.ones.push(inputs.slice_columns(columns..inputs.columns));
        inputs
    }

    /// A matrix that aliases every other matrix in `region`.
    pub(super) fn add_scratch(
        &mut self,
        region: BufferRegion,
        rows: usize,
        columns: usize,
    ) -> MatrixView {
        let stride = columns.next_multiple_of(LANES);
        let length = &mut self.lengths[region as usize];
        *length = (rows * stride).max(*length);
        MatrixView { region, offset: 0, rows, columns, stride }
    }

    /// Scratch space for the transpose of `weights`, in whole tiles.
    pub(super) fn add_transpose_scratch(&mut self, weights: MatrixView) -> MatrixView {
        self.add_scratch(BufferRegion::TransposedWeights, weights.stride, weights.rows)
    }

    pub(super) fn count_parameters(&self) -> usize {
        self.parameters.iter().map(|(part, _)| part.rows * part.columns).sum()
    }

    pub(super) fn count_bytes(&self) -> usize {
        self.lengths.iter().sum::<usize>() * size_of::<f32>()
    }

    fn append_matrix(&mut self, region: BufferRegion, rows: usize, columns: usize) -> MatrixView {
        let stride = columns.next_multiple_of(LANES);
        let offset = self.lengths[region as usize];
        self.lengths[region as usize] += rows * stride;
        MatrixView { region, offset, rows, columns, stride }
    }
}
