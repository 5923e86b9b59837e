//! The crate's random number generator. Every draw derives from an explicit seed.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A generator whose output is the same on every machine.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// Creates the generator for the independent `stream` of `seed`.
///
/// A separate stream for each tree or horizon makes its draws independent of the others' order.
pub fn create_rng(seed: u64, stream: u64) -> Rng {
    Rng::seed_from_u64(derive_seed(seed, stream))
}

/// Derives a seed for `stream` that is independent of those of other streams.
pub fn derive_seed(seed: u64, stream: u64) -> u64 {
    xxh3_64_with_seed(&stream.to_le_bytes(), seed)
}
