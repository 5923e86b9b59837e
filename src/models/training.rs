//! The input of a fit.

use super::fit_error::FitError;
use super::fitted::{ConstantFit, Fitted};
use crate::data::{History, Lead};
use crate::numerics::statistics::moments;

/// Everything that a fit may depend on, besides the model's settings.
#[derive(Clone, Debug)]
pub struct Training<'a> {
    /// One history or, for a pooled fit, one for each member of the panel. All have the same
    /// predictors, in the same order.
    pub members: Vec<History<'a>>,
    /// The leads to forecast, in ascending order.
    pub leads: &'a [Lead],
    /// The number of trailing periods that the study holds out for validation. No parameter may be
    /// estimated from them. Only a model that [validates](super::ModelCapabilities::validates)
    /// receives them.
    pub validation: Option<usize>,
    /// The seed of every random draw.
    pub seed: u64,
}

impl<'a> Training<'a> {
    /// The training of a single history, for calling a model directly.
    pub fn from_history(history: History<'a>, leads: &'a [Lead], seed: u64) -> Self {
        Self { members: vec![history], leads, validation: None, seed }
    }

    /// The number of target values in all histories.
    pub fn count_values(&self) -> usize {
        self.members.iter().map(|member| member.values.len()).sum()
    }

    /// The first history, which is the only one unless the fit is pooled.
    pub fn history(&self) -> &History<'a> {
        &self.members[0]
    }

    /// The target values of [`history`](Self::history).
    ///
    /// # Errors
    /// [`FitError::Skipped`] if there are fewer than `min_length`.
    pub fn values(&self, min_length: usize) -> Result<&'a [f64], FitError> {
        let values = self.history().values;
        if values.len() < min_length { Err(FitError::too_short(min_length)) } else { Ok(values) }
    }

    /// Returns a constant forecaster if all members repeat one value, and `None` otherwise.
    pub fn fit_constant(&self) -> Option<Box<dyn Fitted>> {
        let values = self.history().values;
        let value = moments::find_constant_value(values).filter(|_| values.len() > 1)?;
        let is_equal =
            |member: &History<'_>| moments::find_constant_value(member.values) == Some(value);
        self.members.iter().all(is_equal).then(|| Box::new(ConstantFit(value)) as _)
    }
}
