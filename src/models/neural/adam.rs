//! Adam (Kingma and Ba, 2015) with gradient clipping and weight decay, as PyTorch applies them.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use itertools::izip;

use super::lanes::{as_lanes, flush_to_zero, load_lanes};

const FIRST_DECAY: f64 = 0.9;
const SECOND_DECAY: f64 = 0.999;
const EPSILON: f64 = 1e-8;
/// First moments below this, and second moments below its square, do not affect any weight.
const NEGLIGIBLE: f32 = 1e-15;

/// The optimiser of one network. Its moments are stored in the network.
pub(super) struct Adam {
    pub(super) rate: f64,
    pub(super) weight_decay: f64,
    pub(super) clip: f64,
    pub(super) step_count: i32,
}

impl Adam {
    /// Clips the gradients and updates the weights in a network's
    /// [state](super::network::Network::get_state).
    pub(super) fn step(&mut self, state: [&mut [f32]; 4]) {
        let [weights, gradients, first_moments, second_moments] = state;
        self.step_count = self.step_count.saturating_add(1);
        let clip_factor = (self.clip / (f64::from(compute_norm(gradients)) + 1e-6)).min(1.0) as f32;
        let correction = (1.0 - SECOND_DECAY.powi(self.step_count)).sqrt();
        let rate = (self.rate * correction / (1.0 - FIRST_DECAY.powi(self.step_count))) as f32;
        let (epsilon, decay) = ((EPSILON * correction) as f32, self.weight_decay as f32);
        let lanes = izip!(
            as_lanes(weights),
            as_lanes(gradients),
            as_lanes(first_moments),
            as_lanes(second_moments)
        );
        dispatch!(Level::new(), simd => {
            for (weight, gradient, first, second) in lanes {
                let (w, m, v) = (load_lanes(simd, weight), load_lanes(simd, first), load_lanes(simd, second));
                let g = load_lanes(simd, gradient).mul_add(clip_factor, w * decay);
                let m = flush_to_zero((g - m).mul_add((1.0 - FIRST_DECAY) as f32, m), NEGLIGIBLE);
                let v = g.mul_sub(g, v).mul_add((1.0 - SECOND_DECAY) as f32, v);
                let v = v.max(NEGLIGIBLE * NEGLIGIBLE);
                (m / (v.sqrt() + epsilon)).mul_add(-rate, w).store_array(weight);
                m.store_array(first);
                v.store_array(second);
            }
        });
    }
}

fn compute_norm(values: &mut [f32]) -> f32 {
    dispatch!(Level::new(), simd => {
        // Rotates four accumulators, so that consecutive additions are independent.
        let mut sums = [f32x16::splat(simd, 0.0); 4];
        for x in as_lanes(values) {
            let x = load_lanes(simd, x);
            sums = [sums[1], sums[2], sums[3], x.mul_add(x, sums[0])];
        }
        (sums[0] + sums[1] + sums[2] + sums[3]).reduce_sum().sqrt()
    })
}
