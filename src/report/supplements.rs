//! Reads the tables that `graveyard explain` and `graveyard compare` stored in the run directory.
//!
//! Each row type lists only the columns that the report shows, so that tables written by an earlier
//! version stay readable. An empty cell is `None`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::derived::{DerivedFiles, Product};
use crate::store::{Run, table};

/// Each field has the name of its CSV file, and is empty if the run has no current one.
#[derive(Serialize)]
pub(super) struct SupplementTables {
    explained: Vec<ExplainedRow>,
    explained_backtest: Vec<ExplainedBacktestRow>,
    forest_fit: Vec<ForestFitRow>,
    forest_trees: Vec<ForestTreesRow>,
    forest_importance: Vec<ForestImportanceRow>,
    forest_effects: Vec<ForestEffectRow>,
    ols_coefficients: Vec<OlsCoefficientRow>,
    pub(super) network_fit: Vec<NetworkFitRow>,
    network_curve: Vec<NetworkCurveRow>,
    network_inputs: Vec<NetworkInputRow>,
    pub(super) network_lags: Vec<NetworkLagRow>,
    network_effects: Vec<NetworkEffectRow>,
    network_components: Vec<NetworkComponentRow>,
    pub(super) comparison: Vec<StoredComparisonRow>,
}

impl SupplementTables {
    pub(super) fn read(run: &Run) -> Result<Self> {
        let files = DerivedFiles::read(run)?;
        let mut paths = files.get_current_files(Product::Explanation)?;
        paths.extend(files.get_current_files(Product::Comparison)?);
        Ok(Self {
            explained: read_rows(&paths, "explained")?,
            explained_backtest: read_rows(&paths, "explained_backtest")?,
            forest_fit: read_rows(&paths, "forest_fit")?,
            forest_trees: read_rows(&paths, "forest_trees")?,
            forest_importance: read_rows(&paths, "forest_importance")?,
            forest_effects: read_rows(&paths, "forest_effects")?,
            ols_coefficients: read_rows(&paths, "ols_coefficients")?,
            network_fit: read_rows(&paths, "network_fit")?,
            network_curve: read_rows(&paths, "network_curve")?,
            network_inputs: read_rows(&paths, "network_inputs")?,
            network_lags: read_rows(&paths, "network_lags")?,
            network_effects: read_rows(&paths, "network_effects")?,
            network_components: read_rows(&paths, "network_components")?,
            comparison: read_rows(&paths, "comparison")?,
        })
    }
}

fn read_rows<R: DeserializeOwned>(paths: &BTreeMap<String, PathBuf>, name: &str) -> Result<Vec<R>> {
    paths.get(&format!("tables/{name}.csv")).map_or(Ok(Vec::new()), |path| table::read_table(path))
}

#[derive(Deserialize, Serialize)]
pub(super) struct StoredComparisonRow {
    pub(super) model: String,
    forecasts: u64,
    pub(super) rank: usize,
    relative: Option<f64>,
    pub(super) other_rank: usize,
    other_relative: Option<f64>,
    other_study: String,
    other_data: String,
}

/// Defines row types that start with the key columns of an explanation. `#[serde(flatten)]` cannot
/// do this, since it makes the CSV reader parse a name such as `007` as a number.
macro_rules! define_explanation_rows {
    ($($row:ident { $($column:ident: $kind:ty,)+ })+) => {$(
        #[derive(Deserialize, Serialize)]
        pub(super) struct $row {
            pub(super) model: String,
            pub(super) series: String,
            pub(super) horizon: usize,
            $(pub(super) $column: $kind,)+
        }
    )+};
}

define_explanation_rows! {
    ExplainedRow {
        title: Option<String>,
        members: usize,
        known: Option<String>,
    }
    ExplainedBacktestRow {
        rival: String,
        forecasts: usize,
        rmse: Option<f64>,
        rival_rmse: Option<f64>,
        ratio: Option<f64>,
    }
    ForestFitRow {
        period: String,
        rows: usize,
        trees: usize,
        min_parent: usize,
        in_sample_rmse: Option<f64>,
        oob_rmse: Option<f64>,
        ar1_rmse: Option<f64>,
        ols_rmse: Option<f64>,
        in_sample_to_ar1: Option<f64>,
        in_sample_to_ols: Option<f64>,
        oob_to_ar1: Option<f64>,
        oob_to_ols: Option<f64>,
        ols_r_squared: Option<f64>,
    }
    ForestTreesRow {
        trees: usize,
        oob_rmse: Option<f64>,
    }
    ForestImportanceRow {
        period: String,
        input: String,
        importance: Option<f64>,
    }
    ForestEffectRow {
        period: String,
        input: String,
        value: Option<f64>,
        prediction: Option<f64>,
    }
    OlsCoefficientRow {
        period: String,
        input: String,
        lag: Option<usize>,
        coefficient: Option<f64>,
        t_white: Option<f64>,
        t_driscoll_kraay: Option<f64>,
    }
    NetworkFitRow {
        parameters: usize,
        training_windows: usize,
        best_epoch: usize,
        validation_loss: Option<f64>,
        validation_loss_of_mean: Option<f64>,
        explained: String,
        explained_windows: usize,
        explained_rmse: Option<f64>,
        loss: Option<String>,
        scaling: Option<String>,
    }
    NetworkCurveRow {
        epoch: usize,
        training_loss: Option<f64>,
        validation_loss: Option<f64>,
    }
    NetworkInputRow {
        input: String,
        rmse_increase: Option<f64>,
        increase_deviation: Option<f64>,
        attribution: Option<f64>,
    }
    NetworkLagRow {
        lag: usize,
        share: Option<f64>,
    }
    NetworkComponentRow {
        member: String,
        component: String,
        step: usize,
        value: Option<f64>,
    }
    NetworkEffectRow {
        input: String,
        value: Option<f64>,
        prediction: Option<f64>,
    }
}
