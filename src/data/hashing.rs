//! The hash primitives of checkpoint keys and seeds. Their byte encoding is frozen: a change
//! orphans every stored fit.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

/// The number of values in each link of a [`HashChain`].
const CHUNK_LENGTH: usize = 28;

/// Hashes a sequence of fields. `finish` resets it and keeps the buffer's allocation.
#[derive(Default)]
pub(crate) struct KeyHasher(Vec<u8>);

impl KeyHasher {
    pub(crate) fn write_hash(&mut self, hash: u128) -> &mut Self {
        self.0.extend_from_slice(&hash.to_le_bytes());
        self
    }

    pub(crate) fn write_integer(&mut self, integer: i64) -> &mut Self {
        self.0.extend_from_slice(&integer.to_le_bytes());
        self
    }

    pub(crate) fn write_text(&mut self, text: &str) -> &mut Self {
        self.write_integer(text.len() as i64).0.extend_from_slice(text.as_bytes());
        self
    }

    pub(crate) fn finish(&mut self) -> u128 {
        let hash = xxh3_128(&self.0);
        self.0.clear();
        hash
    }
}

/// The hashes of the first 0, `CHUNK_LENGTH`, 2·`CHUNK_LENGTH`, … values of a slice, from which any
/// prefix is hashed in constant time. Rehashing each origin's history would cost more than fitting
/// a naive model.
#[derive(Clone, Debug)]
pub(super) struct HashChain(Vec<u128>);

impl HashChain {
    /// `label` is hashed before the values.
    pub(super) fn new(label: u128, values: &[f64]) -> Self {
        let mut hashes = vec![label];
        for chunk in values.as_chunks::<CHUNK_LENGTH>().0 {
            hashes.push(extend_hash(hashes[hashes.len() - 1], chunk));
        }
        Self(hashes)
    }

    /// Hashes the label and `values[range]`, independently of the range's offset. `values` must be
    /// the slice that was passed to [`new`](Self::new).
    pub(super) fn hash_range(&self, values: &[f64], range: Range<usize>) -> u128 {
        let (chunks, remainder) = values[range.clone()].as_chunks::<CHUNK_LENGTH>();
        let chunks_hash = match range.start {
            0 => self.0[chunks.len()],
            _ => chunks.iter().fold(self.0[0], |hash, chunk| extend_hash(hash, chunk)),
        };
        extend_hash(chunks_hash, remainder)
    }
}

fn extend_hash(hash: u128, values: &[f64]) -> u128 {
    let mut bytes = [0; 16 + 8 * CHUNK_LENGTH];
    let end = 16 + size_of_val(values);
    bytes[..16].copy_from_slice(&hash.to_le_bytes());
    bytes[16..end].copy_from_slice(bytemuck::cast_slice(values));
    xxh3_128(&bytes[..end])
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn hash_range(values: &[f64], range: Range<usize>) -> u128 {
        HashChain::new(7, values).hash_range(values, range)
    }

    #[test]
    fn range_hash_is_independent_of_offset() {
        let values = (0..100).map(f64::from).collect_vec();
        for (start, end) in [(0, 0), (0, CHUNK_LENGTH), (0, 70), (5, 5 + CHUNK_LENGTH), (33, 100)] {
            let expected = hash_range(&values[start..end], 0..end - start);
            assert_eq!(hash_range(&values, start..end), expected);
        }
    }

    #[test]
    fn changed_value_changes_only_hashes_of_ranges_that_contain_it() {
        let values = (0..100).map(f64::from).collect_vec();
        for index in 0..100 {
            let mut revised = values.clone();
            revised[index] += 0.5;
            assert_eq!(hash_range(&revised, 0..index), hash_range(&values, 0..index));
            assert_ne!(hash_range(&revised, 0..index + 1), hash_range(&values, 0..index + 1));
            assert_ne!(hash_range(&revised, 0..100), hash_range(&values, 0..100));
        }
    }
}
