//! `features.csv` and `feature_separation.csv`: statistics of each series' first training window,
//! and how well each separates the winning families.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use serde::{Serialize, Serializer};
use statrs::statistics::{Data, OrderStatistics, RankTieBreaker};

use super::writer::Applicable;
use crate::Result;
use crate::analysis::inference::factor::Factor;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::backtest::TargetSeries;
use crate::data::{ColumnIndex, fill_gaps};
use crate::numerics::statistics::{decomposition, kpss, shape};

/// With fewer series, no pattern among their winners is reliable.
const MIN_SERIES_COUNT: usize = 10;

pub(super) const FEATURE_NAMES: [&str; 10] = [
    "autocorrelation_1",
    "autocorrelation_season",
    "unit_root",
    "trend_strength",
    "seasonal_strength",
    "spectral_entropy",
    "skewness",
    "kurtosis",
    "volatility_clustering",
    "length",
];

/// The features of a series in the order of `FEATURE_NAMES`; NaN where one is undefined.
pub(super) type SeriesFeatures = [f64; FEATURE_NAMES.len()];

#[derive(Serialize)]
pub(crate) struct FeaturesRow<'a> {
    series: &'a str,
    #[serde(flatten, serialize_with = "serialise_features")]
    pub(super) features: SeriesFeatures,
}

fn serialise_features<S: Serializer>(
    features: &SeriesFeatures,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(FEATURE_NAMES.iter().zip(features))
}

#[derive(Serialize)]
pub(crate) struct FeatureSeparationRow {
    feature: &'static str,
    pub(crate) eta_squared: f64,
}

/// Builds a row for each sampled series.
pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    columns: &ColumnIndex<'_>,
) -> Result<Vec<FeaturesRow<'a>>> {
    let study = aggregates.design.study;
    let build_row = |series| {
        let spec = aggregates.get_spec(series);
        let window = TargetSeries::new(study, spec, columns)?.get_first_window();
        let mut values = window.values().to_vec();
        fill_gaps(&mut values);
        Ok(FeaturesRow { series: &spec.id, features: compute_features(&values, study.season) })
    };
    aggregates.iter_sampled().collect_vec().into_par_iter().map(build_row).collect()
}

fn compute_features(values: &[f64], season: usize) -> SeriesFeatures {
    if values.len() < 3 {
        return [f64::NAN; FEATURE_NAMES.len()];
    }
    let strengths = decomposition::compute_strengths(values, season);
    [
        shape::compute_autocorrelation(values, 1),
        if season > 1 { shape::compute_autocorrelation(values, season) } else { f64::NAN },
        kpss::compute_statistic(values),
        strengths.map_or(f64::NAN, |strengths| strengths.trend),
        strengths.map_or(f64::NAN, |strengths| strengths.seasonal),
        shape::compute_spectral_entropy(values),
        shape::compute_skewness(values),
        shape::compute_excess_kurtosis(values),
        shape::compute_volatility_clustering(values),
        values.len() as f64,
    ]
}

pub(crate) fn build_separation_rows(
    aggregates: &ScoreAggregates<'_>,
    feature_rows: &[FeaturesRow<'_>],
) -> Applicable<Vec<FeatureSeparationRow>> {
    check_series_count(feature_rows.len())?;
    let rows = FEATURE_NAMES.into_iter().enumerate().map(|(index, feature)| {
        let values = feature_rows.iter().map(|row| row.features[index]);
        FeatureSeparationRow { feature, eta_squared: compute_separation(aggregates, values) }
    });
    let rows = rows.filter(|row| row.eta_squared.is_finite());
    let rows = rows.sorted_by(|a, b| b.eta_squared.total_cmp(&a.eta_squared)).collect_vec();
    if rows.len() < 2 {
        return Err("the winners or the features do not vary".into());
    }
    Ok(rows)
}

pub(super) fn check_series_count(series_count: usize) -> Applicable<()> {
    if series_count >= MIN_SERIES_COUNT {
        return Ok(());
    }
    Err(format!(
        "it takes at least {MIN_SERIES_COUNT} series, and this analysis has {series_count}"
    ))
}

/// Computes η² of a feature's ranks by winning family. Ranks are robust to outlying series.
fn compute_separation(aggregates: &ScoreAggregates<'_>, values: impl Iterator<Item = f64>) -> f64 {
    let design = &aggregates.design;
    let (series, values): (Vec<_>, Vec<_>) =
        aggregates.iter_sampled().zip(values).filter(|(_, value)| value.is_finite()).unzip();
    // A feature with few distinct values, such as `length`, gives a degenerate scatter plot.
    if values.iter().map(|value| value.to_bits()).unique().count() < MIN_SERIES_COUNT {
        return f64::NAN;
    }
    let ranks = Data::new(values).ranks(RankTieBreaker::Average);
    let cells = iproduct!(series.iter().zip(ranks), 0..design.study.horizons.len());
    let cells = cells.filter_map(|((series, rank), horizon_index)| {
        let family = design.models[series.find_winner(design, horizon_index)?].family;
        Some((series.index, family as usize, rank))
    });
    let factor = Factor::new(&aggregates.clusters, cells);
    factor.compute_eta_squared(&factor.create_unit_weights())
}
