use super::*;
use crate::data::ColumnIndex;

#[test]
fn an_invalid_cell_is_reported_with_its_line_and_column() {
    for (text, expected) in [
        (PRICES.replace("2.5", "about 2"), "line 3, column 2: `about 2` is not a number"),
        (PRICES.replace("2.5", "inf"), "line 3, column 2: `inf` is not a number"),
        (PRICES.replace("2.5", "\"2,5\""), "line 3, column 2: `2,5` has a different decimal mark"),
        (PRICES.replace("1.5", "1,5"), "line 2, column 4: `10` is beyond the header"),
        (PRICES.replace("2.5", "\"2.5"), "line 3, column 2: a quote is never closed"),
        (PRICES.replace("2020-01", "2020-13"), "line 2, column 1: `2020-13` is not a date"),
        (PRICES.replace("2020-02", ""), "line 3, column 1: the date is missing"),
        (PRICES.replace(",b", ",a"), "line 1, column 3: duplicate column name `a`"),
        (PRICES.replace(",b", ","), "line 1, column 3: a column of values has no name"),
        (PRICES.replace("date,a,b\n", ""), "line 1, column 1: the data starts with no header"),
        (format!("{PRICES}later,5,5"), "line 5, column 1: `later` is not a date"),
        (format!("{PRICES}2202-04,5,5"), "line 5, column 1: `2202-04` is 2185 months from"),
        (format!("{PRICES}2019,5,5"), "line 5, column 1: `2019` is not a month"),
        (
            format!("{PRICES}\n\n2020-03-31,,5").replace('\n', "\r\n"),
            "line 7, column 3: `b` has a second value for 2020-03; the first is in line 4, column 3",
        ),
        (
            make_csv_with_dates("1/1/2020|2/1/2020|3/1/2020"),
            "line 3, column 1: `2/1/2020` may be 2020-02-01 or",
        ),
        (
            make_csv_with_dates("13/1/2020|1/14/2020"),
            "line 3, column 1: `1/14/2020` has a different order of day and month",
        ),
        (
            make_csv_with_dates("43831|43862"),
            "line 2, column 1: `43831` looks like a spreadsheet's serial",
        ),
        ("date;a\n2020;1.234\n2021;987\n".into(), "line 2, column 2: `1.234` may be 1.234 or 1234"),
        ("id,year,y\nUS,2020,1\nus,2021,2\nUS,2022,3".into(), "line 3, column 3: `us` occurs only"),
        ("id,year,y\nUS,2020,1\n,2021,2\nUS,2022,3".into(), "line 3, column 1: the name of the"),
        ("date,a\ntransform,9\n2020,1\n".into(), "line 2, column 2: `9` is not a transformation"),
        (
            "x,2020-01,2020-13,2020-03\na,1,2,3\n".into(),
            "line 1, column 3: `2020-13` is not a date",
        ),
    ] {
        let message = get_error_message(read_csv(&text, ""));
        assert!(message.starts_with(&format!("f.csv, {expected}")), "{text}\n{message}");
    }
}

#[test]
fn a_setting_resolves_each_ambiguity() {
    let (dates, numbers) =
        (make_csv_with_dates("1/1/2020|2/1/2020"), "date;a\n2020;1.234\n2021;987\n");
    assert_eq!(
        summarise_dataset(read_csv(&dates, "day_first = true")),
        "daily: a 2020-01-01 [1.0, 1.0]"
    );
    assert_eq!(
        summarise_dataset(read_csv(&dates, "day_first = false")),
        "monthly: a 2020-01 [1.0, 1.0]"
    );
    assert_eq!(
        summarise_dataset(read_csv(numbers, "decimal = ','")),
        "annual: a 2020 [1234.0, 987.0]"
    );
    assert_eq!(
        summarise_dataset(read_csv(numbers, "decimal = '.'")),
        "annual: a 2020 [1.234, 987.0]"
    );
    let sparse = read_csv(&make_csv_with_dates("2020-01-01|2020-03-01"), "frequency = 'monthly'");
    assert_eq!(summarise_dataset(sparse), "monthly: a 2020-01 [1.0, NaN, 1.0]");
    let units = read_csv(&PRICES.replace("b\n", "b\ndate,USD,EUR\n"), "header = 1");
    assert_eq!(summarise_dataset(units), summarise_csv(PRICES));
    let named = read_csv("n,t,v\n7,2020,1\n8,2020,2\n", "date = 't'\nid = 'n'");
    assert_eq!(summarise_dataset(named), "annual: 7 2020 [1.0]; 8 2020 [2.0]");
    assert_eq!(get_error_message(read_csv(PRICES, "value = 'c'")), "unknown column `c`");
}

#[test]
fn a_file_without_series_is_rejected() {
    for text in ["", "date,a\n", "date,a\n2020,\n", "<html>\n<p>Not found</p>", "PK\x03\x04"] {
        assert!(get_error_message(read_csv(text, "")).starts_with("cannot read f.csv"), "{text}");
    }
}

#[test]
fn sparse_dates_that_imply_a_huge_calendar_are_rejected() {
    let long_series =
        read_csv(&make_csv_with_dates("1000-01-01|3000-01-01"), "frequency = 'hourly'");
    assert!(
        get_error_message(long_series)
            .ends_with("periods in one series, and the limit is 10000000")
    );
    let rows = (0..300).map(|id| format!("s{id},1800-01-01,1\ns{id},2020-01-01,1\n")).join("");
    let many_series = read_csv(&format!("id,ds,y\n{rows}"), "frequency = 'daily'");
    assert!(
        get_error_message(many_series)
            .ends_with("gaps between its values, and the limit is 20000000")
    );
}

#[test]
fn the_log_of_a_negative_value_names_its_cell_in_a_file_or_a_directory() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("prices.csv");
    std::fs::write(&file, PRICES).unwrap();
    for path in [&file, directory.path()] {
        let data = read_dataset(path, &ReadOptions::default()).unwrap();
        let transform = &"log".parse().unwrap();
        let request = crate::data::ColumnRequest {
            name: "b",
            aliases: &[],
            member: None,
            transform,
            publication_lag: 0,
        };
        let result = ColumnIndex::new(&data).check_transform(&request);
        let expected = format!("{}, line 4, column 3: `log` takes", file.display());
        assert!(result.unwrap_err().to_string().starts_with(&expected));
    }
}

#[test]
fn digits_that_start_with_a_zero_are_not_a_year() {
    for text in ["022003", "01022020", "0999"] {
        let error = parse_period(text, crate::data::Frequency::Monthly).unwrap_err();
        assert_eq!(error.to_string(), format!("`{text}` is not a date"));
    }
}
