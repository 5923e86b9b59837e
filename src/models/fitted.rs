//! A model with estimated parameters.

use super::fit_error::FitError;
use super::forecast::{DistributionRequest, Forecast};
use crate::data::{History, Lead};

/// The result of [`Model::fit`](super::Model::fit).
pub type Fit<'a> = Result<Box<dyn Fitted + 'a>, FitError>;

/// A model with estimated parameters.
pub trait Fitted {
    /// Returns one point forecast for each of `leads`, which equal those of the training.
    ///
    /// `history` is a member of the training or, when one fit serves several origins, a later
    /// history with the same start. For a pooled fit, it may be that of a series that started after
    /// the fit's origin. The parameters are not estimated again.
    ///
    /// # Errors
    /// If the model cannot forecast from `history`.
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError>;

    /// Returns the points of [`forecast`](Self::forecast) as a [`Forecast`]. The engine and the
    /// wrappers call this method; override it to add the distribution that `request` describes,
    /// and set [`has_distribution`](super::ModelCapabilities::has_distribution).
    ///
    /// # Errors
    /// If the model cannot forecast from `history`.
    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        _request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        self.forecast(history, leads).map(Forecast::from_points)
    }

    /// Returns the result of [`make_forecast`](Self::make_forecast) for each of `histories`, bit for
    /// bit. The engine calls it for a pooled fit; override it if a batch is faster.
    fn make_forecasts(
        &self,
        histories: &[History<'_>],
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Vec<Result<Forecast, FitError>> {
        histories.iter().map(|history| self.make_forecast(history, leads, request)).collect()
    }

    /// Whether the model guards against forecasts far outside the range of its history. If so, a
    /// wrapper that inverts a transform checks the result too, and skips it if it diverges.
    fn is_divergence_checked(&self) -> bool {
        false
    }

    /// The selected specification, such as `AR(3)`, for the `detail` column.
    fn get_detail(&self) -> String {
        String::new()
    }

    /// The number of estimated parameters.
    fn count_parameters(&self) -> usize {
        0
    }
}

/// Forecasts the same value at every step.
pub(super) struct ConstantFit(pub(super) f64);

impl Fitted for ConstantFit {
    fn forecast(&self, _: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(Lead::read_off(leads, &vec![self.0; Lead::reach(leads)]))
    }

    fn get_detail(&self) -> String {
        "constant".into()
    }

    fn count_parameters(&self) -> usize {
        1
    }
}
