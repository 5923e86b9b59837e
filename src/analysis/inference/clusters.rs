//! The clusters of series that are treated as mutually independent.

use itertools::Itertools;

use crate::study::Study;

/// With fewer clusters, the variance estimate is too uncertain to use.
pub(crate) const MIN_CLUSTER_COUNT: usize = 5;
/// Further clusters are merged, which bounds the cost of the jackknife.
const MAX_CLUSTER_COUNT: usize = 100;

/// A partition of the study's series.
#[derive(Debug)]
pub(crate) struct SeriesClusters {
    /// Whether the clusters are the study's categories, rather than series assigned round-robin.
    pub(crate) is_by_category: bool,
    /// The cluster of each of the study's series.
    pub(crate) cluster_indices: Vec<usize>,
    pub(crate) count: usize,
}

impl SeriesClusters {
    pub(crate) fn new(study: &Study) -> Self {
        let categories = study.series.iter().map(|series| &series.category);
        let category_indices: foldhash::HashMap<_, _> =
            categories.clone().unique().zip(0..).collect();
        let is_by_category = category_indices.len() >= MIN_CLUSTER_COUNT;
        let assign_cluster = |(series_index, category)| {
            let index = if is_by_category { category_indices[category] } else { series_index };
            index % MAX_CLUSTER_COUNT
        };
        let cluster_indices = categories.enumerate().map(assign_cluster).collect_vec();
        let count = cluster_indices.iter().max().map_or(0, |last| last + 1);
        Self { is_by_category, cluster_indices, count }
    }
}
