//! The error of a fit or forecast, which is stored as a row and does not end the run.

/// The reason that a fit produced no forecast. Reasons are counted by their text, so use the same
/// text for the same cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FitError {
    /// The model does not apply to the history, for example because it is too short.
    #[error("{0}")]
    Skipped(String),
    /// A deterministic failure, which is not retried.
    #[error("{0}")]
    Failed(String),
    /// A failure that may not recur, which is retried on resume.
    #[error("{0}")]
    Transient(String),
}

impl FitError {
    /// The skip for a history with fewer than `min_length` values.
    pub fn too_short(min_length: usize) -> Self {
        Self::Skipped(format!("needs at least {min_length} values"))
    }

    /// The skip for a series that has no usable value at the origin.
    pub(crate) fn no_history() -> Self {
        Self::Skipped("no history was published by the origin".into())
    }
}
