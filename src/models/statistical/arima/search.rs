//! The stepwise search of Hyndman and Khandakar (2008).

use super::estimate::{ArimaEstimate, ArimaSample};
use super::order::ArimaOrder;
use crate::models::statistical::gaps::has_gaps;

/// A model with a root closer to the unit circle than this forecasts unreliably.
const MIN_ROOT_MODULUS: f64 = 1.01;

/// The search ends after this many models.
const MAX_MODELS: usize = 94;

/// With gaps, this many of the best orders for the imputed series are compared without imputation.
const REFITTED_COUNT: usize = 3;

/// The degrees p, q, P and Q that the search starts from.
const INITIAL_DEGREES: [[usize; 4]; 4] = [[2, 2, 1, 1], [0; 4], [1, 0, 1, 0], [0, 1, 0, 1]];

/// The steps in an autoregressive and a moving-average degree, in the order that they are tried.
const DEGREE_STEPS: [(isize, isize); 8] =
    [(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)];

/// The candidate orders.
pub(super) struct SearchSpace<'a> {
    /// The maximum degrees, and the differences and season that all candidates share.
    pub(super) max_order: ArimaOrder,
    /// The permitted values of [`ArimaOrder::constant`], the preferred one first.
    pub(super) constants: &'a [bool],
    /// Whether candidates are compared by conditional sum of squares.
    pub(super) is_approximate: bool,
}

struct StepwiseSearch<'a> {
    space: &'a SearchSpace<'a>,
    sample: &'a ArimaSample,
    visited: Vec<ArimaOrder>,
    /// The acceptable estimates, best first.
    ranking: Vec<ArimaEstimate>,
}

/// Returns the best order that the search visits, estimated by exact likelihood. `sample` holds
/// `values` with any gaps imputed.
pub(super) fn search_stepwise(
    space: &SearchSpace<'_>,
    sample: &ArimaSample,
    values: &[f64],
) -> Option<ArimaEstimate> {
    let mut search = StepwiseSearch { space, sample, visited: Vec::new(), ranking: Vec::new() };
    for start in INITIAL_DEGREES {
        let degrees = std::array::from_fn(|i| start[i].min(space.max_order.degrees[i]));
        search.evaluate_order(ArimaOrder {
            degrees,
            constant: space.constants[0],
            ..space.max_order
        });
    }
    for &constant in space.constants {
        search.evaluate_order(ArimaOrder { degrees: [0; 4], constant, ..space.max_order });
    }
    while space
        .list_neighbours(search.ranking.first()?.order)
        .any(|order| search.evaluate_order(order))
    {}
    let mut ranking =
        search.ranking.into_iter().filter_map(|estimate| match space.is_approximate {
            true => sample.estimate_exact(estimate.order, Some(estimate)).filter(is_acceptable),
            false => Some(estimate),
        });
    if !has_gaps(values) {
        return ranking.next();
    }
    let refitted = ranking.filter_map(|it| it.estimate_again(values).filter(is_acceptable));
    refitted.take(REFITTED_COUNT).min_by(|a, b| a.aicc.total_cmp(&b.aicc))
}

fn is_acceptable(estimate: &ArimaEstimate) -> bool {
    estimate.order.has_roots_outside(&estimate.parameters, MIN_ROOT_MODULUS)
}

impl SearchSpace<'_> {
    /// The orders one step away: seasonal degrees first, then ordinary ones, then the constant.
    fn list_neighbours(&self, order: ArimaOrder) -> impl Iterator<Item = ArimaOrder> {
        let neighbours =
            itertools::iproduct!([2, 0], DEGREE_STEPS).filter_map(move |(first, (ar, ma))| {
                let mut degrees = order.degrees;
                for (i, step) in [(first, ar), (first + 1, ma)] {
                    let max_degree = self.max_order.degrees[i];
                    degrees[i] =
                        degrees[i].checked_add_signed(step).filter(|&d| d <= max_degree)?;
                }
                Some(ArimaOrder { degrees, ..order })
            });
        neighbours
            .chain(self.constants.iter().map(move |&constant| ArimaOrder { constant, ..order }))
    }
}

impl StepwiseSearch<'_> {
    /// Estimates `order` if it is unvisited, and returns whether it is the best so far.
    fn evaluate_order(&mut self, order: ArimaOrder) -> bool {
        if self.visited.contains(&order) || self.visited.len() == MAX_MODELS {
            return false;
        }
        self.visited.push(order);
        let mut estimate = self.sample.estimate_conditional(order);
        if !self.space.is_approximate {
            estimate = self.sample.estimate_exact(order, estimate);
        }
        let Some(estimate) = estimate.filter(is_acceptable) else { return false };
        let rank = self.ranking.partition_point(|other| other.aicc <= estimate.aicc);
        self.ranking.insert(rank, estimate);
        rank == 0
    }
}
