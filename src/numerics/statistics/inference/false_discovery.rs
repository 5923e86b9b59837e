//! Control of the false discovery rate (Benjamini and Hochberg, 1995).

/// For each p-value, the lowest false discovery rate at which its test is rejected.
pub(crate) fn compute_q_values(p_values: &[f64]) -> Vec<f64> {
    let mut ranked: Vec<(f64, usize)> = p_values.iter().copied().zip(0..).collect();
    ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut q_values = vec![0.0; p_values.len()];
    let mut lowest = 1.0_f64;
    for (rank, &(p_value, test_index)) in ranked.iter().enumerate().rev() {
        lowest = lowest.min(p_value * p_values.len() as f64 / (rank + 1) as f64);
        q_values[test_index] = lowest;
    }
    q_values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn q_values_agree_with_scipy_on_tied_and_extreme_p_values() {
        let text = include_str!("../../../../tests/fixtures/false_discovery.json");
        let [p_values, expected]: [Vec<f64>; 2] = serde_json::from_str(text).unwrap();
        for (actual, expected) in itertools::zip_eq(compute_q_values(&p_values), expected) {
            assert!((actual - expected).abs() < 1e-14, "{actual} differs from {expected}");
        }
    }
}
