//! Converts a window of a history to a network's inputs and targets, and its outputs to forecasts.

use std::borrow::Cow;
use std::ops::Range;

use itertools::{Itertools, chain};

use super::architecture::InputSpec;
use super::loss::{Loss, LossUnits, OutputHead, compute_width, get_step_weight};
use super::network::{KNOWN_INPUT_COUNT, NetworkShape};
use super::scaling::{
    DESCRIPTOR_COUNT, Scaling, WindowScale, compute_naive_error, describe_window,
    fit_predictor_scaler, fit_window_scaler, scale_input,
};
use super::settings::NetworkSettings;
use crate::data::{CalendarCovariates, CalendarEncoding, History, Lead, Period, fill_gaps};
use crate::models::regression::inputs::InputEncoder;
use crate::models::statics::StaticEncoder;
use crate::models::{Distribution, FitError, Forecast, Training};
use crate::numerics::statistics::moments::Scaler;

pub(super) const UNIT_SCALER: Scaler = Scaler { mean: 0.0, deviation: 1.0 };
/// The limit on a target that is scaled by its window, and on a window's weight in the loss. Without
/// it, one nearly constant window would dominate its batch.
const MAX_SCALED_VALUE: f64 = 100.0;

/// Maps between the data and a network's inputs and outputs. It is estimated without the validation
/// periods.
#[derive(Clone)]
pub(super) struct WindowEncoder {
    pub(super) shape: NetworkShape,
    pub(super) head: OutputHead,
    /// The steps after a window that its outputs cover.
    pub(super) lead: Lead,
    spec: InputSpec,
    /// It is absent if every window is scaled by itself and the predictors are not reduced.
    input_encoder: Option<InputEncoder>,
    /// The scaler of the outputs, unless every window has its own.
    pool_scaler: Option<Scaler>,
    window_scale: WindowScale,
    /// Describes each of [`EncodedSeries::columns`].
    columns: Vec<InputSource>,
    /// The index in [`History::predictors`] and the description of each known predictor.
    known: Vec<(usize, InputSource)>,
    calendar: CalendarCovariates,
    statics: StaticEncoder,
}

/// A series from which inputs are taken.
#[derive(Clone)]
struct InputSource {
    name: String,
    /// The number of its latest values that are context, if it is not a feature of every period.
    lags: usize,
    /// Converts from the data's units to standard units.
    scaler: Scaler,
}

/// The inputs of a row that come from one source.
pub(super) struct InputGroup {
    pub(super) name: String,
    pub(super) scaler: Scaler,
    pub(super) offsets: Vec<usize>,
    /// Whether the index into `offsets` is a lag.
    pub(super) is_lagged: bool,
}

/// A history with the columns from which its windows are taken.
pub(super) struct EncodedSeries<'a> {
    pub(super) history: &'a History<'a>,
    /// The target, unless the selector has dropped it, then the predictors or their factors.
    columns: Vec<Cow<'a, [f64]>>,
    known: Vec<Cow<'a, [f64]>>,
    /// The first period in which the predictors are usable.
    pub(super) usable_start: usize,
}

/// The inputs, targets and units of several windows.
#[derive(Default)]
pub(super) struct WindowBatch {
    pub(super) inputs: Vec<f32>,
    /// NaN where a target is missing.
    pub(super) targets: Vec<f32>,
    pub(super) units: Vec<LossUnits>,
}

/// The shape of a network without predictors, calendar covariates or static attributes.
pub(super) fn get_univariate_shape(
    settings: &NetworkSettings,
    spec: InputSpec,
    reach: usize,
) -> NetworkShape {
    let has_mask = settings.scaling == Scaling::Window;
    let steps = if spec.direct { 1 } else { settings.steps.max(reach) };
    let shape = NetworkShape {
        window: 0,
        patch: 0,
        features: 1 + usize::from(has_mask),
        has_mask,
        context: if has_mask { DESCRIPTOR_COUNT } else { 0 },
        known: 0,
        steps,
        outputs: steps,
        season: settings.season.unwrap_or(1),
        capacity: settings.batch_size,
    };
    divide_window(shape, settings.window, spec)
}

/// Returns `shape` with the whole patches that fit into `window` periods.
fn divide_window(shape: NetworkShape, window: usize, spec: InputSpec) -> NetworkShape {
    let patch = if spec.max_patch_count == 0 { 1 } else { window.div_ceil(spec.max_patch_count) };
    NetworkShape { window: window - window % patch, patch, ..shape }
}

impl WindowEncoder {
    pub(super) fn fit(
        settings: &NetworkSettings,
        spec: InputSpec,
        training: &Training<'_>,
    ) -> Result<Self, FitError> {
        let last_lead = match training.leads {
            [.., lead] if !spec.direct || training.leads.len() == 1 => *lead,
            _ => {
                let message = "a network with `direct = true` requires exactly one lead";
                return Err(FitError::Failed(message.into()));
            }
        };
        let shape = get_univariate_shape(settings, spec, Lead::reach(training.leads));
        let validation_count = training.validation.unwrap_or(0);
        let input_encoder = fit_input_encoder(training, shape, spec, last_lead)?;
        let pool_inputs = input_encoder.as_ref().filter(|_| !shape.has_mask);
        let pool_scaler = pool_inputs.map(|inputs| match spec.direct {
            true => fit_direct_scaler(training, last_lead),
            false => inputs.target_scaler,
        });
        let quantile_leads = match (settings.has_quantiles(), spec.direct) {
            (false, _) => Vec::new(),
            (true, true) => vec![Lead::from_step(1)],
            (true, false) => training.leads.to_vec(),
        };
        let loss = settings.loss.resolve(&training.members, validation_count);
        let lengths = training.members.iter().map(|member| member.values.len());
        let mut encoder = Self {
            shape,
            head: OutputHead { loss, point_count: shape.steps, quantile_leads },
            lead: match spec.direct {
                true => last_lead,
                false => Lead { first_step: 1, ..Lead::from_step(shape.steps) },
            },
            spec,
            columns: describe_columns(training.history(), input_encoder.as_ref(), shape),
            known: describe_known_predictors(training, shape),
            input_encoder,
            pool_scaler,
            window_scale: WindowScale::Spread,
            calendar: CalendarCovariates::new(
                training.history().frequency,
                &settings.calendar,
                lengths.max().unwrap_or(0).saturating_sub(validation_count),
                CalendarEncoding::Full,
            ),
            statics: StaticEncoder::new(&training.members),
        };
        let lag_count: usize =
            encoder.columns.iter().map(|it| it.lags).skip(encoder.count_window_columns()).sum();
        encoder.shape = NetworkShape {
            features: encoder.count_window_columns() + usize::from(shape.has_mask),
            context: shape.context + lag_count + encoder.calendar.count() + encoder.statics.width(),
            known: KNOWN_INPUT_COUNT * encoder.known.len(),
            outputs: encoder.head.count_outputs(),
            ..shape
        };
        Ok(encoder)
    }

    /// Returns the encoder of a shorter `window` with `window_scale`.
    pub(super) fn with_window(&self, window: usize, window_scale: WindowScale) -> Self {
        Self { shape: divide_window(self.shape, window, self.spec), window_scale, ..self.clone() }
    }

    pub(super) fn encode_series<'a>(&self, history: &'a History<'a>) -> EncodedSeries<'a> {
        let target = self.shape.has_mask.then_some(Cow::Borrowed(history.values));
        let (mut columns, mut usable_start) = (Vec::from_iter(target), 0);
        match &self.input_encoder {
            Some(inputs) => {
                let skipped_count =
                    usize::from(self.shape.has_mask && inputs.count_target_lags() > 0);
                for column in inputs.encode_columns(history).into_iter().skip(skipped_count) {
                    usable_start = column.start.max(usable_start);
                    columns.push(column.values.into());
                }
            }
            None => columns.extend(history.predictors.iter().map(|it| fill_column(it.values))),
        }
        let known_values =
            self.known.iter().map(|&(index, _)| history.predictors[index].known_values);
        let known = known_values.map(|values| fill_column(values.unwrap_or_default())).collect();
        EncodedSeries { history, columns, known, usable_start }
    }

    /// The skip for a history with fewer than `min_length` usable periods.
    pub(super) fn build_too_short_error(
        &self,
        history: &History<'_>,
        min_length: usize,
    ) -> FitError {
        match &self.input_encoder {
            Some(inputs) => inputs.build_too_short_error(history, min_length),
            None => FitError::too_short(min_length),
        }
    }

    /// Appends the row of the window of `series` that ends before the index `end` to `inputs`, and
    /// returns the scaler of its outputs.
    pub(super) fn append_inputs(
        &self,
        series: &EncodedSeries<'_>,
        end: usize,
        inputs: &mut Vec<f32>,
    ) -> Scaler {
        let NetworkShape { window, features, has_mask, season, .. } = self.shape;
        let (history, periods) = (series.history, end.saturating_sub(window)..end);
        let target_scaler = self.pool_scaler.unwrap_or_else(|| {
            fit_window_scaler(&history.values[..end], window, season, self.window_scale)
        });
        let padding_end = inputs.len() + (window - periods.len()) * features;
        inputs.resize(inputs.len() + window * features, 0.0);
        let mut context = Vec::with_capacity(self.shape.context);
        for (index, (column, source)) in series.columns.iter().zip(&self.columns).enumerate() {
            let values = &column[periods.clone()];
            let scaler = match (has_mask, index) {
                (false, _) => UNIT_SCALER,
                (true, 0) => target_scaler,
                (true, _) => fit_predictor_scaler(values, values),
            };
            if index < self.count_window_columns() {
                for (period, &value) in inputs[padding_end..].chunks_exact_mut(features).zip(values)
                {
                    period[index] = scale_input(scaler, value);
                }
            } else {
                let latest = values.iter().rev().map(|&value| scale_input(scaler, value).into());
                context.extend(latest.chain(std::iter::repeat(0.0)).take(source.lags));
            }
        }
        self.calendar.extend_row(history.start + end as Period, &mut context);
        self.statics.encode(history, &mut context);
        if has_mask {
            let mut observed_count = 0;
            for (period, index) in
                inputs[padding_end..].chunks_exact_mut(features).zip(periods.clone())
            {
                let is_observed = history.is_observed(index);
                period[features - 1] = is_observed.into();
                observed_count += usize::from(is_observed);
            }
            context.extend(describe_window(target_scaler, observed_count as f64 / window as f64));
        }
        inputs.extend(context.into_iter().map(|value| value as f32));
        self.append_known_inputs(series, periods, inputs);
        match has_mask && self.spec.direct {
            true => Scaler {
                deviation: target_scaler.deviation * f64::from(compute_width(self.lead)),
                ..get_lead_scaler(target_scaler, self.lead)
            },
            false => target_scaler,
        }
    }

    /// Appends the window of `series` that ends before the index `end` to `batch`.
    pub(super) fn append_window(
        &self,
        series: &EncodedSeries<'_>,
        end: usize,
        batch: &mut WindowBatch,
    ) {
        let (scaler, history) =
            (self.append_inputs(series, end, &mut batch.inputs), series.history);
        let limit = if self.shape.has_mask { MAX_SCALED_VALUE } else { f64::INFINITY };
        let encode_target = |step| {
            let lead = self.get_output_lead(step);
            match scaler.deviation > 0.0 && series.is_observed(end, lead) {
                true => {
                    let value = lead.compute_value(&history.values[end..]);
                    scaler.standardise(value).clamp(-limit, limit) as f32
                }
                false => f32::NAN,
            }
        };
        batch.targets.extend((1..=self.shape.steps).map(encode_target));
        let offset = scaler.mean / scaler.deviation;
        let weight = match self.head.loss {
            Loss::Scaled => {
                let window = &history.values[end.saturating_sub(self.shape.window)..end];
                scaler.deviation / compute_naive_error(window, self.shape.season)
            }
            Loss::Smape => offset.abs().max(1.0).recip(),
            _ => 1.0,
        };
        let weight = if weight.is_finite() { weight.min(MAX_SCALED_VALUE) } else { 0.0 };
        batch.units.push(LossUnits { offset: offset as f32, weight: weight as f32 });
    }

    /// Whether the window of `series` that ends before the index `end` has an observed target.
    pub(super) fn has_target(&self, series: &EncodedSeries<'_>, end: usize) -> bool {
        (1..=self.shape.steps).any(|step| series.is_observed(end, self.get_output_lead(step)))
    }

    /// Converts one window's points to the values of `leads` in the units of `scaler`.
    pub(super) fn decode_points(
        &self,
        outputs: &[f32],
        scaler: Scaler,
        leads: &[Lead],
    ) -> Vec<f64> {
        let points = outputs[..self.shape.steps].iter();
        let values = points.map(|&point| scaler.restore(point.into())).collect_vec();
        if self.spec.direct { values } else { Lead::read_off(leads, &values) }
    }

    /// Converts one window's outputs to a forecast of `leads`, with the quantile head's
    /// distribution if it `is_requested`.
    pub(super) fn decode_forecast(
        &self,
        outputs: &[f32],
        scaler: Scaler,
        leads: &[Lead],
        is_requested: bool,
    ) -> Forecast {
        let decode_quantiles = |&lead: &Lead| {
            let lead = self.to_output_steps(lead);
            let index = self.head.quantile_leads.iter().position(|&other| other == lead)?;
            let scaler = get_lead_scaler(scaler, lead);
            let mut quantiles =
                self.head.compute_quantiles(outputs, index).map(|it| scaler.restore(it.into()));
            quantiles.sort_unstable_by(f64::total_cmp);
            Some(quantiles)
        };
        let quantiles: Option<Vec<_>> =
            is_requested.then(|| leads.iter().map(decode_quantiles).collect()).flatten();
        Forecast {
            points: self.decode_points(outputs, scaler, leads),
            distribution: quantiles.as_deref().map(Distribution::from_quantiles),
        }
    }

    /// The scaler that the outputs of all windows share, or else the unit scaler.
    pub(super) fn get_common_scaler(&self) -> Scaler {
        self.pool_scaler.unwrap_or(UNIT_SCALER)
    }

    /// The weight of each output in the forecast for `lead`.
    pub(super) fn get_output_weights(&self, lead: Lead) -> Vec<f32> {
        let (lead, mut weights) = (self.to_output_steps(lead), vec![0.0; self.shape.outputs]);
        weights[lead.first_step - 1..lead.last_step].fill(get_step_weight(lead));
        weights
    }

    /// Lists the inputs of a row by their source, without the mask and the window's descriptors.
    pub(super) fn list_input_groups(&self) -> Vec<InputGroup> {
        let NetworkShape { window, features, steps, known, .. } = self.shape;
        let (context_range, mut groups) = (self.shape.get_context_range(), Vec::new());
        let mut context_offsets = context_range.clone();
        let mut add_group = |name, scaler, offsets: Vec<usize>, is_lagged| {
            if !offsets.is_empty() {
                groups.push(InputGroup { name, scaler, offsets, is_lagged });
            }
        };
        for (index, source) in self.columns.iter().enumerate() {
            let offsets = match index < self.count_window_columns() {
                true => (0..window).rev().map(|period| period * features + index).collect(),
                false => context_offsets.by_ref().take(source.lags).collect(),
            };
            add_group(source.name.clone(), source.scaler, offsets, true);
        }
        let statics = self.statics.iter_names().map(|name| (name, 1));
        for (name, count) in chain!([("calendar".into(), self.calendar.count())], statics) {
            add_group(name, UNIT_SCALER, context_offsets.by_ref().take(count).collect(), false);
        }
        for (index, (_, source)) in self.known.iter().enumerate() {
            let starts =
                (0..steps).map(|step| context_range.end + step * known + KNOWN_INPUT_COUNT * index);
            let offsets = starts.flat_map(|start| start..start + KNOWN_INPUT_COUNT).collect();
            add_group(format!("{} (future)", source.name), source.scaler, offsets, false);
        }
        groups
    }

    /// The number of leading columns that are features of every period.
    fn count_window_columns(&self) -> usize {
        if self.spec.has_predictor_windows { self.columns.len() } else { 1 }
    }

    /// The lead that the point output number `step` forecasts.
    fn get_output_lead(&self, step: usize) -> Lead {
        if self.spec.direct { self.lead } else { Lead::from_step(step) }
    }

    /// Expresses `lead` in terms of the point outputs.
    fn to_output_steps(&self, lead: Lead) -> Lead {
        if self.spec.direct { Lead::from_step(1) } else { lead }
    }

    fn append_known_inputs(
        &self,
        series: &EncodedSeries<'_>,
        periods: Range<usize>,
        inputs: &mut Vec<f32>,
    ) {
        let (start, known) = (inputs.len(), self.shape.known);
        inputs.resize(start + self.shape.steps * known, 0.0);
        for (index, (column, (_, source))) in series.known.iter().zip(&self.known).enumerate() {
            let get_values =
                |end: usize| column.get(periods.start..end.min(column.len())).unwrap_or_default();
            let scaler = match self.shape.has_mask {
                true => fit_predictor_scaler(
                    get_values(periods.end),
                    get_values(periods.end + self.lead.last_step),
                ),
                false => source.scaler,
            };
            let get_input =
                |period| column.get(period).map_or(0.0, |&value| scale_input(scaler, value));
            for (step, step_inputs) in (1..).zip(inputs[start..].chunks_exact_mut(known)) {
                let Lead { first_step, last_step, .. } = self.get_output_lead(step);
                for lag in 0..KNOWN_INPUT_COUNT {
                    let covered = periods.end + first_step - 1 - lag..periods.end + last_step - lag;
                    step_inputs[KNOWN_INPUT_COUNT * index + lag] =
                        covered.clone().map(get_input).sum::<f32>() / covered.len() as f32;
                }
            }
        }
    }
}

impl EncodedSeries<'_> {
    /// Whether every step of `lead`, after the first `end` values, is observed.
    fn is_observed(&self, end: usize, lead: Lead) -> bool {
        let mut indices = end + lead.first_step - 1..end + lead.last_step;
        indices.end <= self.history.values.len()
            && indices.all(|index| self.history.is_observed(index))
    }
}

/// The scaler of `lead` computed over a path that `scaler` has standardised.
fn get_lead_scaler(scaler: Scaler, lead: Lead) -> Scaler {
    let term_count = if lead.is_averaged { 1 } else { lead.last_step + 1 - lead.first_step };
    Scaler { mean: term_count as f64 * scaler.mean, ..scaler }
}

fn fill_column(values: &[f64]) -> Cow<'_, [f64]> {
    let mut column = Cow::Borrowed(values);
    if values.iter().any(|value| value.is_nan()) {
        fill_gaps(column.to_mut());
    }
    column
}

fn fit_input_encoder(
    training: &Training<'_>,
    shape: NetworkShape,
    InputSpec { reduction, .. }: InputSpec,
    lead: Lead,
) -> Result<Option<InputEncoder>, FitError> {
    if !shape.has_mask {
        return InputEncoder::fit(training, shape.window, reduction, lead).map(Some);
    }
    if reduction.select.is_none() && reduction.factors == 0 {
        return Ok(None);
    }
    // The selector ranks predictors over all members, so the members' units must not weight them.
    let standardise_member = |member: &History<'_>| {
        let length = member.values.len().saturating_sub(training.validation.unwrap_or(0));
        let scaler = Scaler::fit(&member.values[..length.max(1)]);
        member.values.iter().map(|&value| scaler.standardise(value)).collect_vec()
    };
    let values = training.members.iter().map(standardise_member).collect_vec();
    let members = training.members.iter().zip(&values).map(|(member, it)| member.with_values(it));
    InputEncoder::fit(&Training { members: members.collect(), ..*training }, 1, reduction, lead)
        .map(Some)
}

fn fit_direct_scaler(training: &Training<'_>, lead: Lead) -> Scaler {
    let validation_count = training.validation.unwrap_or(0);
    let parts = training
        .members
        .iter()
        .map(|member| &member.values[..member.values.len().saturating_sub(validation_count)]);
    let paths = parts.flat_map(|part| part[part.len().min(1)..].windows(lead.last_step));
    Scaler::fit(&paths.map(|path| lead.compute_value(path)).collect_vec())
}

fn describe_columns(
    history: &History<'_>,
    input_encoder: Option<&InputEncoder>,
    shape: NetworkShape,
) -> Vec<InputSource> {
    let describe_column = |name: &str, lags: usize, scaler| InputSource {
        name: name.into(),
        lags: lags.min(shape.window),
        scaler: if shape.has_mask { UNIT_SCALER } else { scaler },
    };
    let target = shape.has_mask.then(|| describe_column(InputEncoder::TARGET_NAME, 0, UNIT_SCALER));
    let mut columns = Vec::from_iter(target);
    match input_encoder {
        Some(inputs) => {
            let skipped_count = usize::from(shape.has_mask && inputs.count_target_lags() > 0);
            let series = inputs.series.iter().skip(skipped_count);
            columns.extend(series.map(|it| describe_column(&it.name, it.lags, it.scaler)));
        }
        None => columns.extend(
            history.predictors.iter().map(|it| describe_column(it.name, it.lags, UNIT_SCALER)),
        ),
    }
    columns
}

fn describe_known_predictors(
    training: &Training<'_>,
    shape: NetworkShape,
) -> Vec<(usize, InputSource)> {
    let fit_scaler = |index: usize| {
        let parts = training.members.iter().flat_map(|member| {
            let length = member.values.len().saturating_sub(training.validation.unwrap_or(0));
            &member.predictors[index].values[..length]
        });
        let values = parts.copied().filter(|value| !value.is_nan()).collect_vec();
        // No effect can be learned from a constant, so its later values must not reach the network.
        match values.iter().all_equal() {
            true => Scaler { mean: 0.0, deviation: 0.0 },
            false => Scaler::fit(&values),
        }
    };
    let predictors = training.history().predictors.iter().enumerate();
    let known = predictors.filter(|(_, predictor)| predictor.known_values.is_some());
    known
        .map(|(index, predictor)| {
            let scaler = if shape.has_mask { UNIT_SCALER } else { fit_scaler(index) };
            (index, InputSource { name: predictor.name.into(), lags: 0, scaler })
        })
        .collect()
}
