use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, StringArray};

use super::*;

/// A long table of `row_count` daily values, which alternate between two series.
fn make_batch(row_count: i32) -> RecordBatch {
    let ids = StringArray::from_iter_values((0..row_count).map(|row| format!("s{}", row % 2)));
    let dates = Date32Array::from_iter_values((0..row_count).map(|row| row / 2));
    let values = Float64Array::from_iter_values((0..row_count).map(f64::from));
    let columns: [ArrayRef; 3] = [Arc::new(ids), Arc::new(dates), Arc::new(values)];
    RecordBatch::try_from_iter(["unique_id", "ds", "y"].into_iter().zip(columns)).unwrap()
}

fn read_batches(batches: &[RecordBatch]) -> Result<Dataset> {
    read_record_batches("frame.csv", batches, &ReadOptions::default())
}

#[test]
fn a_table_split_into_batches_gives_the_same_series() {
    let batch = make_batch(6);
    let expected = "daily: s0 1970-01-01 [0.0, 2.0, 4.0]; s1 1970-01-01 [1.0, 3.0, 5.0]";
    for length in 0..=6 {
        let batches = [batch.slice(0, length), batch.slice(length, 6 - length)];
        assert_eq!(summarise_dataset(read_batches(&batches)), expected);
    }
}

#[test]
fn a_batch_that_is_read_in_several_slices_keeps_all_values() {
    let data = read_batches(&[make_batch(70_000)]).unwrap();
    assert_eq!(
        data.columns[1].series.values(),
        (1..70_000).step_by(2).map(f64::from).collect_vec()
    );
}

#[test]
fn an_error_in_a_later_batch_counts_the_rows_of_earlier_batches() {
    let batch = make_batch(6);
    let message = get_error_message(read_batches(&[batch.clone(), batch.slice(3, 1)]));
    assert!(
        message.starts_with("frame.csv, row 7, column 3: `s1` has a second value"),
        "{message}"
    );
}

#[test]
fn no_batches_no_rows_and_differing_schemas_are_input_errors() {
    let batch = make_batch(6);
    for (batches, expected) in [
        (vec![], "there are no record batches"),
        (vec![make_batch(0)], "it has no values below its header"),
        (vec![batch.clone(), batch.project(&[0, 1]).unwrap()], "indices 0 and 1 differ"),
        (vec![batch.clone(), batch.project(&[1, 0, 2]).unwrap()], "indices 0 and 1 differ"),
    ] {
        let message = get_error_message(read_batches(&batches));
        assert!(message.contains(expected), "{message}");
    }
}
