//! `meta_model.csv` and `meta_importance.csv`: a classifier that predicts the winning family from
//! the features of a series.

use itertools::{Itertools, iproduct, izip};
use nalgebra::DMatrix;
use serde::Serialize;

use super::features::{FEATURE_NAMES, FeaturesRow, SeriesFeatures, check_series_count};
use super::writer::Applicable;
use crate::analysis::design::SIGNIFICANCE_LEVEL;
use crate::analysis::inference::classification::{ClassificationProblem, PERMUTATION_COUNT};
use crate::analysis::inference::factor::Factor;
use crate::analysis::random::RandomStream;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::models::Family;
use crate::numerics::statistics::moments::{compute_deviation, compute_mean};

/// Further horizons would add highly correlated rows to each of 500 forests.
const MAX_HORIZON_COUNT: usize = 4;

#[derive(Serialize)]
pub(crate) struct MetaModelRow {
    series_count: usize,
    horizons: String,
    families: usize,
    pub(crate) balanced_accuracy: f64,
    pub(crate) low: f64,
    high: f64,
    pub(crate) majority_class: f64,
    shuffled_accuracy: f64,
    permutations: usize,
    pub(crate) p_value: f64,
}

#[derive(Serialize)]
pub(crate) struct MetaImportanceRow {
    pub(crate) feature: &'static str,
    pub(crate) permutation: f64,
    pub(crate) deviation: f64,
    shap: f64,
}

/// A sampled series with a winning family at each selected horizon.
struct LabelledSeries<'a> {
    /// The index in `ScoreAggregates::series`.
    scored_index: usize,
    features: &'a SeriesFeatures,
    winners: Vec<Family>,
}

/// `feature_rows` has a row for each sampled series.
pub(crate) fn build_rows(
    aggregates: &ScoreAggregates<'_>,
    feature_rows: &[FeaturesRow<'_>],
) -> Applicable<(MetaModelRow, Vec<MetaImportanceRow>)> {
    let design = &aggregates.design;
    let horizon_indices = select_horizon_indices(design.study.horizons.len());
    let examples = izip!(&aggregates.sampled_indices, feature_rows).filter_map(|(&index, row)| {
        let winners = horizon_indices.iter().map(|&horizon_index| {
            Some(design.models[aggregates.series[index].find_winner(design, horizon_index)?].family)
        });
        let winners = winners.collect::<Option<_>>()?;
        Some(LabelledSeries { scored_index: index, features: &row.features, winners })
    });
    let examples = examples.collect_vec();
    check_series_count(examples.len())?;
    let winners = examples.iter().flat_map(|example| example.winners.iter().copied());
    let families = winners.sorted().dedup().collect_vec();
    if let [family] = families[..] {
        return Err(format!("the {family} family wins everywhere"));
    }
    let horizons = horizon_indices.iter().map(|&index| design.study.horizons[index]).collect_vec();
    let (feature_names, problem) = build_problem(aggregates, &examples, &horizons, &families);
    if feature_names.is_empty() {
        return Err("no feature differs between the series".into());
    }
    let mut rng = RandomStream::MetaModel.create_generator(design.study, 0);
    let result = problem.cross_validate(&mut rng);

    let series_indices = examples
        .iter()
        .flat_map(|it| vec![aggregates.series[it.scored_index].index; horizons.len()]);
    let hits = izip!(series_indices, &problem.labels, &result.predictions)
        .map(|(index, &label, &prediction)| (index, label, f64::from(label == prediction)));
    let hits = Factor::new(&aggregates.clusters, hits);
    let error = hits.estimate_error(|weights| {
        let recalls = (0..families.len()).map(|class| hits.compute_mean(class, weights));
        compute_mean(&recalls.filter(|recall| recall.is_finite()).collect_vec())
    });
    let margin = error.map_or(f64::NAN, |error| error.compute_margin(SIGNIFICANCE_LEVEL));
    let [low, high] = [-margin, margin].map(|shift| (result.accuracy + shift).clamp(0.0, 1.0));
    let row = MetaModelRow {
        series_count: examples.len(),
        horizons: horizons.iter().join(", "),
        families: families.len(),
        balanced_accuracy: result.accuracy,
        low,
        high,
        majority_class: 1.0 / families.len() as f64,
        shuffled_accuracy: compute_mean(&result.permuted_accuracies),
        permutations: PERMUTATION_COUNT,
        p_value: result.compute_p_value(),
    };
    let importance_rows = izip!(feature_names, &result.accuracy_drops, result.shap)
        .map(|(feature, drops, shap)| MetaImportanceRow {
            feature,
            permutation: compute_mean(drops),
            deviation: compute_deviation(drops),
            shap,
        })
        .sorted_by(|a, b| b.permutation.total_cmp(&a.permutation));
    Ok((row, importance_rows.collect()))
}

/// Selects evenly spaced horizon indices, including the first and the last.
fn select_horizon_indices(horizon_count: usize) -> Vec<usize> {
    let count = horizon_count.min(MAX_HORIZON_COUNT);
    (0..count).map(|index| index * (horizon_count - 1) / (count - 1).max(1)).collect()
}

/// Returns the names of the features that vary, and a problem with a row per series and horizon.
fn build_problem(
    aggregates: &ScoreAggregates<'_>,
    examples: &[LabelledSeries<'_>],
    horizons: &[usize],
    families: &[Family],
) -> (Vec<&'static str>, ClassificationProblem) {
    let build_column = |get_value: &dyn Fn(&LabelledSeries<'_>, usize) -> f64| {
        iproduct!(examples, horizons).map(|(it, &horizon)| get_value(it, horizon)).collect_vec()
    };
    let mut columns = vec![("horizon", build_column(&|_, horizon| horizon as f64))];
    let (transforms, transform_indices) = aggregates.index_transforms();
    for index in 0..transforms.len() {
        let values = build_column(&|it, _| f64::from(transform_indices[it.scored_index] == index));
        columns.push(("transform", values));
    }
    for (index, name) in FEATURE_NAMES.into_iter().enumerate() {
        // Trees only compare values, so NaN can be replaced by a value below all others.
        columns.push((name, build_column(&|it, _| it.features[index].max(-f64::from(f32::MAX)))));
    }
    columns.retain(|(_, values)| !values.iter().all_equal());
    let names = columns.iter().map(|(name, _)| *name).dedup().collect_vec();
    let values = columns.iter().flat_map(|(_, values)| values.iter().copied());
    let list_columns = |name: &&str| columns.iter().positions(|it| it.0 == *name).collect();
    let find_class = |winner| families.partition_point(|family| family < winner);
    let problem = ClassificationProblem {
        inputs: DMatrix::from_iterator(examples.len() * horizons.len(), columns.len(), values),
        feature_columns: names.iter().map(list_columns).collect(),
        labels: examples.iter().flat_map(|example| &example.winners).map(find_class).collect(),
        class_count: families.len(),
        rows_per_series: horizons.len(),
    };
    (names, problem)
}
