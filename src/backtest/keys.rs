//! The checkpoint keys of a block's forecasts. The order of the hashed fields is frozen.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::cost::get_work;
use super::inputs::{BlockInputs, PlannedFit};
use super::plan::{BacktestPlan, ModelTask};
use super::pool::{IdVariant, PoolDigests, SeriesPool, TrainingDigest};
use crate::Result;
use crate::data::{KeyHasher, Period};
use crate::models::Family;
use crate::store::ForecastKey;
use crate::study::FitScope;

/// One series and origin that a fit forecasts from.
#[derive(Clone, Debug)]
pub(super) struct ForecastCase {
    pub(super) key: ForecastKey,
    pub(super) fit: PlannedFit,
    /// The series' index in the block.
    pub(super) member_index: usize,
    pub(super) origin: Period,
    /// Its share of the fit's [work](get_work).
    pub(super) work: f32,
}

/// A block's inputs, with the ids and pool digests that its keys contain.
pub(super) struct KeyedInputs<'a> {
    pub(super) inputs: BlockInputs<'a>,
    /// One for each series of the block.
    key_ids: Vec<Cow<'a, str>>,
    /// One for each pool that overlaps the block.
    pool_digests: Vec<Arc<PoolDigests>>,
}

impl<'a> KeyedInputs<'a> {
    /// Loads the series with the study indices `series_range`. The first block of each pool loads
    /// the whole pool once, to hash it.
    pub(super) fn load(
        plan: &'a BacktestPlan<'a>,
        series_range: Range<usize>,
        id_variant: IdVariant,
    ) -> Result<Self> {
        let get_digests = |pool: &SeriesPool| {
            pool.get_or_compute_digests(id_variant, || {
                Ok(Self::load_local(plan, pool.series_range.clone(), id_variant)?
                    .hash_global_fits())
            })
        };
        let pools = plan.pools[plan.find_pool(series_range.start)..].iter();
        let pools = pools.take_while(|pool| pool.series_range.start < series_range.end);
        let pool_digests = pools.map(get_digests).try_collect()?;
        Ok(Self { pool_digests, ..Self::load_local(plan, series_range, id_variant)? })
    }

    /// Loads the block without pool digests.
    fn load_local(
        plan: &'a BacktestPlan<'a>,
        series_range: Range<usize>,
        id_variant: IdVariant,
    ) -> Result<Self> {
        let (mut inputs, mut key_ids) = (BlockInputs::load(plan, series_range)?, Vec::new());
        for target in inputs.members.iter_mut().map(|member| &mut member.target) {
            let spec = target.spec;
            match (id_variant == IdVariant::Alternate).then(|| spec.get_alternate_id()).flatten() {
                Some(alternate_id) => {
                    target.series.set_key_id(&alternate_id);
                    key_ids.push(Cow::Owned(alternate_id));
                }
                None => key_ids.push(Cow::Borrowed(spec.id.as_str())),
            }
        }
        Ok(Self { inputs, key_ids, pool_digests: Vec::new() })
    }

    /// Lists every series and origin of `task` in the block. The cases of one fit are adjacent.
    pub(super) fn list_cases(&self, task: &ModelTask<'_>) -> Vec<ForecastCase> {
        let mut hasher = KeyHasher::default();
        let case_count = self.inputs.iter_targets().map(|target| target.origins.len()).sum();
        let mut cases = Vec::with_capacity(case_count);
        self.visit_cases(task, |case| cases.push(case));
        cases
            .sort_by_key(|case| (case.fit.series_range.start, case.fit.origin, case.fit.shortfall));
        for fit_cases in cases.chunk_by_mut(|a, b| a.fit == b.fit) {
            self.assign_keys(task, fit_cases, &mut hasher);
        }
        cases
    }

    /// Calls `visit` with each case of `task`, whose `key` and `work` are not yet set.
    fn visit_cases(&self, task: &ModelTask<'_>, mut visit: impl FnMut(ForecastCase)) {
        let mut hasher = KeyHasher::default();
        for (member_index, member) in self.inputs.members.iter().enumerate() {
            for (origin_index, &origin) in member.target.origins.iter().enumerate() {
                let mut fit = self.inputs.plan_fit(task, member_index, origin_index, &mut hasher);
                let window = member.get_forecast_window(task, &fit, origin);
                // From the end of the data, horizons count from the last observation.
                let window = window.filter(|_| !self.inputs.plan.study.origins.latest);
                fit.shortfall = window.map_or(0, |window| window.get_shortfall());
                visit(ForecastCase { key: 0, fit, member_index, origin, work: 0.0 });
            }
        }
    }

    /// Hashes every global fit. The block must be one whole pool.
    fn hash_global_fits(&self) -> PoolDigests {
        let (mut digests, mut hasher) = (PoolDigests::default(), KeyHasher::default());
        for task in self.inputs.plan.iter_tasks(FitScope::Global) {
            let mut fits = HashMap::<_, (PlannedFit, usize)>::default();
            self.visit_cases(task, |ForecastCase { fit, .. }| {
                fits.entry((task.index, fit.origin, fit.shortfall)).or_insert((fit, 0)).1 += 1;
            });
            digests.extend(fits.into_iter().map(|(id, (fit, case_count))| {
                (id, self.hash_training(task, &fit, case_count, &mut hasher))
            }));
        }
        digests
    }

    fn hash_training(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        case_count: usize,
        hasher: &mut KeyHasher,
    ) -> TrainingDigest {
        let (end, validation_length) = self.inputs.get_training_end(task, fit);
        let salt = task.salts.get_key_salt(|| self.inputs.build_training(task, fit, &[]).ok());
        hasher.write_hash(salt).write_integer(fit.seed.into()).write_integer(fit.shortfall as i64);
        hasher.write_integer(validation_length.map_or(-1, |length| length as i64));
        let (mut value_count, mut history_count) = (0, 0);
        for (member, window) in self.inputs.iter_training_windows(task, fit, end) {
            member.write_history_hash(task, fit, &window, hasher);
            value_count += window.raw_values().len();
            history_count += 1;
        }
        let case_work = match task.spec.family {
            // A program fits once for each request, at a cost that need not follow the length.
            Family::External => 1.0,
            _ => (get_work(task.spec, value_count, history_count) / case_count as f64) as f32,
        };
        TrainingDigest { hash: hasher.finish(), end, case_work }
    }

    /// Sets `key` and `work` in `fit_cases`, which share one fit.
    fn assign_keys(
        &self,
        task: &ModelTask<'_>,
        fit_cases: &mut [ForecastCase],
        hasher: &mut KeyHasher,
    ) {
        let (fit, plan) = (fit_cases[0].fit.clone(), self.inputs.plan);
        let training = match task.forecaster.scope {
            FitScope::Local => self.hash_training(task, &fit, fit_cases.len(), hasher),
            FitScope::Global => {
                let pool_offset = plan.find_pool(fit.series_range.start)
                    - plan.find_pool(self.inputs.first_series_index);
                self.pool_digests[pool_offset][&(task.index, fit.origin, fit.shortfall)]
            }
        };
        for case in fit_cases {
            let member = &self.inputs.members[case.member_index];
            hasher.write_hash(training.hash).write_text(&self.key_ids[case.member_index]);
            hasher.write_integer(case.origin.into());
            // A history that equals the training window is already covered by `training.hash`.
            let origin = case.origin + member.get_offset(task);
            if (origin, origin) != (fit.origin, training.end)
                && let Some(window) = member.get_forecast_window(task, &fit, case.origin)
            {
                member.write_history_hash(task, &fit, &window, hasher);
            }
            (case.key, case.work) = (hasher.finish(), training.case_work);
        }
    }
}
