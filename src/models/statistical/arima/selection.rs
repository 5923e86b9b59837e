//! Selection of the regressors of an ARIMA model, and their initial coefficients.
//!
//! Both sides are filtered by an autoregression of the errors first, so that a shared trend or
//! season does not pass for a relationship.

use itertools::Itertools;

use crate::data::Predictor;
use crate::models::statistical::gaps::{impute_gaps, interpolate_gaps};
use crate::models::statistical::seasonal::SeasonPlan;
use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, NestedRegressions, compute_dot_product, solve_least_squares,
};
use crate::numerics::statistics::differencing::difference;
use crate::numerics::statistics::moments::{Scaler, find_constant_value};

/// Known predictors are used without a test if they have at most this many terms.
const MAX_UNTESTED_COUNT: usize = 30;
const MAX_SELECTED_COUNT: usize = 10;
/// Each regressor needs this many observed values.
const MIN_VALUES_PER_REGRESSOR: usize = 5;
/// A predictor that is not known is tried at every lag up to this, or up to its `lags`.
const MAX_DEFAULT_LAG: usize = 12;
/// The selection uses as many of the latest rows as hold this many predictor values.
const MAX_VALUE_COUNT: usize = 1_000_000;
const MIN_ROW_LIMIT: usize = 1_000;
const MAX_FILTER_ORDER: usize = 25;
/// With this many cycles, seasonal differences alone determine the coefficients. An autoregression
/// would leave only the instantaneous effect, which understates that of a holiday on hourly data.
const MIN_UNFILTERED_CYCLE_COUNT: usize = 50;

/// One lag of one predictor.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Regressor {
    pub(super) predictor_index: usize,
    pub(super) lag: usize,
    /// In the units of the series for each unit of the predictor.
    pub(super) coefficient: f64,
}

/// A predictor in standard units, over the rows of the selection.
struct Candidate {
    predictor_index: usize,
    lags: std::ops::Range<usize>,
    is_known: bool,
    deviation: f64,
    values: Vec<f64>,
}

/// A series after the filter, with zeros before its first row so that every lag is a slice.
struct FilteredColumn {
    padded: Vec<f64>,
    squares: Vec<f64>,
}

/// Selects regressors for `values`, which have NaN in their missing periods.
pub(super) fn select_regressors(
    values: &[f64],
    predictors: &[Predictor<'_>],
    plan: &SeasonPlan,
) -> Vec<Regressor> {
    let start =
        values.len().saturating_sub((MAX_VALUE_COUNT / predictors.len()).max(MIN_ROW_LIMIT));
    let values = &values[start..];
    let is_usable =
        |period: &&f64| plan.needs_decomposition() && 4.0 * **period <= values.len() as f64;
    let whole_period = plan.periods.iter().filter(is_usable).rfind(|period| period.fract() == 0.0);
    let seasonal_lag = whole_period.map_or(0, |&period| period as usize);
    let remove_season = |series: &[f64]| {
        if seasonal_lag > 0 { difference(series, seasonal_lag) } else { series.into() }
    };

    let target = remove_season(&impute_gaps(values, plan.get_shortest()));
    let scaler = Scaler::fit(&target);
    let target = target.iter().map(|&y| scaler.standardise(y)).collect_vec();
    let is_observed = remove_season(values).iter().map(|y| !y.is_nan()).collect_vec();
    let default_lag = MAX_DEFAULT_LAG.min(target.len() / 10);
    let build_candidate = |(predictor_index, predictor): (usize, &Predictor<'_>)| {
        let raw = &predictor.values[start..];
        raw.iter().position(|x| !x.is_nan()).filter(|first| 2 * first <= raw.len())?;
        let column = remove_season(&interpolate_gaps(raw));
        find_constant_value(&column).is_none().then_some(())?;
        let (scaler, is_known) = (Scaler::fit(&column), predictor.known_values.is_some());
        let lag_count = predictor.lags.min(target.len() / 4).max(1);
        Some(Candidate {
            predictor_index,
            lags: if is_known { 0..lag_count } else { 1..lag_count.max(default_lag) + 1 },
            is_known,
            deviation: scaler.deviation,
            values: column.iter().map(|&x| scaler.standardise(x)).collect(),
        })
    };
    let candidates = predictors.iter().enumerate().filter_map(build_candidate).collect_vec();
    let sample =
        SelectionSample { target: &target, is_observed: &is_observed, candidates: &candidates };

    let max_order = (plan.direct_season + 1).clamp(5, MAX_FILTER_ORDER).min(target.len() / 5);
    let mut terms = sample.select_terms(&fit_filter(&target, max_order), None);
    if !terms.is_empty() {
        let mut errors = target.clone();
        for &(index, lag, slope) in &terms {
            let column = &candidates[index].values;
            errors
                .iter_mut()
                .enumerate()
                .for_each(|(t, e)| *e -= slope * column[t.saturating_sub(lag)]);
        }
        terms = sample.select_terms(&fit_filter(&errors, max_order), None);
    }
    if seasonal_lag > 0 && values.len() >= MIN_UNFILTERED_CYCLE_COUNT * seasonal_lag {
        terms = sample.select_terms(&[], Some(&terms));
    }
    let build_regressor = |(index, lag, slope): Term| {
        let Candidate { predictor_index, deviation, .. } = candidates[index];
        Regressor { predictor_index, lag, coefficient: slope * scaler.deviation / deviation }
    };
    let regressors = terms.into_iter().filter(|term| term.2 != 0.0).map(build_regressor);
    regressors.sorted_by_key(|it| (it.predictor_index, it.lag)).collect()
}

/// The coefficients of the autoregression of `series` with the lowest AIC.
fn fit_filter(series: &[f64], max_order: usize) -> Vec<f64> {
    let products = CrossProducts::from_lags(series, max_order);
    let nested = NestedRegressions::new(&products, 0..max_order);
    let order = nested.select_column_count(0, 2.0).0;
    // A filter that predicts the series exactly would remove the predictors that explain it.
    let order = if nested.get_residual_variance(order) < 1e-9 { 0 } else { order };
    nested.solve_regression(order).slopes[..order].to_vec()
}

/// The index of a candidate, a lag, and its coefficient in standard units.
type Term = (usize, usize, f64);

struct SelectionSample<'a> {
    target: &'a [f64],
    is_observed: &'a [bool],
    candidates: &'a [Candidate],
}

impl FilteredColumn {
    /// Applies the autoregression `filter`, and centres the result.
    fn new(series: &[f64], filter: &[f64], padding: usize) -> Self {
        let mut filtered = series[filter.len()..].to_vec();
        for (coefficient, lag) in filter.iter().zip(1..) {
            let lagged = &series[filter.len() - lag..];
            filtered.iter_mut().zip(lagged).for_each(|(value, x)| *value -= coefficient * x);
        }
        let mean = filtered.iter().sum::<f64>() / filtered.len() as f64;
        let mut padded = vec![0.0; padding];
        padded.extend(filtered.iter().map(|value| value - mean));
        Self { squares: padded.iter().map(|value| value * value).collect(), padded }
    }
}

impl SelectionSample<'_> {
    /// Estimates `fixed_terms` or else, starting from the known predictors, adds the most
    /// significant term while it passes the extended BIC of Chen and Chen (2008).
    fn select_terms(&self, filter: &[f64], fixed_terms: Option<&[Term]>) -> Vec<Term> {
        let padding = self.candidates.iter().map(|it| it.lags.end).max().unwrap_or(0);
        let filter_column = |it: &Candidate| FilteredColumn::new(&it.values, filter, padding);
        let columns = self.candidates.iter().map(filter_column).collect_vec();
        let target = FilteredColumn::new(self.target, filter, 0).padded;
        let get_range = |lag: usize| padding - lag..padding - lag + target.len();
        let rows = self.is_observed[filter.len()..].iter().positions(|&it| it).collect_vec();
        let max_count = rows.len() / MIN_VALUES_PER_REGRESSOR;

        let list_lags =
            |(index, it): (usize, &Candidate)| it.lags.clone().map(move |lag| (index, lag));
        let all_terms = self.candidates.iter().enumerate().flat_map(list_lags).collect_vec();
        let mut terms = match fixed_terms {
            Some(terms) => terms.iter().map(|&(index, lag, _)| (index, lag)).collect_vec(),
            None => all_terms.iter().copied().filter(|it| self.candidates[it.0].is_known).collect(),
        };
        if fixed_terms.is_none() && terms.len() > max_count.min(MAX_UNTESTED_COUNT) {
            terms.clear();
        }
        let max_count = max_count.min(terms.len() + MAX_SELECTED_COUNT);
        let threshold = (rows.len() as f64).ln() + 2.0 * (all_terms.len() as f64).ln();
        let select_rows = |column: &[f64]| rows.iter().map(|&row| column[row]).collect_vec();
        loop {
            let inputs = terms.iter().map(|&(index, lag)| &columns[index].padded[get_range(lag)]);
            let inputs = inputs.chain([&target[..]]).map(select_rows).collect_vec();
            let products = CrossProducts::from_columns(inputs.iter().map(Vec::as_slice));
            let linear = solve_least_squares(&products);
            let mut residuals = vec![0.0; target.len()];
            for (position, &row) in rows.iter().enumerate() {
                let explained = linear.slopes.iter().zip(&inputs).map(|(b, x)| b * x[position]);
                residuals[row] = target[row] - linear.intercept - explained.sum::<f64>();
            }
            // The score statistic with White's variance, which one shared outlier cannot inflate.
            let squares = residuals.iter().map(|residual| residual * residual).collect_vec();
            let score_term = |&(index, lag): &(usize, usize)| {
                let score = compute_dot_product(&columns[index].padded[get_range(lag)], &residuals);
                let variance =
                    compute_dot_product(&columns[index].squares[get_range(lag)], &squares);
                ((index, lag), score * score / (variance + 1e-12))
            };
            let others = all_terms.iter().filter(|term| !terms.contains(term));
            let can_grow = fixed_terms.is_none() && terms.len() < max_count;
            let best = can_grow.then(|| others.map(score_term).max_by(|a, b| a.1.total_cmp(&b.1)));
            match best.flatten() {
                Some((term, statistic)) if statistic > threshold => terms.push(term),
                _ => {
                    let pairs = terms.into_iter().zip(linear.slopes);
                    return pairs.map(|((index, lag), slope)| (index, lag, slope)).collect();
                }
            }
        }
    }
}
