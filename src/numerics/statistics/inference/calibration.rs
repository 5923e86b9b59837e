//! Seeded simulations of the size, coverage and power of the calibrated methods.
//!
//! `cargo test --release --lib calibration -- --nocapture` prints the measured rates.

use itertools::{Itertools, iproduct, izip};
use rand::RngExt;
use rand_distr::{StandardNormal, StudentT};
use rayon::prelude::*;

use super::*;
use crate::numerics::random::{Rng, create_rng};

/// The origin count, the horizon and the step between origins.
const LAYOUTS: [(usize, usize, usize); 12] = [
    (12, 1, 1),
    (12, 3, 1),
    (12, 12, 1),
    (12, 12, 12),
    (24, 1, 1),
    (24, 3, 1),
    (24, 6, 1),
    (24, 12, 1),
    (24, 12, 5),
    (120, 12, 1),
    (2000, 1, 1),
    (2000, 28, 1),
];

/// The process that generates the errors of equally accurate forecasters.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ErrorProcess {
    Normal,
    /// Shocks from Student's t with 4 degrees of freedom.
    HeavyTails,
    /// Five series that share half of each forecaster's error variance.
    CorrelatedPanel,
    /// The forecasters share an error, and each adds a small bias that lasts the whole sample.
    SharedError,
}

const PROCESSES: [ErrorProcess; 4] = [
    ErrorProcess::Normal,
    ErrorProcess::HeavyTails,
    ErrorProcess::CorrelatedPanel,
    ErrorProcess::SharedError,
];

struct CalibrationExperiment {
    process: ErrorProcess,
    origin_count: usize,
    simulator: ErrorSimulator,
    basis: CosineBasis,
}

fn draw_normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

fn draw_student_t4(rng: &mut Rng) -> f64 {
    rng.sample(StudentT::new(4.0).unwrap())
}

impl CalibrationExperiment {
    fn new(process: ErrorProcess, (origin_count, horizon, step): (usize, usize, usize)) -> Self {
        let origins = (0..origin_count).map(|index| (index * step) as i32).collect_vec();
        let series_count = if process == ErrorProcess::CorrelatedPanel { 5.0 } else { 1.0 };
        let cell_counts = vec![series_count; origin_count];
        let basis =
            CosineBasis::for_origins(&origins, &cell_counts, horizon, series_count).unwrap();
        Self { process, origin_count, simulator: ErrorSimulator::new(&origins, horizon), basis }
    }

    /// The errors of `model_count` forecasters, by forecaster, series and origin.
    fn draw_errors(&self, model_count: usize, rng: &mut Rng) -> Vec<Vec<Vec<f64>>> {
        let simulator = &self.simulator;
        let shared =
            (self.process == ErrorProcess::SharedError).then(|| simulator.draw_errors(rng));
        let draw_model = |_| match self.process {
            ErrorProcess::Normal => vec![simulator.draw_errors(rng)],
            ErrorProcess::HeavyTails => vec![simulator.sum_shocks(|| draw_student_t4(rng))],
            ErrorProcess::CorrelatedPanel => {
                let common = simulator.draw_errors(rng);
                let draw_series =
                    |_| izip!(&common, simulator.draw_errors(rng)).map(|(a, b)| a + b).collect();
                (0..5).map(draw_series).collect()
            }
            ErrorProcess::SharedError => {
                let bias = if rng.random() { 0.2 } else { -0.2 };
                let errors = izip!(shared.iter().flatten(), simulator.draw_errors(rng));
                vec![errors.map(|(shared, own)| shared + bias + 0.02 * own).collect()]
            }
        };
        (0..model_count).map(draw_model).collect()
    }

    /// Projects `compute_value(series, origin)`, summed over the series.
    fn project_values(
        &self,
        series_count: usize,
        compute_value: impl Fn(usize, usize) -> f64,
    ) -> Projection {
        let sum_series =
            |origin| (0..series_count).map(|series| compute_value(series, origin)).sum();
        self.basis.project((0..self.origin_count).map(sum_series))
    }

    fn project_losses(&self, errors: &[Vec<f64>], scale: f64, power: i32) -> Projection {
        self.project_values(errors.len(), |series, origin| {
            (scale * errors[series][origin]).abs().powi(power)
        })
    }

    /// Returns the mean of each rate that `run_trial` returns, over `short_trial_count` trials, or
    /// a quarter of them with over 120 origins.
    fn measure_rates<const N: usize>(
        &self,
        short_trial_count: usize,
        run_trial: impl Fn(&mut Rng) -> [f64; N] + Sync,
    ) -> [f64; N] {
        let trial_count = short_trial_count / if self.origin_count > 120 { 4 } else { 1 };
        let trials = (0..trial_count).into_par_iter();
        let results: Vec<_> =
            trials.map(|trial| run_trial(&mut create_rng(1, trial as u64))).collect();
        std::array::from_fn(|i| {
            results.iter().map(|values| values[i]).sum::<f64>() / trial_count as f64
        })
    }
}

/// Runs `measure_experiment` for every process and layout, prints its rates, and checks them with `is_valid`.
fn check_all<const N: usize>(
    title: &str,
    measure_experiment: impl Fn(&CalibrationExperiment) -> [f64; N],
    is_valid: impl Fn([f64; N]) -> bool,
) {
    let mut failures = Vec::new();
    for (process, layout) in iproduct!(PROCESSES, LAYOUTS) {
        let rates = measure_experiment(&CalibrationExperiment::new(process, layout));
        let line = format!("{title} {process:?} {layout:?}: {rates:.4?}");
        println!("{line}");
        failures.extend((!is_valid(rates)).then_some(line));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

fn count_rejection(outcome: TestOutcome, alpha: f64) -> f64 {
    f64::from(outcome.p_value().is_some_and(|p_value| p_value <= alpha))
}

fn count_coverage([low, high]: Interval, true_value: f64) -> f64 {
    f64::from(low <= true_value && true_value <= high)
}

#[test]
fn diebold_mariano_keeps_its_size_under_both_losses() {
    let measure_experiment = |experiment: &CalibrationExperiment| {
        experiment.measure_rates(40_000, |rng| {
            let errors = experiment.draw_errors(2, rng);
            let [absolute, squared] = [1, 2].map(|power| {
                let [own, baseline] =
                    [0, 1].map(|m| experiment.project_losses(&errors[m], 1.0, power));
                let outcome = LossComparison { own: &own, baseline: &baseline }.test();
                [0.05, 0.001].map(|alpha| count_rejection(outcome, alpha))
            });
            [absolute[0], squared[0], absolute[1], squared[1]]
        })
    };
    check_all("size", measure_experiment, |[a, b, c, d]| a.max(b) <= 0.07 && c.max(d) <= 0.002);
}

#[test]
fn the_ratio_interval_covers_and_agrees_with_the_test() {
    let measure_experiment = |experiment: &CalibrationExperiment| {
        experiment.measure_rates(6_000, |rng| {
            let errors = experiment.draw_errors(2, rng);
            [(1.0, 1), (0.5, 1), (1.0, 2), (0.5, 2), (2.0, 2)].map(|(scale, power)| {
                let own = experiment.project_losses(&errors[0], scale, power);
                let baseline = experiment.project_losses(&errors[1], 1.0, power);
                let comparison = LossComparison { own: &own, baseline: &baseline };
                let interval = comparison.estimate_ratio_interval(0.05);
                let rejection = count_rejection(comparison.test(), 0.05);
                assert!(interval[0].is_nan() || count_coverage(interval, 1.0) == 1.0 - rejection);
                count_coverage(interval, scale.powi(power))
            })
        })
    };
    check_all("ratio coverage", measure_experiment, |rates| rates.iter().all(|&rate| rate >= 0.92));
}

#[test]
fn the_intervals_of_the_mean_loss_and_the_win_rate_cover() {
    let measure_experiment = |experiment: &CalibrationExperiment| {
        let compute_mean_losses = |errors: &[Vec<f64>]| {
            let cell_count = (errors.len() * experiment.origin_count) as f64;
            (cell_count, [1, 2].map(|power| experiment.project_losses(errors, 1.0, power)))
        };
        let true_means = experiment.measure_rates(10_000, |rng| {
            let (cell_count, losses) = compute_mean_losses(&experiment.draw_errors(1, rng)[0]);
            losses.map(|losses| losses.total / cell_count)
        });
        experiment.measure_rates(6_000, |rng| {
            let errors = experiment.draw_errors(2, rng);
            let (cell_count, losses) = compute_mean_losses(&errors[0]);
            let [absolute, squared] = [0, 1].map(|i| {
                count_coverage(
                    estimate_mean_loss_interval(&losses[i], cell_count, 0.05),
                    true_means[i],
                )
            });
            let wins = experiment.project_values(errors[0].len(), |series, origin| {
                f64::from(errors[0][series][origin].abs() < errors[1][series][origin].abs())
            });
            [
                absolute,
                squared,
                count_coverage(estimate_share_interval(&wins, cell_count, 0.05), 0.5),
            ]
        })
    };
    check_all("score coverage", measure_experiment, |rates| rates.iter().all(|&rate| rate >= 0.92));
}

#[test]
fn the_confidence_set_keeps_equally_good_models_and_none_is_said_to_beat_the_benchmark() {
    let measure_experiment = |experiment: &CalibrationExperiment| {
        experiment.measure_rates(3_000, |rng| {
            let errors = experiment.draw_errors(12, rng);
            let losses =
                errors.iter().map(|values| experiment.project_losses(values, 1.0, 1)).collect_vec();
            let p_values = compute_set_p_values(&losses, 0, |_, p_value| 11.0 * p_value);
            let kept_count = p_values.iter().filter(|&&p_value| p_value > 0.1).count();
            [kept_count as f64 / 12.0, f64::from(kept_count == 12), f64::from(p_values[0] <= 0.1)]
        })
    };
    let is_valid = |[one, all, beaten]: [f64; 3]| one.min(all) >= 0.88 && beaten <= 0.05;
    check_all("confidence set", measure_experiment, is_valid);
}

#[test]
fn clark_west_keeps_its_size_for_a_drift_that_is_estimated_on_a_random_walk() {
    for (draw_shock, (origin_count, horizon, step)) in
        iproduct!([draw_normal, draw_student_t4], LAYOUTS)
    {
        let experiment =
            CalibrationExperiment::new(ErrorProcess::Normal, (origin_count, horizon, step));
        let rates = experiment.measure_rates(6_000, |rng| {
            let mut levels = vec![0.0];
            for index in 0..100 + origin_count * step + horizon {
                levels.push(levels[index] + draw_shock(rng));
            }
            // A drift from the whole history is persistent; one from the last change is not.
            let estimates: [&dyn Fn(usize) -> f64; 2] =
                [&|t| levels[t] / t as f64, &|t| 0.1 * (levels[t] - levels[t - 1])];
            estimates.map(|estimate_drift| {
                let gains = experiment.project_values(1, |_, index| {
                    let origin = 100 + index * step;
                    let error = levels[origin + horizon] - levels[origin];
                    compute_adjusted_gain(error, error - horizon as f64 * estimate_drift(origin))
                });
                count_rejection(test_adjusted_gain(&gains), 0.05)
            })
        });
        println!("Clark-West {:?}: {rates:.4?}", (origin_count, horizon, step));
        assert!(rates.iter().all(|&rate| rate <= 0.07), "{origin_count} {horizon}: {rates:?}");
    }
}

#[test]
fn halved_errors_are_detected_and_excluded_from_the_confidence_set() {
    let measure_power = |layout| {
        let experiment = CalibrationExperiment::new(ErrorProcess::Normal, layout);
        let rates = experiment.measure_rates(10_000, |rng| {
            let errors = experiment.draw_errors(2, rng);
            let losses =
                [(0, 1.0), (1, 0.5)].map(|(m, k)| experiment.project_losses(&errors[m], k, 1));
            let outcome = LossComparison { own: &losses[1], baseline: &losses[0] }.test();
            let p_values = compute_set_p_values(&losses, 0, |_, p_value| p_value);
            [count_rejection(outcome, 0.05), f64::from(p_values[0] <= 0.1)]
        });
        println!("power {layout:?}: {rates:.4?}");
        rates[0].min(rates[1])
    };
    for (layout, power) in LAYOUTS.map(|layout| (layout, measure_power(layout))) {
        assert!(power >= 0.7 || !matches!(layout, (24, 1, _) | (2000, ..)), "{layout:?}: {power}");
    }
}
