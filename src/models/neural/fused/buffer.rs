//! A network's buffer: one libtorch tensor, accessed as matrix views by libtorch's products and as
//! slices by the pointwise passes. This file holds the networks' only `unsafe`.

use std::ops::Range;

use foldhash::HashMap;
use tch::{Device, Kind, Tensor};

use super::layout::{BufferLayout, BufferRegion, MatrixView};
use crate::models::neural::lanes::LANES;
use crate::models::neural::network::disable_torch_threads;

/// OpenBLAS skips packing its operands for products of up to this many multiply-adds.
const MAX_SMALL_PRODUCT_SIZE: usize = 1_000_000;
/// From this many multiply-adds on, packing is faster than splitting the product.
const MIN_LARGE_PRODUCT_SIZE: usize = 64 * MAX_SMALL_PRODUCT_SIZE;

/// `out = left × right`, or a variant of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MatrixProduct {
    out: MatrixView,
    left: MatrixView,
    right: MatrixView,
    transposes_left: bool,
    accumulates: bool,
}

impl MatrixProduct {
    pub(super) fn new(out: MatrixView, left: MatrixView, right: MatrixView) -> Self {
        Self { out, left, right, transposes_left: false, accumulates: false }
    }

    /// The gradient of `weights`, from their `inputs` and the `deltas` of their outputs.
    pub(super) fn for_gradient(
        weights: MatrixView,
        inputs: MatrixView,
        deltas: MatrixView,
    ) -> Self {
        Self { transposes_left: true, ..Self::new(weights.get_gradient(), inputs, deltas) }
    }

    /// Whether to add to `out` rather than overwrite it.
    pub(super) fn with_accumulation(self, accumulates: bool) -> Self {
        Self { accumulates, ..self }
    }
}

/// The views of one call to libtorch.
struct GemmCall {
    out: Tensor,
    left: Tensor,
    right: Tensor,
    accumulates: bool,
}

impl GemmCall {
    /// Halves the longest dimension of a medium-sized product until each part is small.
    fn split(self) -> Vec<Self> {
        let (left, right) = (self.left.size(), self.right.size());
        let (rows, inner, columns) = (left[0], left[1], right[1]);
        if !(MAX_SMALL_PRODUCT_SIZE + 1..MIN_LARGE_PRODUCT_SIZE)
            .contains(&((rows * inner * columns) as usize))
        {
            return vec![self];
        }
        let longest = rows.max(inner).max(columns);
        let half = (longest as usize / 2).next_multiple_of(LANES) as i64;
        let (out_axis, left_axis, right_axis) = match longest {
            _ if longest == inner => (None, Some(1), Some(0)),
            _ if longest == rows => (Some(0), Some(0), None),
            _ => (Some(1), None, Some(1)),
        };
        let build_part = |start, length| {
            let narrow_view = |view: &Tensor, axis: Option<i64>| {
                axis.map_or_else(|| view.shallow_clone(), |axis| view.narrow(axis, start, length))
            };
            Self {
                out: narrow_view(&self.out, out_axis),
                left: narrow_view(&self.left, left_axis),
                right: narrow_view(&self.right, right_axis),
                accumulates: self.accumulates || (out_axis.is_none() && start > 0),
            }
        };
        [build_part(0, half), build_part(half, longest - half)]
            .into_iter()
            .flat_map(Self::split)
            .collect()
    }
}

pub(super) struct NetworkBuffer {
    tensor: Tensor,
    data: *mut f32,
    /// The start offset of each region, followed by the total length.
    region_starts: [usize; BufferRegion::COUNT + 1],
    /// Creating a view costs more than a small product, so views are cached.
    calls: HashMap<MatrixProduct, Vec<GemmCall>>,
}

impl NetworkBuffer {
    /// A zeroed buffer for `layout`. `spare` is reused if it has the same regions, which is all that
    /// its cached views depend on.
    pub(super) fn reuse_or_allocate(spare: Option<Self>, layout: &BufferLayout) -> Self {
        disable_torch_threads();
        let region_starts = std::array::from_fn(|region| layout.lengths[..region].iter().sum());
        if let Some(mut buffer) = spare.filter(|buffer| buffer.region_starts == region_starts) {
            buffer.as_mut_slice().fill(0.0);
            return buffer;
        }
        let tensor =
            Tensor::zeros([region_starts[BufferRegion::COUNT] as i64], (Kind::Float, Device::Cpu));
        Self { data: tensor.data_ptr().cast(), tensor, region_starts, calls: HashMap::default() }
    }

    fn as_mut_slice(&mut self) -> &mut [f32] {
        // SAFETY: `data` points to the tensor's storage, which holds this many initialised floats
        // and lives as long as `self`. It never moves, as no product has to resize its output.
        // The views that share it never leave `self`, and `multiply` cannot use them while the
        // slice borrows `self`.
        unsafe {
            std::slice::from_raw_parts_mut(self.data, self.region_starts[BufferRegion::COUNT])
        }
    }

    /// The values of whole regions.
    pub(super) fn get_regions<const N: usize>(
        &mut self,
        regions: [BufferRegion; N],
    ) -> [&mut [f32]; N] {
        let region_starts = self.region_starts;
        self.get_disjoint_slices(
            regions
                .map(|region| region_starts[region as usize]..region_starts[region as usize + 1]),
        )
    }

    /// The [spans](MatrixView::get_span) of matrices that do not overlap.
    pub(super) fn get_slices<const N: usize>(
        &mut self,
        matrices: [MatrixView; N],
    ) -> [&mut [f32]; N] {
        self.get_disjoint_slices(matrices.map(|matrix| {
            let (start, span) = (self.region_starts[matrix.region as usize], matrix.get_span());
            start + span.start..start + span.end
        }))
    }

    /// The rows of a matrix, without padding.
    pub(super) fn iter_rows(&mut self, matrix: MatrixView) -> impl Iterator<Item = &mut [f32]> {
        let [values] = self.get_slices([matrix]);
        values.chunks_mut(matrix.stride).map(move |row| &mut row[..matrix.columns])
    }

    /// Zeroes a matrix whose rows are not shared with another matrix.
    pub(super) fn clear_matrix(&mut self, matrix: MatrixView) {
        let [values] = self.get_slices([matrix]);
        values.fill(0.0);
    }

    /// Replaces each element of `destination` with `combine` of it and the same element of
    /// `source`.
    pub(super) fn combine_matrices(
        &mut self,
        destination: MatrixView,
        source: MatrixView,
        combine: impl Fn(f32, f32) -> f32,
    ) {
        let [targets, sources] = self.get_slices([destination, source]);
        for (target_row, source_row) in
            targets.chunks_mut(destination.stride).zip(sources.chunks(source.stride))
        {
            for (target, &value) in target_row[..destination.columns].iter_mut().zip(source_row) {
                *target = combine(*target, value);
            }
        }
    }

    /// Adds every row of `matrix` to `sums`.
    pub(super) fn add_rows(&mut self, matrix: MatrixView, sums: &mut [f64]) {
        for row in self.iter_rows(matrix) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += f64::from(*value));
        }
    }

    pub(super) fn multiply(&mut self, product: MatrixProduct) {
        let build_view = |matrix: MatrixView| {
            let offset = (self.region_starts[matrix.region as usize] + matrix.offset) as i64;
            let shape = [matrix.rows as i64, matrix.columns as i64];
            self.tensor.as_strided(shape, [matrix.stride as i64, 1], offset)
        };
        let calls = self.calls.entry(product).or_insert_with(|| {
            let (out, left, right) =
                (build_view(product.out), build_view(product.left), build_view(product.right));
            let left = if product.transposes_left { left.tr() } else { left };
            assert_eq!(
                out.size(),
                [left.size()[0], right.size()[1]],
                "`out` must have the shape of the product, or libtorch would reallocate it"
            );
            GemmCall { out, left, right, accumulates: product.accumulates }.split()
        });
        for GemmCall { out, left, right, accumulates } in calls {
            let _ = if *accumulates { out.addmm_(left, right) } else { left.mm_out(out, right) };
        }
    }

    fn get_disjoint_slices<const N: usize>(
        &mut self,
        ranges: [Range<usize>; N],
    ) -> [&mut [f32]; N] {
        self.as_mut_slice()
            .get_disjoint_mut(ranges)
            .expect("the ranges must be disjoint and in bounds")
    }
}
