//! A few horizons, called nodes, at which calibrations are estimated and between which they are
//! interpolated.

use itertools::Itertools;

/// The maximum distance between nodes, in log horizons. Each node is about twice the previous one.
const MAX_NODE_SPACING: f64 = 0.7;
/// The horizon that represents 0. A nowcast can use predictors of its own period, so its errors can
/// be far smaller than those at horizon 1.
const NOWCAST_HORIZON: f64 = 0.25;

/// Nodes that are evenly spaced in the log of the horizon, over the range of a study's horizons.
#[derive(Debug)]
pub(crate) struct HorizonGrid {
    log_horizons: Vec<f64>,
    log_nodes: Vec<f64>,
    /// The number of periods between origins.
    pub(super) origin_step: f64,
}

/// The location of a horizon between two adjacent nodes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GridPosition {
    pub(super) node_indices: [usize; 2],
    /// The weight of the second node.
    fraction: f64,
}

impl GridPosition {
    pub(super) fn interpolate(self, [first, second]: [f64; 2]) -> f64 {
        first + self.fraction * (second - first)
    }
}

/// The weight of one error at each node, by the error's horizon.
#[derive(Debug)]
pub(super) struct NodeWeights {
    node_count: usize,
    /// By horizon index, then node index.
    weights: Vec<f64>,
}

impl NodeWeights {
    pub(super) fn get_row(&self, horizon_index: usize) -> &[f64] {
        &self.weights[horizon_index * self.node_count..][..self.node_count]
    }
}

fn compute_log_horizon(horizon: usize) -> f64 {
    (horizon as f64).max(NOWCAST_HORIZON).ln()
}

impl HorizonGrid {
    /// `horizons` must be ascending, and not empty.
    pub(crate) fn new(horizons: &[usize], origin_step: usize) -> Self {
        let log_horizons = horizons.iter().copied().map(compute_log_horizon).collect_vec();
        let (first, range) = (log_horizons[0], log_horizons[horizons.len() - 1] - log_horizons[0]);
        let segment_count = (range / MAX_NODE_SPACING).ceil();
        let get_node = |index: usize| first + range * index as f64 / segment_count.max(1.0);
        let log_nodes = (0..=segment_count as usize).map(get_node).collect();
        Self { log_horizons, log_nodes, origin_step: origin_step as f64 }
    }

    pub(super) fn count_nodes(&self) -> usize {
        self.log_nodes.len()
    }

    pub(super) fn get_node_horizon(&self, node_index: usize) -> f64 {
        self.log_nodes[node_index].exp()
    }

    /// Locates any `horizon`. One outside the grid takes the nearest node.
    pub(crate) fn locate_horizon(&self, horizon: usize) -> GridPosition {
        let log_horizon = compute_log_horizon(horizon);
        let count = self.log_nodes.partition_point(|&node| node <= log_horizon);
        let node_indices = [count.saturating_sub(1), count.min(self.count_nodes() - 1)];
        let [first, second] = node_indices.map(|index| self.log_nodes[index]);
        let fraction = if second > first { (log_horizon - first) / (second - first) } else { 0.0 };
        GridPosition { node_indices, fraction }
    }

    /// Computes weights that decay by a factor of e over `bandwidth` log horizons.
    ///
    /// The errors of one origin are correlated, so their weights at a node total at most 1. Errors
    /// of successive origins overlap, so each is also weighted by its non-overlapping share to the
    /// power `overlap_exponent`.
    pub(super) fn compute_weights(&self, bandwidth: f64, overlap_exponent: f64) -> NodeWeights {
        let evaluate_kernel = |horizon: f64, node: f64| (-(horizon - node).abs() / bandwidth).exp();
        let sum_kernel = |&node: &f64| {
            self.log_horizons.iter().map(|&it| evaluate_kernel(it, node)).sum::<f64>().max(1.0)
        };
        let totals = self.log_nodes.iter().map(sum_kernel).collect_vec();
        let weights = self.log_horizons.iter().flat_map(|&horizon| {
            let share = (self.origin_step / horizon.exp()).min(1.0).powf(overlap_exponent);
            let nodes = self.log_nodes.iter().zip(&totals);
            nodes.map(move |(&node, total)| share * evaluate_kernel(horizon, node) / total)
        });
        NodeWeights { node_count: self.count_nodes(), weights: weights.collect() }
    }
}
