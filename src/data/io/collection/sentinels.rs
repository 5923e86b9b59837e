//! Recognises numbers such as −999 that stand for a missing value.

use itertools::Itertools;

/// The numbers that climate and finance archives write for a missing value.
const SENTINELS: [f64; 15] = [
    -9.99, -99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -999.999, -9999.0, -9999.9, -9999.99,
    -99999.0, -999999.0, 999.9, 9999.9,
];

/// Returns the conventional sentinel that is an extreme of `values` and lies apart from the rest.
pub(super) fn find_sentinel(values: &[f64]) -> Option<f64> {
    let get_extremes = |(low, high): (f64, f64), &value: &f64| (low.min(value), high.max(value));
    let no_extremes = (f64::INFINITY, f64::NEG_INFINITY);
    let (low, high) = values.iter().fold(no_extremes, get_extremes);
    let is_apart = |&sentinel: &f64| {
        let others = values.iter().filter(|&&value| value != sentinel).collect_vec();
        let sentinel_count = values.len() - others.len();
        let (low, high) = others.into_iter().fold(no_extremes, get_extremes);
        match sentinel {
            0.0.. => high.is_finite() && high < sentinel / 4.0,
            // A return or a temperature can be −9.99, but not three times in a positive series.
            -9.99 => low >= 0.0 && sentinel_count >= 3,
            _ => low > sentinel * if sentinel_count >= 3 { 0.9 } else { 0.5 },
        }
    };
    let extremes = [low.min(0.0), high.max(0.0)].into_iter();
    extremes.filter(|extreme| SENTINELS.contains(extreme)).find(is_apart)
}
