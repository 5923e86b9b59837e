//! One-sided seasonal adjustment.

/// The longest window, in cycles, that is summed directly. Longer ones use running totals, which
/// avoid quadratic time.
const MAX_DIRECT_CYCLES: usize = 5;

/// Computes each period's mean deviation over up to `max_cycles` whole seasonal cycles before it,
/// skipping their gaps.
#[derive(Clone, Debug)]
pub(super) struct SeasonalFilter {
    season: usize,
    max_cycles: usize,
    values: Vec<f64>,
    /// For the strides `season` and 1, and each index t up to `values.len()`: the sum and count of
    /// the observed values at t − stride, t − 2·stride, ….
    totals: [Vec<(f64, usize)>; 2],
}

impl SeasonalFilter {
    pub(super) fn new(season: usize, max_cycles: usize) -> Self {
        Self { season, max_cycles, values: Vec::new(), totals: [vec![(0.0, 0)], vec![(0.0, 0)]] }
    }

    /// Returns the seasonal deviation of the next period; NaN if its phase has no observation.
    pub(super) fn compute_deviation(&self) -> f64 {
        let (t, season) = (self.values.len(), self.season);
        let start = t - season * (t / season).min(self.max_cycles);
        let [phase_mean, overall_mean] = match self.max_cycles > MAX_DIRECT_CYCLES {
            true => (self.totals.each_ref())
                .map(|it| (it[t].0 - it[start].0) / (it[t].1 - it[start].1) as f64),
            false => [season, 1].map(|stride| {
                let observed = self.values[start..].iter().step_by(stride);
                let observed = observed.filter(|value| !value.is_nan());
                observed.clone().sum::<f64>() / observed.count() as f64
            }),
        };
        phase_mean - overall_mean
    }

    /// Appends the unadjusted value of the next period.
    pub(super) fn push(&mut self, value: f64) {
        self.values.push(value);
        if self.max_cycles <= MAX_DIRECT_CYCLES {
            return;
        }
        for (totals, stride) in self.totals.iter_mut().zip([self.season, 1]) {
            let total = self.values.len().checked_sub(stride).map_or((0.0, 0), |index| {
                let ((sum, count), value) = (totals[index], self.values[index]);
                if value.is_nan() { (sum, count) } else { (sum + value, count + 1) }
            });
            totals.push(total);
        }
    }
}
