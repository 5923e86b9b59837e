//! Selects whether a read stores the value or the position of each cell.

use crate::data::io::source::CellPosition;

/// Enough for the cells of a row. The line takes up to 40 further bits, so the bits of a position
/// are always those of a finite `f64`.
const COLUMN_BITS: u32 = 22;

/// The contents of the series that a read returns. Storing both would double the memory, so an
/// error that needs a position reads the input again with `Positions`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CellPayload {
    Values,
    Positions,
}

impl CellPayload {
    /// Returns the number to store for a cell. A missing value is NaN for either payload.
    #[inline]
    pub(crate) fn encode_cell(
        self,
        value: f64,
        CellPosition { line, column }: CellPosition,
    ) -> f64 {
        match self {
            Self::Positions if !value.is_nan() => {
                f64::from_bits(line << COLUMN_BITS | column as u64)
            }
            _ => value,
        }
    }

    /// Inverts [`Self::encode_cell`] for `Positions`.
    pub(crate) fn decode_position(encoded: f64) -> CellPosition {
        let bits = encoded.to_bits();
        CellPosition { line: bits >> COLUMN_BITS, column: (bits % (1 << COLUMN_BITS)) as usize }
    }
}
