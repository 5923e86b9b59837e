//! Shared code of the fuzz targets for data files.

use graveyard::data::{ReadOptions, read_dataset_from_bytes};

/// Parses `bytes` as the file `name`. If that succeeds, asserts that no value is infinite and that
/// each series' first and last periods round-trip through dates.
pub fn check_reader(name: &str, bytes: &[u8]) {
    // Half of the inputs keep their vintages, as for a real-time study.
    let options =
        ReadOptions { keeps_vintages: bytes.len().is_multiple_of(2), ..ReadOptions::default() };
    let Ok(data) = read_dataset_from_bytes(name, bytes, &options) else { return };
    for series in data.columns.iter().map(|column| &column.series).filter(|it| !it.is_empty()) {
        assert!(!series.values().iter().any(|value| value.is_infinite()));
        for period in [series.start(), series.end()] {
            assert_eq!(data.frequency.decode_period(data.frequency.encode_period(period)), period);
        }
    }
}
