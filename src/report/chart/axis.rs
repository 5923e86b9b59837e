//! Axes: round ticks that cover the values, and the position of a value.

use itertools::Itertools;

use super::canvas::{
    Canvas, GRID_COLOUR, LINE_HEIGHT, Stroke, TextAnchor, TextStyle, estimate_max_width,
    estimate_text_width,
};
use super::time_ticks::list_time_ticks;
use crate::data::{Frequency, Period};
use crate::report::format::{format_brief, format_fixed, format_seconds};

/// The height of a horizontal axis' labels and title.
pub(super) const FOOTER_HEIGHT: f64 = 2.0 * LINE_HEIGHT + 8.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AxisScale {
    Linear,
    /// Linear, with shares labelled as percentages.
    Percent,
    Log,
    /// Logarithmic, labelled in units of time.
    Seconds,
    /// The periods of a calendar.
    Time(Frequency),
}

#[derive(Debug)]
pub(super) struct Axis {
    scale: AxisScale,
    /// The ends, as logs on a log scale.
    low: f64,
    high: f64,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis over `values` with at most about `tick_count` ticks, and a margin of `padding` times
    /// its length at each end.
    pub(super) fn new(scale: AxisScale, values: &[f64], padding: f64, tick_count: f64) -> Self {
        let positions =
            values.iter().map(|&value| scale.transform_value(value)).filter(|v| v.is_finite());
        let (low, high) = positions.minmax().into_option().unwrap_or((0.0, 1.0));
        let is_constant = high - low <= 1e-9 * high.abs();
        let margin =
            if is_constant { scale.get_constant_margin(high) } else { padding * (high - low) };
        // A log axis spans a power of ten at least, so that it has round ticks.
        let margin = if scale.is_log() { margin.max((1.0 - (high - low)) / 2.0) } else { margin };
        let (low, high) = (low - margin, high + margin);
        let ticks = match scale {
            AxisScale::Time(frequency) => list_period_ticks(frequency, low, high, tick_count),
            _ => scale.list_ticks(low, high, tick_count),
        };
        Self { scale, low, high, ticks }
    }

    /// A horizontal axis, with as many ticks as have room for their labels in `width`.
    pub(super) fn new_horizontal(
        scale: AxisScale,
        values: &[f64],
        padding: f64,
        width: f64,
    ) -> Self {
        let has_room = |axis: &Self| {
            let min_spacing =
                (estimate_max_width(axis.ticks.iter().map(|(_, text)| text)) + 16.0).max(44.0);
            let positions =
                axis.ticks.iter().map(|(value, _)| width * axis.compute_fraction(*value));
            positions.tuple_windows().all(|(left, right)| right - left >= min_spacing)
        };
        let create_axis = |count: u8| Self::new(scale, values, padding, count.into());
        (3..=8).rev().map(create_axis).find(has_room).unwrap_or_else(|| create_axis(2))
    }

    /// Computes the position of `value` along the axis, from 0 to 1.
    pub(super) fn compute_fraction(&self, value: f64) -> f64 {
        ((self.scale.transform_value(value) - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// Draws the axis under an area from `left` to `right` and from the top to `bottom`, with grid
    /// lines. No text passes `limit`.
    pub(super) fn draw_horizontal(
        &self,
        canvas: &mut Canvas,
        [left, right, limit]: [f64; 3],
        bottom: f64,
        title: &str,
    ) {
        let clamp_centre = |x: f64, text: &str| {
            let half = estimate_text_width(text).min(limit) / 2.0;
            x.min(limit - half).max(half)
        };
        for (value, text) in &self.ticks {
            let x = left + self.compute_fraction(*value) * (right - left);
            canvas.draw_line(&[(x, 0.0), (x, bottom)], GRID_COLOUR, Stroke::Hairline);
            canvas.draw_text(
                (clamp_centre(x, text), bottom + 11.0),
                text,
                TextAnchor::Middle,
                TextStyle::Muted,
            );
        }
        let position = (clamp_centre((left + right) / 2.0, title), bottom + 14.0 + LINE_HEIGHT);
        canvas.draw_truncated_text(position, title, limit, TextAnchor::Middle, TextStyle::Muted);
    }
}

fn list_period_ticks(
    frequency: Frequency,
    low: f64,
    high: f64,
    tick_count: f64,
) -> Vec<(f64, String)> {
    let periods = [low.ceil() as Period, high.floor() as Period];
    list_time_ticks(frequency, periods, tick_count).unwrap_or_else(|| {
        let [first, last] = periods.map(|period| frequency.encode_period(period) as f64);
        let ticks = AxisScale::Linear.list_ticks(first, last.max(first + 1.0), tick_count);
        let periods = ticks.into_iter().map(|(time, _)| frequency.decode_period(time as i64));
        periods.dedup().map(|period| (period.into(), frequency.format_period(period))).collect()
    })
}

impl AxisScale {
    /// The margin on each side of an axis whose values all equal `value`.
    fn get_constant_margin(self, value: f64) -> f64 {
        if matches!(self, Self::Time(_)) { 1.0 } else { (0.1 * value.abs()).max(0.1) }
    }

    fn list_ticks(self, low: f64, high: f64, tick_count: f64) -> Vec<(f64, String)> {
        let step = self.choose_step((high - low) / tick_count.max(2.0));
        let multiples = (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
        multiples.take(50).map(|multiple| self.create_tick(multiple as f64 * step, step)).collect()
    }

    fn is_log(self) -> bool {
        matches!(self, Self::Log | Self::Seconds)
    }

    fn transform_value(self, value: f64) -> f64 {
        if self.is_log() { value.log10() } else { value }
    }

    /// Chooses the smallest round step of at least `min_step`.
    fn choose_step(self, min_step: f64) -> f64 {
        let power = 10_f64.powf(min_step.log10().floor());
        let round_step =
            [1.0, 2.0, 5.0].map(|m| m * power).into_iter().find(|&step| step >= min_step);
        match self {
            Self::Log | Self::Seconds if min_step > 0.4 => min_step.ceil(),
            Self::Log | Self::Seconds => 1.0 / 3.0,
            _ => round_step.unwrap_or(10.0 * power),
        }
    }

    /// Creates the value and label of the tick at `position`, which is a logarithm on a log scale.
    fn create_tick(self, position: f64, step: f64) -> (f64, String) {
        let format_tick = |value: f64, step: f64| match (1e-5..1e8).contains(&step) {
            true => format_fixed(value, (-step.log10() - 1e-9).ceil().max(0.0) as usize),
            false => format_brief(value),
        };
        // Thirds of a power of ten are close to 1, 2 and 5.
        let thirds = (3.0 * position).round() as i32;
        let compute_value =
            || [1.0, 2.0, 5.0][thirds.rem_euclid(3) as usize] * 10_f64.powi(thirds.div_euclid(3));
        match self {
            Self::Linear | Self::Time(_) => (position, format_tick(position, step)),
            Self::Percent => (position, format_tick(100.0 * position, 100.0 * step) + "%"),
            Self::Log => (compute_value(), format_brief(compute_value())),
            Self::Seconds => (compute_value(), format_seconds(compute_value())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_labels(scale: AxisScale, values: &[f64]) -> Vec<String> {
        Axis::new(scale, values, 0.0, 5.0).ticks.into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn ticks_are_round_on_every_scale() {
        assert_eq!(
            list_labels(AxisScale::Linear, &[0.0, 2.02]),
            ["0.0", "0.5", "1.0", "1.5", "2.0"]
        );
        assert_eq!(list_labels(AxisScale::Percent, &[-0.1, 0.25]), ["−10%", "0%", "10%", "20%"]);
        assert_eq!(list_labels(AxisScale::Log, &[1.5, 30.0]), ["2", "5", "10", "20"]);
        assert_eq!(list_labels(AxisScale::Log, &[0.5, 0.0, 2e3]), ["1", "10", "100", "1,000"]);
    }

    #[test]
    fn degenerate_values_give_finite_axis_with_two_ticks() {
        for values in [&[][..], &[0.0], &[f64::NAN], &[5e300; 2]] {
            let axis = Axis::new(AxisScale::Linear, values, 0.05, 5.0);
            assert!(axis.ticks.len() >= 2 && axis.compute_fraction(0.0).is_finite(), "{axis:?}");
        }
    }
}
