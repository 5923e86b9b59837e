//! Significance tests and confidence intervals for differences in loss.

pub(crate) mod classification;
pub(crate) mod clusters;
pub(crate) mod factor;
pub(crate) mod gain;
pub(crate) mod loss_sample;
pub(crate) mod series_test;
pub(crate) mod significance;
pub(crate) mod timeline;
