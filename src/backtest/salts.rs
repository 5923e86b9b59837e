//! The frozen encoding of the study and model settings that keys and seeds depend on.
//!
//! Stored fits are found by these bytes, so no Rust identifier may reach them. `key_tests.rs` fails
//! if they change.

use crate::data::{ClockSpec, Frequency, KeyHasher, Target};
use crate::models::{Anchor, Training, WrapperSettings};
use crate::study::{ForecasterSpec, ModelSpec, Study};

/// A task's contribution to the keys and seeds of its fits.
///
/// A key contains whether its fit is anchored, not the `anchor` setting. A fit under `"auto"` thus
/// reuses a stored one under `"none"`, whose forecast and `detail` are the same.
#[derive(Clone, Debug)]
pub(super) struct TaskSalts {
    /// The hash of every input of a seed, except the series and origin.
    pub(super) seed: u128,
    /// The hash of every input of a key, except the data, origin and seed.
    unanchored_key: u128,
    anchored_key: u128,
    wrappers: WrapperSettings,
}

impl TaskSalts {
    pub(super) fn new(
        study: &Study,
        spec: &ModelSpec,
        forecaster: &ForecasterSpec,
        horizons: &[usize],
    ) -> Self {
        let mut hasher = KeyHasher::default();
        hasher.write_integer(study.seed as i64).write_text(&spec.kind);
        let seed = hasher.write_integer(spec.replicate.into()).finish();
        let (frequency, target) = (encode_frequency(study.frequency), encode_target(study.target));
        let [unanchored_key, anchored_key] = [false, true].map(|is_anchored| {
            hasher.write_text(forecaster.get_version_hash());
            hasher.write_integer(is_anchored.into()).write_text(&format!("{frequency} {target}"));
            horizons.iter().for_each(|&horizon| _ = hasher.write_integer(horizon as i64));
            // A program's quantiles are always stored, so its keys do not depend on the request.
            if study.requests_distribution(spec) && !spec.runs_program() {
                hasher.write_text("quantiles");
            }
            if let Some(transform) = &forecaster.fit_transform {
                let statistic = study.loss.get_central_statistic().get_name();
                hasher.write_text(&format!("fit_transform {transform}")).write_text(statistic);
                hasher.write_integer((forecaster.anchor == Anchor::Auto).into());
                hasher.write_integer(study.season as i64);
            }
            let key = hasher.finish();
            match is_anchored && forecaster.anchor == Anchor::Auto {
                true => hasher.write_hash(key).write_text("auto").finish(),
                false => key,
            }
        });
        Self { seed, unanchored_key, anchored_key, wrappers: forecaster.get_wrappers(study) }
    }

    /// Returns the key salt of one fit. `build_training` is called only if it depends on the data.
    pub(super) fn get_key_salt<'a>(
        &self,
        build_training: impl FnOnce() -> Option<Training<'a>>,
    ) -> u128 {
        let is_anchored = match self.wrappers.anchor {
            Anchor::None => false,
            Anchor::Last => true,
            Anchor::Auto => build_training().is_some_and(|it| self.wrappers.is_differenced(&it)),
        };
        if is_anchored { self.anchored_key } else { self.unanchored_key }
    }
}

fn encode_frequency(frequency: Frequency) -> String {
    match frequency {
        Frequency::Annual => "Annual".into(),
        Frequency::Quarterly => "Quarterly".into(),
        Frequency::Monthly => "Monthly".into(),
        Frequency::Weekly(weekday) => format!("Weekly({weekday})"),
        Frequency::Daily => "Daily".into(),
        Frequency::BusinessDaily => "BusinessDaily".into(),
        Frequency::Months(stride) => format!("Months({},{})", stride.length, stride.phase),
        Frequency::DaysOfMonth(days) => format!("DaysOfMonth({})", days.get_mask()),
        Frequency::Days(stride) => format!("Days({},{})", stride.length, stride.phase),
        Frequency::OpenDays(weekdays) => format!("OpenDays({})", weekdays.get_mask()),
        Frequency::Intraday(clock) => {
            let ClockSpec { step, phase, zone, is_civil, open_slots } = clock.get_spec();
            let zone = zone.as_deref().unwrap_or_default();
            let slots: String =
                open_slots.iter().map(|(from, to)| format!(",{from}-{to}")).collect();
            format!("Intraday({step},{phase},{zone},{is_civil}{slots})")
        }
        Frequency::Integer(stride) => format!("Integer({},{})", stride.length, stride.phase),
    }
}

fn encode_target(target: Target) -> &'static str {
    match target {
        Target::Value => "Value",
        Target::Change => "Change",
        Target::Average => "Average",
    }
}
