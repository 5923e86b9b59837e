//! A Bayesian vector autoregression with a conjugate Minnesota prior, whose tightness maximises the
//! marginal likelihood (Giannone, Lenza and Primiceri, 2015).
//!
//! The innovations' covariance is inverse-Wishart with scale `diag(ψ)` and two more degrees of
//! freedom than variables. Lag `l` of variable `j` in equation `i` has the prior variance
//! `tightness²·Σᵢᵢ / (l²·ψⱼ)`, and the intercepts have a flat prior.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::panel::Panel;
use super::system::{
    VarSystem, build_capabilities, compute_log_determinant, estimate_memory, fit_system,
};
use crate::Result;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training, within};

const MIN_ROW_COUNT: usize = 10;
/// The candidates for the tightness are log-spaced over three decades from this value.
const MIN_TIGHTNESS: f64 = 0.005;
const CANDIDATES_PER_DECADE: i32 = 30;
/// A variable whose AR(1) coefficient is at least this has the prior of a random walk.
const MIN_PERSISTENCE: f64 = 0.8;
/// The lower bound of `ψ`, in standard units, for a variable that its lag predicts exactly.
const MIN_VARIANCE: f64 = 1e-7;

/// The settings of `bvar`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bvar {
    lags: usize,
    /// A fixed tightness, which disables the selection.
    tightness: Option<f64>,
    /// The prior mean of each variable's own first lag; by default 0 or 1, by its persistence.
    prior_mean: Option<f64>,
}

impl Bvar {
    fn list_tightness_candidates(&self) -> Vec<f64> {
        let get_candidate = |index: i32| {
            MIN_TIGHTNESS * 10.0_f64.powf(f64::from(index) / f64::from(CANDIDATES_PER_DECADE))
        };
        match self.tightness {
            Some(tightness) => vec![tightness],
            None => (0..=3 * CANDIDATES_PER_DECADE).map(get_candidate).collect(),
        }
    }

    fn estimate_system(&self, panel: &Panel) -> Result<VarSystem, FitError> {
        let sample = panel.build_sample(self.lags, MIN_ROW_COUNT)?;
        let (count, row_count) = (panel.count_variables(), sample.y.nrows() as f64);
        let (mut variances, mut prior_means) = (DVector::<f64>::zeros(count), vec![0.0; count]);
        // The residuals of the prior mean.
        let mut targets = sample.y.clone();
        for (index, prior_mean) in prior_means.iter_mut().enumerate() {
            let (lag, target) = (sample.x.column(index), sample.y.column(index));
            let slope = lag.dot(&target) / lag.norm_squared().max(f64::MIN_POSITIVE);
            variances[index] =
                ((target - lag * slope).norm_squared() / row_count).max(MIN_VARIANCE);
            *prior_mean = self.prior_mean.unwrap_or(f64::from(slope >= MIN_PERSISTENCE));
            targets.set_column(index, &(target - lag * *prior_mean));
        }
        // Scaled by their prior deviations, the regressors have a ridge prior, so one
        // eigendecomposition serves every tightness.
        let deviations = (0..sample.x.ncols())
            .map(|index| ((index / count + 1) as f64 * variances[index % count].sqrt()).recip())
            .collect_vec();
        let mut scaled = sample.x.clone();
        scaled.column_iter_mut().zip(&deviations).for_each(|(mut column, &it)| column *= it);
        let transposed = scaled.transpose();
        let eigen = (&transposed * &scaled).symmetric_eigen();
        let eigenvalues = eigen.eigenvalues.map(|value| value.max(0.0));
        let projections = eigen.eigenvectors.tr_mul(&(&transposed * &targets));
        let prior_scatter = DMatrix::from_diagonal(&variances) + targets.tr_mul(&targets);
        // Returns the posterior mean in the eigenvector basis, and the inverse-Wishart scale.
        let compute_posterior = |tightness: f64| {
            let weights = DMatrix::from_fn(projections.nrows(), count, |row, column| {
                projections[(row, column)] / (eigenvalues[row] + tightness.powi(-2))
            });
            let scatter = &prior_scatter - projections.tr_mul(&weights);
            (weights, scatter)
        };
        let compute_deviance = |tightness: f64| {
            let complexity = eigenvalues.map(|it| (it * tightness * tightness).ln_1p()).sum();
            let log_determinant = compute_log_determinant(compute_posterior(tightness).1).ok()?;
            // The flat prior of the intercepts costs one row.
            let degrees_of_freedom = row_count + count as f64 + 1.0;
            Some((tightness, count as f64 * complexity + degrees_of_freedom * log_determinant))
        };
        let deviances = self.list_tightness_candidates().into_iter().filter_map(compute_deviance);
        let (tightness, _) = deviances.min_by(|a, b| a.1.total_cmp(&b.1)).ok_or_else(|| {
            FitError::Failed("the posterior covariance is not positive definite".into())
        })?;

        let (weights, scatter) = compute_posterior(tightness);
        let mut slopes = &eigen.eigenvectors * weights;
        slopes.row_iter_mut().zip(&deviations).for_each(|(mut row, &it)| row *= it);
        prior_means.iter().enumerate().for_each(|(index, mean)| slopes[(index, index)] += mean);
        let detail = format!("BVAR({}), tightness {tightness:.3}", self.lags);
        Ok(VarSystem::new(&sample, slopes, scatter / row_count, detail))
    }
}

impl Model for Bvar {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        fit_system(training, |panel| self.estimate_system(panel))
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        estimate_memory(training, self.lags)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(3e-3)
    }
}

impl Settings for Bvar {
    fn defaults(context: &Context) -> Self {
        Self { lags: context.lags(), tightness: None, prior_mean: None }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("lags", self.lags, 1..=100)?;
        within("tightness", self.tightness.unwrap_or(1.0), 1e-4..=100.0)?;
        within("prior_mean", self.prior_mean.unwrap_or(0.0), -1.0..=1.0)
    }
}
