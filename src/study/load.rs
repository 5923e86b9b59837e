//! Resolves a [`Source`] into a [`Study`]: every default and check, for every syntax and data source.

use super::coarser_series::remove_coarser_series;
use super::data_checks::{check_and_measure_series, check_nowcast};
use super::default_models::DefaultModels;
use super::defaults::{ExplicitSettings, adapt_to_data};
use super::document::LocateError;
use super::file::{MaseScale, StudyFile};
use super::gaps::{find_record_end, resolve_gap_rule};
use super::horizons::get_default_horizons;
use super::models::ModelResolver;

use super::predictors::PredictorResolver;
use super::regimes::resolve_regimes;
use super::resolved::{DataProvenance, Loss, Study};
use super::scalar::parse_span_keys;
use super::seasons::resolve_seasons;
use super::series::SeriesResolver;
use super::source::{Overrides, Source};
use crate::data::{ColumnIndex, Dataset, PeriodSpan, Target};
use crate::models::{Catalogue, Family};
use crate::{Error, Result};

impl Source {
    /// Reads the data, applies `overrides` and the defaults, and validates the study against the
    /// model kinds of `catalogue`.
    ///
    /// # Errors
    /// An input error if the data is unreadable or a setting is invalid. It gives the position of
    /// the setting: a source span for TOML, and a key path for JSON.
    pub fn load(&self, overrides: &Overrides, catalogue: &Catalogue) -> Result<(Study, Dataset)> {
        let file = self.parse_settings()?;
        let (data, provenance) = self.read_data(&file.data, overrides.data.as_deref())?;
        let mut study = self.resolve_settings(&file, overrides, &data, provenance)?;
        let columns = ColumnIndex::new(&data);

        let series_resolver = SeriesResolver::new(self, &file, overrides, &data)?;
        study.series = series_resolver.select_series(overrides.series.as_deref())?;
        remove_coarser_series(&mut study, &columns)?;
        study.gaps.record_end = find_record_end(&study, &file, &data);
        check_nowcast(&study).locate_at(&match overrides.horizons {
            Some(_) => self.document.get_external_position(),
            None => self.document.get_position("horizons"),
        })?;
        let explicit = ExplicitSettings {
            horizons: overrides.horizons.is_some() || file.horizons.is_some(),
            step: file.origins.step.is_some(),
        };
        adapt_to_data(&mut study, &columns, explicit)?;
        let default_models = DefaultModels::new(&study, &columns, &file, overrides);
        if default_models.is_intermittent && file.loss.is_none() {
            // Under absolute loss, a forecast of zero would win.
            study.loss = Loss::Rmsse;
        }

        let predictor_resolver =
            PredictorResolver::new(&self.document, &file, &series_resolver, &study.horizons)?;
        let model_resolver = ModelResolver::new(
            &self.document,
            &file,
            &study,
            &predictor_resolver,
            catalogue,
            default_models,
        )?;
        let (models, auxiliary_models) =
            model_resolver.select_models(overrides.models.as_deref())?;
        study.nested = model_resolver.resolve_nested_pairs(&file.nested, &models)?;
        (study.models, study.auxiliary_models) = (models, auxiliary_models);

        study.assign_statics(&columns);
        study.schedule_pools(&data)?;
        check_and_measure_series(&mut study, &columns)?;
        if study.models.iter().all(|model| model.family != Family::External) {
            // Only external models use the directory, so other studies are relocatable.
            study.directory = ".".into();
        }
        Ok((study, data))
    }

    /// Resolves every setting except the lists of series, models and nested pairs.
    fn resolve_settings(
        &self,
        file: &StudyFile,
        overrides: &Overrides,
        data: &Dataset,
        provenance: DataProvenance,
    ) -> Result<Study> {
        let get_position = |key| self.document.get_position(key);
        let frequency = data.frequency;
        let seasons =
            resolve_seasons(file.season.as_ref(), frequency).locate_at(&get_position("season"))?;
        let season = seasons.first().map_or(1, |season| season.round() as usize);
        let horizons = match overrides.horizons.as_ref().or(file.horizons.as_ref()) {
            Some(horizons) => horizons.as_slice().into(),
            None => get_default_horizons(data),
        };
        let default_benchmark = match file.target {
            Target::Value => "naive",
            // Models of a change are fitted to changes, so `naive` would repeat the last change.
            Target::Change => "zero",
            Target::Average => "accumulated_naive",
        };
        let regimes = file.regimes.as_ref();
        let regimes = regimes.map(|it| resolve_regimes(it, &get_position("regimes"), frequency));
        let episode = file.episode.as_ref().map(|it| PeriodSpan::parse(it.as_str(), frequency));
        let explain = file.explain.as_ref();
        let explain = explain.map(|it| it.resolve_variants(&get_position("explain"), frequency));
        let data_position = get_position("data");
        Ok(Study {
            name: self.name().to_owned(),
            title: file.title.clone(),
            data: provenance,
            frequency,
            is_undated: data.is_undated,
            season,
            seasons,
            horizons,
            dropped_horizons: Vec::new(),
            coarser_series: Vec::new(),
            target: file.target,
            sample: parse_span_keys([&file.data.from, &file.data.to], &data_position, frequency)?,
            gaps: resolve_gap_rule(file, &data_position, frequency)?,
            actuals: file.data.resolve_actuals(data).locate_at_key(&data_position, "actuals")?,
            origins: file.origins.resolve_rule(
                &get_position("origins"),
                overrides.origins,
                data,
            )?,
            benchmark: file.benchmark.as_deref().unwrap_or(default_benchmark).into(),
            loss: file.loss.unwrap_or_default(),
            inherits_distribution: file.distribution.is_none(),
            distribution: file.resolve_distribution().locate_at(&get_position("distribution"))?,
            scale_lag: match file.scale {
                MaseScale::OneStep => 1,
                MaseScale::Seasonal => season,
            },
            rescale: file.rescale.unwrap_or(true),
            rescaled_series: Vec::new(),
            non_negative: file.non_negative.unwrap_or(true),
            seed: overrides.seed.unwrap_or(file.seed),
            regimes: regimes.transpose()?,
            episode: episode.transpose().locate_at(&get_position("episode"))?,
            nested: Vec::new(),
            explain: explain.transpose()?,
            pools_by_default: file.pooled == Some(true),
            directory: std::path::absolute(self.directory.join(".")).map_err(Error::failed)?,
            models: Vec::new(),
            auxiliary_models: Vec::new(),
            series: Vec::new(),
            pools: Vec::new(),
        })
    }
}
