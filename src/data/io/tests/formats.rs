use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, Date32Array, DictionaryArray, Float32Array, Float64Array, Int16Array, Int64Array,
    LargeStringArray, RecordBatch, StringArray, TimestampMillisecondArray,
    TimestampNanosecondArray,
};
use arrow_schema::{DataType, Field, Schema};

use super::*;

fn read_fixture(name: &str, options: &str) -> Result<Dataset> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
    read_dataset(&path, &toml::from_str(options).unwrap())
}

fn read_columns_as_parquet(columns: &[(&str, ArrayRef)]) -> Result<Dataset> {
    read_batch_as_parquet(&RecordBatch::try_from_iter(columns.iter().cloned()).unwrap())
}

fn read_batch_as_parquet(batch: &RecordBatch) -> Result<Dataset> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    read_dataset_from_bytes("f.parquet", &writer.into_inner().unwrap(), &ReadOptions::default())
}

fn read_files_as_directory(files: &[(&str, &str)]) -> Result<Dataset> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    read_dataset(directory.path(), &ReadOptions::default())
}

#[test]
fn a_workbook_is_read_from_its_only_sheet_with_series() {
    assert_eq!(summarise_dataset(read_fixture("prices.xlsx", "")), summarise_csv(PRICES));
    assert_eq!(
        summarise_dataset(read_fixture("two-sheets.xlsx", "sheet = 'Prices'")),
        summarise_csv(PRICES)
    );
    assert!(
        get_error_message(read_fixture("two-sheets.xlsx", ""))
            .contains("`Prices`, `Faulty` all contain series")
    );
    let message = get_error_message(read_fixture("two-sheets.xlsx", "sheet = 'Faulty'"));
    assert!(message.ends_with("sheet `Faulty`, cell B3: `#DIV/0!` is not a number"), "{message}");
}

#[test]
fn older_and_open_workbook_formats_give_the_same_series() {
    for name in ["prices.xls", "prices.ods"] {
        assert_eq!(summarise_dataset(read_fixture(name, "")), summarise_csv(PRICES), "{name}");
    }
    let text = PRICES.replace(',', "\t");
    let misnamed = read_dataset_from_bytes("f.xls", text.as_bytes(), &ReadOptions::default());
    assert_eq!(summarise_dataset(misnamed), summarise_csv(PRICES));
}

#[test]
fn an_uncalculated_formula_is_an_error_unless_its_column_is_left_out() {
    let name = "layouts/uncalculated-formulas.xlsx";
    assert!(get_error_message(read_fixture(name, "")).ends_with("has no calculated result"));
    assert_eq!(read_fixture(name, "value = ['a']").unwrap().columns.len(), 1);
}

#[test]
fn text_is_utf_8_unless_a_byte_order_mark_or_setting_overrides_it() {
    let read_contents = |bytes: &[u8], options| {
        read_dataset_from_bytes("f.csv", bytes, &toml::from_str(options).unwrap())
    };
    let utf_16 =
        format!("\u{feff}{PRICES}").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();
    assert_eq!(summarise_dataset(read_contents(&utf_16, "")), summarise_csv(PRICES));
    let unmarked = read_contents(&utf_16[2..], "encoding = 'utf-16le'");
    assert_eq!(summarise_dataset(unmarked), summarise_csv(PRICES));
    let latin = b"year,caf\xe9\n2020,1\n";
    assert_eq!(
        get_error_message(read_contents(latin, "")),
        "f.csv, line 1, column 2: the text is not UTF-8"
    );
    assert_eq!(
        summarise_dataset(read_contents(latin, "encoding = 'windows-1252'")),
        "annual: café 2020 [1.0]"
    );
}

/// 1969-12-01, 1970-01-01 and 1970-02-01 for the first series, and one of them for the second.
const EPOCH_DAYS: [i32; 4] = [-31, 0, 31, 0];

#[test]
fn long_parquet_gives_the_same_series_for_all_column_types() {
    let names = ["7", "7", "7", "8"];
    let get_ticks = |per_day: i64| EPOCH_DAYS.map(|day| i64::from(day) * per_day + 1).to_vec();
    let ids: [ArrayRef; 4] = [
        Arc::new(StringArray::from(names.to_vec())),
        Arc::new(LargeStringArray::from(names.to_vec())),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(names)),
        Arc::new(Int64Array::from(vec![7, 7, 7, 8])),
    ];
    let dates: [ArrayRef; 4] = [
        Arc::new(Date32Array::from(EPOCH_DAYS.to_vec())),
        Arc::new(TimestampMillisecondArray::from(get_ticks(86_400_000)).with_timezone("UTC")),
        Arc::new(TimestampNanosecondArray::from(get_ticks(86_400_000_000_000))),
        Arc::new(StringArray::from(vec!["1969-12", "1970-01", "1970-02", "1970-01"])),
    ];
    let values: [ArrayRef; 4] = [
        Arc::new(Float64Array::from(vec![1.0, f64::NAN, 3.0, 4.0])),
        Arc::new(Float32Array::from(vec![Some(1.0), None, Some(3.0), Some(4.0)])),
        Arc::new(Int16Array::from(vec![Some(1), None, Some(3), Some(4)])),
        Arc::new(StringArray::from(vec![Some("1"), None, Some("3"), Some("4")])),
    ];
    for (id, ds, y) in itertools::iproduct!(ids, dates, values) {
        let batch = RecordBatch::try_from_iter([("unique_id", id), ("ds", ds), ("y", y)]).unwrap();
        let expected = "monthly: 7 1969-12 [1.0, NaN, 3.0]; 8 1970-01 [4.0]";
        assert_eq!(summarise_dataset(read_batch_as_parquet(&batch)), expected);
        let in_memory = read_record_batches("frame", &[batch], &ReadOptions::default());
        assert_eq!(summarise_dataset(in_memory), expected);
    }
}

#[test]
fn an_error_in_parquet_names_its_row() {
    let y: ArrayRef = Arc::new(Float64Array::from(vec![1.0; 4]));
    let duplicated = read_columns_as_parquet(&[
        ("ds", Arc::new(Date32Array::from(EPOCH_DAYS.to_vec()))),
        ("y", y),
    ]);
    assert!(
        get_error_message(duplicated)
            .starts_with("f.parquet, row 4, column 2: `y` has a second value")
    );
}

#[test]
fn zoned_timestamps_have_the_dates_of_their_zone() {
    let ticks = EPOCH_DAYS[..3].iter().map(|&day| i64::from(day) * 86_400_000 - 3_600_000);
    let ds = TimestampMillisecondArray::from_iter_values(ticks).with_timezone("+01:00");
    let y = Float64Array::from(vec![1.0, 2.0, 3.0]);
    assert_eq!(
        summarise_dataset(read_columns_as_parquet(&[("ds", Arc::new(ds)), ("y", Arc::new(y))])),
        "monthly: y 1969-12 [1.0, 2.0, 3.0]"
    );
}

#[test]
fn every_arrow_number_type_can_be_a_value_or_an_id() {
    use DataType::*;
    let dictionary = Dictionary(Int8.into(), Float64.into());
    let decimals = [Decimal32(5, 0), Decimal64(12, 0), Decimal128(20, 0), Decimal256(40, 0)];
    for data_type in [UInt8, UInt64, Int8, Float16, dictionary].into_iter().chain(decimals) {
        let cast_numbers = |numbers: [i64; 4]| {
            arrow_cast::cast(&Int64Array::from(numbers.to_vec()), &data_type).unwrap()
        };
        let ds = Arc::new(Date32Array::from(EPOCH_DAYS.to_vec()));
        let columns = [
            ("unique_id", cast_numbers([7, 7, 7, 8])),
            ("ds", ds),
            ("y", cast_numbers([5, 2, 3, 4])),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        assert_eq!(
            summarise_dataset(read_record_batches("frame", &[batch], &ReadOptions::default())),
            "monthly: 7 1969-12 [5.0, 2.0, 3.0]; 8 1970-01 [4.0]",
            "{data_type}"
        );
    }
}

/// The ordinals and first days are those of `pandas.Period`.
#[test]
fn pandas_periods_start_on_their_first_day() {
    for (frequency, ordinal, expected) in [
        ("Y-DEC", 50, "annual: y 2020"),
        ("Q-DEC", 200, "quarterly: y 2020Q1"),
        ("Q-MAR", 200, "quarterly: y 2019Q2"),
        ("M", -1, "monthly: y 1969-12"),
        ("W-SUN", 2610, "weekly: y 2019-12-30"),
        ("B", 13_044, "business-daily: y 2020-01-01"),
    ] {
        let mut ds = Field::new("ds", DataType::Int64, false);
        ds.metadata_mut().insert("ARROW:extension:name".to_owned(), "pandas.period".to_owned());
        let metadata = format!(r#"{{"freq": "{frequency}"}}"#);
        ds.metadata_mut().insert("ARROW:extension:metadata".to_owned(), metadata);
        let schema = Schema::new(vec![ds, Field::new("y", DataType::Int64, false)]);
        let ordinals: ArrayRef = Arc::new(Int64Array::from_iter_values(ordinal..ordinal + 10));
        let batch = RecordBatch::try_new(schema.into(), vec![ordinals.clone(), ordinals]).unwrap();
        let summary = summarise_dataset(read_batch_as_parquet(&batch));
        assert!(summary.starts_with(&format!("{expected} [")), "{frequency}: {summary}");
    }
}

#[test]
fn monash_series_start_at_their_date_or_in_1900() {
    let read_contents =
        |text: &str| read_dataset_from_bytes("f.tsf", text.as_bytes(), &ReadOptions::default());
    let undated =
        "# A note\n@attribute series_name string\n@frequency quarterly\n@data\nT1:1,?,3\n";
    assert_eq!(summarise_dataset(read_contents(undated)), "quarterly: T1 1900Q1 [1.0, NaN, 3.0]");
    let dated = undated.replace("@frequency quarterly", "@attribute start date\n@frequency weekly");
    let dated = dated.replace("T1:", "T1:2010-07-01 00-30-00:");
    assert_eq!(summarise_dataset(read_contents(&dated)), "weekly: T1 2010-07-01 [1.0, NaN, 3.0]");
    assert_eq!(
        get_error_message(read_contents(&undated.replace('?', "abc"))),
        "f.tsf, line 5, column 3: `abc` is not a number"
    );
}

#[test]
fn a_directory_joins_its_files_unless_frequencies_or_names_conflict() {
    let files = [("b.csv", "date,value\n2024-03-02,1\n2024-03-09,2"), ("notes.txt", "Hello")];
    let joined = read_files_as_directory(&[
        files[0],
        files[1],
        ("a.CSV", "date,x\n2024-03-01,3\n2024-03-08,4"),
    ]);
    assert_eq!(
        summarise_dataset(joined),
        "weekly: x 2024-03-01 [3.0, 4.0]; b 2024-03-01 [1.0, 2.0]"
    );
    assert!(
        get_error_message(read_files_as_directory(&[files[0], ("c.csv", PRICES)]))
            .ends_with("c.csv is monthly")
    );
    let vintages = read_files_as_directory(&[("old.csv", PRICES), ("new.csv", PRICES)]);
    assert!(get_error_message(vintages).starts_with("`a` is in both"));
}
