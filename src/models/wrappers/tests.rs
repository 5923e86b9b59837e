//! The wrappers around a model that has no code for them.

use itertools::Itertools;
use rand::RngExt;
use serde_json::json;

use super::{Anchor, WrapperSettings};
use crate::data::{History, Lead, Predictor};
use crate::models::{
    Distribution, DistributionRequest, Explain, Explanation, ExplanationRequest,
    ExplanationVariants, Fit, FitError, Fitted, Forecast, Model, Training, Workspace,
};
use crate::numerics::random::create_rng;

/// Forecasts the last value with the given distribution, and describes its training in `detail`.
struct SpyModel(Option<Distribution>);

struct SpyFit<'a> {
    model: &'a SpyModel,
    detail: String,
}

fn describe_training(training: &Training<'_>) -> String {
    let describe_member = |member: &History<'_>| {
        let predictors = member.predictors.iter().map(|predictor| predictor.values).collect_vec();
        format!("{}..{} {:?} {predictors:?}", member.start, member.origin, member.values)
    };
    training.members.iter().map(describe_member).join(" | ")
}

impl Model for SpyModel {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        Ok(Box::new(SpyFit { model: self, detail: describe_training(training) }))
    }

    fn fit_with_workspace(&self, training: &Training<'_>, workspace: &mut Workspace) -> Fit<'_> {
        workspace.store_buffer((training.seed, training.validation));
        self.fit(training)
    }

    fn estimate_memory(&self, _: &Training<'_>) -> usize {
        1000
    }

    fn explainer(&self) -> Option<&dyn Explain> {
        Some(self)
    }
}

impl Explain for SpyModel {
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError> {
        let trainings = [&request.last_fit, &request.full_sample].map(describe_training);
        Ok(Explanation { rows: vec![("spy", json!(trainings))] })
    }
}

impl Fitted for SpyFit<'_> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let last_value = history.values[history.values.len() - 1];
        Ok(Lead::read_off(leads, &vec![last_value; Lead::reach(leads)]))
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        _: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        Ok(Forecast { points: self.forecast(history, leads)?, distribution: self.model.0.clone() })
    }

    fn get_detail(&self) -> String {
        self.detail.clone()
    }
}

fn wrap_spy(anchor: Anchor, distribution: Option<Distribution>) -> Box<dyn Model> {
    WrapperSettings::from_anchor(anchor, 1).wrap(Box::new(SpyModel(distribution)))
}

/// A history whose first period is 0.
fn build_history(values: &[f64]) -> History<'_> {
    History { start: 0, origin: values.len() as i32 - 1, ..History::from_values(values) }
}

/// 60 values of noise, followed by `trend_length` values with a linear trend.
fn generate_series(trend_length: usize) -> Vec<f64> {
    let mut rng = create_rng(2, 0);
    let trend = (0..60 + trend_length).map(|index| index.saturating_sub(60) as f64);
    trend.map(|level| level + rng.random_range(-1.0..1.0)).collect()
}

#[test]
fn last_fits_to_differences_with_aligned_predictors_and_omits_single_values() {
    let predictors = vec![Predictor::new("x", 1, &[7.0, 8.0, 9.0])];
    let members =
        vec![build_history(&[5.0]), History { predictors, ..build_history(&[1.0, 2.0, 4.0]) }];
    let training = Training { members, leads: &[], validation: Some(1), seed: 9 };
    let (model, mut workspace) = (wrap_spy(Anchor::Last, None), Workspace::default());
    let fitted = model.fit_with_workspace(&training, &mut workspace).unwrap();
    assert_eq!(fitted.get_detail(), "1..2 [1.0, 2.0] [[8.0, 9.0]]");
    assert_eq!(workspace.take_buffer(), Some((9_u64, Some(1_usize))));
    assert_eq!(fitted.forecast(training.history(), &[]), Err(FitError::no_history()));
    assert_eq!(model.estimate_memory(&training), 1000 + 4 * size_of::<f64>());
}

#[test]
fn forecasts_and_distributions_are_shifted_by_the_last_value_of_a_later_history() {
    let (values, leads) = ([1.0, 2.0, 4.0, 10.0], [1, 3].map(Lead::from_step));
    let training = Training::from_history(build_history(&values[..3]), &leads, 0);
    let constructors: [fn(Vec<f64>) -> Distribution; 2] = [
        |row| Distribution::Quantiles(vec![(0.9, row)]),
        |row| Distribution::SamplePaths(vec![row]),
    ];
    for build_distribution in constructors {
        let model = wrap_spy(Anchor::Last, Some(build_distribution(vec![7.0, 20.0])));
        let (fitted, request) =
            (model.fit(&training).unwrap(), DistributionRequest::Paths { seed: 0 });
        let forecast = fitted.make_forecast(&build_history(&values), &leads, request);
        let distribution = Some(build_distribution(vec![17.0, 30.0]));
        assert_eq!(forecast, Ok(Forecast { points: vec![16.0, 28.0], distribution }));
    }
}

#[test]
fn auto_follows_half_of_the_members_and_ignores_validation_periods() {
    let (noise, trend) = (generate_series(0), generate_series(60));
    let model = wrap_spy(Anchor::Auto, None);
    for (series, validation, expected) in [
        (vec![&noise], None, false),
        (vec![&trend], None, true),
        (vec![&trend], Some(60), false),
        (vec![&trend], Some(500), false),
        (vec![&noise, &trend], None, true),
        (vec![&noise, &noise, &trend], None, false),
    ] {
        let members = series.iter().map(|values| build_history(values)).collect();
        let training = Training { members, leads: &[], validation, seed: 0 };
        let detail = model.fit(&training).unwrap().get_detail();
        assert_eq!(detail.starts_with("differenced; 1.."), expected, "{validation:?} {detail}");
        let settings = WrapperSettings::from_anchor(Anchor::Auto, 1);
        assert_eq!(settings.is_differenced(&training), expected);
    }
}

#[test]
fn the_explainer_receives_differences_unless_they_are_constant() {
    let model = wrap_spy(Anchor::Last, None);
    let explain_values = |values: &[f64]| {
        let request = ExplanationRequest {
            last_fit: Training::from_history(build_history(&values[..2]), &[], 0),
            lead_index: 0,
            full_sample: Training::from_history(build_history(values), &[], 0),
            variants: &ExplanationVariants::default(),
        };
        Ok(request.submit_to(model.explainer().unwrap())?.rows.remove(0).1)
    };
    let expected = json!(["1..1 [1.0] []", "1..2 [1.0, 2.0] []"]);
    assert_eq!(explain_values(&[1.0, 2.0, 4.0]), Ok(expected));
    let skip = FitError::Skipped("the target never varies".into());
    assert_eq!(explain_values(&[1.0, 2.0, 3.0]), Err(skip));
}

#[test]
fn a_lead_over_several_steps_is_rejected() {
    let leads = [Lead { first_step: 1, last_step: 3, is_averaged: true }];
    let training = Training::from_history(build_history(&[1.0, 2.0]), &leads, 0);
    let message = "`anchor` requires single-step leads; got steps 1 to 3";
    let error = wrap_spy(Anchor::Last, None).fit(&training).err();
    assert_eq!(error, Some(FitError::Failed(message.into())));
}
