//! Continues a transform past the end of a history, in either direction.

use super::chain::Transform;
use super::operation::{Operation, PointwiseMap};
use super::seasonal::SeasonalFilter;
use crate::data::Frequency;
use crate::data::series::fill_gaps;
use crate::numerics::statistics::hodrick_prescott::OneSidedFilter;

/// The state of a [`Transform`] at the end of a history. It converts a path, which holds one value
/// for each following period, between the data's units and the transformed units.
///
/// A NaN in a path makes every value that depends on it NaN. Where a change refers to a gap in the
/// history, the gap is interpolated.
///
/// # Examples
/// ```
/// use graveyard::data::{Frequency, TransformState};
///
/// let state = TransformState::new(&"diff2".parse()?, Frequency::Monthly, &[1.0, 3.0]);
/// let mut path = [1.0, 0.0];
/// state.invert_path(&mut path);
/// assert_eq!(path, [6.0, 9.0]);
/// state.transform_path(&mut path);
/// assert_eq!(path, [1.0, 0.0]);
/// # Ok::<(), graveyard::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TransformState(Vec<OperationState>);

impl TransformState {
    /// Computes the state after `history`, which holds untransformed values with NaN in gaps.
    pub fn new(transform: &Transform, frequency: Frequency, history: &[f64]) -> Self {
        let mut observed = if transform.is_pointwise() { Vec::new() } else { history.to_vec() };
        let mut interpolated = observed.clone();
        let advance = |operation: Operation| {
            if operation.is_change() {
                fill_gaps(&mut interpolated);
            }
            // Filters skip gaps, as they do in `Transform::apply`.
            let inputs = if operation.is_change() { &interpolated } else { &observed };
            let state = OperationState::new(operation, inputs);
            operation.apply_in_place(&mut observed);
            operation.apply_in_place(&mut interpolated);
            state
        };
        Self(transform.iter_operations(frequency).map(advance).collect())
    }

    pub(crate) fn is_identity(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether both conversions are affine functions of a path.
    pub(crate) fn is_affine(&self) -> bool {
        !self
            .0
            .iter()
            .any(|it| matches!(it, OperationState::Map(_) | OperationState::Growth { .. }))
    }

    /// Returns the number of leading steps whose conversion depends on no other step.
    pub(crate) fn count_marginal_steps(&self) -> usize {
        let count_steps = |state: &OperationState| match state {
            OperationState::Map(_) => usize::MAX,
            OperationState::Growth { last_values, .. } => last_values.len(),
            _ => 1,
        };
        self.0.iter().map(count_steps).min().unwrap_or(usize::MAX)
    }

    /// Converts `path` from the data's units to the transformed units.
    pub fn transform_path(&self, path: &mut [f64]) {
        self.0.iter().for_each(|state| state.convert_path(path, Direction::Forward));
    }

    /// Converts `path` from the transformed units to the data's units.
    pub fn invert_path(&self, path: &mut [f64]) {
        self.0.iter().rev().for_each(|state| state.convert_path(path, Direction::Inverse));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Inverse,
}

#[derive(Clone, Debug)]
enum OperationState {
    Map(PointwiseMap),
    Difference { last_value: f64 },
    Growth { last_values: Vec<f64>, scale: f64 },
    Seasonal(SeasonalFilter),
    HpCycle(OneSidedFilter),
}

impl OperationState {
    fn new(operation: Operation, inputs: &[f64]) -> Self {
        let inputs = &inputs[inputs.iter().take_while(|value| value.is_nan()).count()..];
        let get_tail = |length: usize| &inputs[inputs.len().saturating_sub(length)..];
        match operation {
            Operation::Map(map) => Self::Map(map),
            Operation::Difference => {
                Self::Difference { last_value: inputs.last().copied().unwrap_or(f64::NAN) }
            }
            Operation::Growth { lag, scale } => {
                let mut last_values = vec![f64::NAN; lag.saturating_sub(inputs.len())];
                last_values.extend(get_tail(lag));
                Self::Growth { last_values, scale }
            }
            Operation::SeasonalAdjustment { season, max_cycles } => {
                let mut filter = SeasonalFilter::new(season, max_cycles);
                get_tail(season.saturating_mul(max_cycles)).iter().for_each(|&it| filter.push(it));
                Self::Seasonal(filter)
            }
            Operation::HpCycle { lambda } => {
                let mut filter = OneSidedFilter::new(lambda);
                inputs.iter().for_each(|&value| _ = filter.push(value));
                Self::HpCycle(filter)
            }
        }
    }

    fn convert_path(&self, path: &mut [f64], direction: Direction) {
        let is_forward = direction == Direction::Forward;
        match self {
            Self::Map(map) if is_forward => {
                path.iter_mut().for_each(|value| *value = map.transform_value(*value));
            }
            Self::Map(map) => path.iter_mut().for_each(|value| *value = map.invert_value(*value)),
            &Self::Difference { mut last_value } => {
                for value in path {
                    let input = if is_forward { *value } else { last_value + *value };
                    (*value, last_value) =
                        (if is_forward { input - last_value } else { input }, input);
                }
            }
            Self::Growth { last_values, scale } => {
                let lag = last_values.len();
                let get_lagged = |path: &[f64], index: usize| match index.checked_sub(lag) {
                    Some(earlier_index) => path[earlier_index],
                    None => last_values[index],
                };
                if is_forward {
                    for index in (0..path.len()).rev() {
                        path[index] = scale * (path[index] / get_lagged(path, index) - 1.0);
                    }
                } else {
                    for index in 0..path.len() {
                        path[index] = get_lagged(path, index) * (1.0 + path[index] / scale);
                    }
                }
            }
            Self::Seasonal(filter) => {
                let mut filter = filter.clone();
                for value in truncate_at_nan(path) {
                    let deviation = Some(filter.compute_deviation()).filter(|it| !it.is_nan());
                    let deviation = deviation.unwrap_or(0.0);
                    let input = if is_forward { *value } else { *value + deviation };
                    filter.push(input);
                    *value = if is_forward { input - deviation } else { input };
                }
            }
            &Self::HpCycle(mut filter) => {
                for value in truncate_at_nan(path) {
                    let input = if is_forward { *value } else { filter.solve_next_value(*value) };
                    let cycle = filter.push(input);
                    *value = if is_forward { cycle } else { input };
                }
            }
        }
    }
}

/// Sets every value after the first NaN to NaN, and returns the values before it.
fn truncate_at_nan(path: &mut [f64]) -> &mut [f64] {
    let length = path.iter().take_while(|value| !value.is_nan()).count();
    let (defined, undefined) = path.split_at_mut(length);
    undefined.fill(f64::NAN);
    defined
}
