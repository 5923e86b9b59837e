use proptest::prelude::*;

use super::*;
use crate::data::Frequency;

#[test]
fn every_variant_of_a_table_gives_the_same_series() {
    let expected = "monthly: a 2020-01 [1.5, 2.5, 1234.5]; b 2020-01 [10.0, NaN, -30.0]";
    let variants = [
        PRICES.into(),
        PRICES.replace('\n', "\r\n"),
        PRICES.replace('\n', "\r"),
        PRICES.replace(',', "\t"),
        PRICES.replace(',', " , "),
        PRICES.replace('\n', ",\n"),
        PRICES.replace(',', ";").replace('.', ",").replace("1234", "1.234"),
        PRICES.replace("1234.5", "\"$1,234.50\"").replace("-30", "(30)"),
        PRICES.replace("date", ""),
        PRICES.replace("b\n", "b\n,USD,USD\n"),
        format!("\u{feff}{}", PRICES.trim_end()),
        format!("Prices, monthly\nDate,2024-06-28\n\n,Goods,Goods\n{PRICES},,\nSource: us\n"),
        "b,a,when\n-30,1234.5,Mar 2020\n10,1.5,Jan 2020\nNA,2.5,Feb 2020".into(),
        "year,month,a,b\n2020,1,1.5,10\n2020,2,2.5,.\n2020,3,1234.5,-30".into(),
        ",date,a,b,note\n0,2020-01,1.5,10,x\n1,2020-02,2.5,,\n2,2020-03,1234.5,-30,y".into(),
        "name,2020M01,2020M02,2020M03\na,1.5,2.5,1234.5\nb,10,..,-30\nSource: us".into(),
        "unique_id,ds,y\nb,2020-03-31,-30\na,2020-01-01,1.5\na,2020-02-01,2.5\n\
         b,2020-01-31,10\na,2020-03-01,1234.5"
            .into(),
        "when,what,level\n2020-01,a,1.5\n2020-01,b,10\n2020-02,a,2.5\n2020-03,a,1234.5\n2020-03,b,-30"
            .into(),
    ];
    for text in variants {
        let mut data = read_csv(&text, "").unwrap_or_else(|error| panic!("{text}: {error}"));
        data.columns.sort_by(|a, b| a.name.cmp(&b.name));
        assert_eq!(summarise_dataset(Ok(data)), expected, "{text}");
    }
}

#[test]
fn each_date_notation_gives_its_calendar() {
    for (dates, start) in [
        ("2019|2020", "annual: a 2019"),
        ("30/06/2019|30/06/2020", "annual: a 2019"),
        ("2020Q4|2021-q1", "quarterly: a 2020Q4"),
        ("Q4 2020|1Q2021", "quarterly: a 2020Q4"),
        ("2020-12|2021-03", "quarterly: a 2020Q4"),
        ("202003|202004", "monthly: a 2020-03"),
        ("March 2020|2020 Apr", "monthly: a 2020-03"),
        ("Feb 29, 2020|31st March 2020", "monthly: a 2020-02"),
        ("2020-03-01 00:00:00|2020-04-01T00:00:00+02:00", "monthly: a 2020-03"),
        ("12/1/2019|1/1/2020|2/1/2020", "monthly: a 2019-12"),
        ("01.12.2019|01.01.2020|01.02.2020", "monthly: a 2019-12"),
        ("2020-W53|2021-W01", "weekly: a 2020-12-28"),
        ("2024-03-22|2024-03-28|2024-04-05", "weekly: a 2024-03-22"),
        ("20240301|20240302", "daily: a 2024-03-01"),
        ("2024-03-01|2024-03-04|2024-03-05", "business-daily: a 2024-03-01"),
    ] {
        let values = vec![1.0; dates.split('|').count()];
        assert_eq!(
            summarise_csv(&make_csv_with_dates(dates)),
            format!("{start} {values:?}"),
            "{dates}"
        );
    }
}

#[test]
fn an_absent_period_and_an_empty_cell_are_both_gaps() {
    let absent = "date,a\n2025-08,1\n2025-09,324.245\n2025-11,325.063\n";
    assert_eq!(summarise_csv(absent), "monthly: a 2025-08 [1.0, 324.245, NaN, 325.063]");
    assert_eq!(summarise_csv(&format!("{absent}2025-10,\n")), summarise_csv(absent));
}

#[test]
fn both_of_freds_csv_forms_give_the_same_series() {
    let old = "DATE,GS10\n2024-07-03,4.36\n2024-07-04,.\n2024-07-05,4.28\n2024-07-08,4.28\n";
    let new = old.replace("DATE", "observation_date").replace(",.", ",");
    assert_eq!(summarise_csv(old), "business-daily: GS10 2024-07-03 [4.36, NaN, 4.28, 4.28]");
    assert_eq!(summarise_csv(&new), summarise_csv(old));
}

#[test]
fn alfreds_revisions_give_the_current_values() {
    let text = "realtime_start,realtime_end,date,value\n2020-04-29,2020-05-27,2020-01-01,1\n\
                2020-05-28,9999-12-31,2020-01-01,2\n2020-07-30,9999-12-31,2020-04-01,3\n";
    assert_eq!(summarise_csv(text), "quarterly: value 2020Q1 [2.0, 3.0]");
}

const FRED_MD: &str = "sasdate,A,B\nTransform:,5,2\n11/1/1959,1,2\n12/1/1959,3,4\n1/1/1960,5,\n";

#[test]
fn fred_md_keeps_a_partly_filled_last_row_before_blank_rows() {
    for ending in ["", ",,\n", ",,\n,,\n"] {
        let expected = "monthly: A 1959-11 [1.0, 3.0, 5.0]; B 1959-11 [2.0, 4.0]";
        assert_eq!(summarise_csv(&format!("{FRED_MD}{ending}")), expected);
    }
}

#[test]
fn transform_codes_apply_to_their_own_columns() {
    let fred_qd = "sasdate,B,A\nfactors,0,1\ntransform,2,5\n12/1/1959,2,1\n3/1/1960,4,3\n";
    for (text, layout) in [(FRED_MD, "FRED-MD"), (fred_qd, "FRED-QD")] {
        let data = read_csv(text, "").unwrap();
        let codes =
            data.columns.iter().map(|c| format!("{} {}", c.name, c.transform.as_ref().unwrap()));
        assert_eq!(codes.sorted().join(", "), "A log_diff, B diff");
        assert_eq!(data.layout, layout);
    }
}

#[test]
fn a_key_beside_several_value_columns_makes_a_panel() {
    let text = "land,year,cpi,gdp\nNA,2020,1,2\nNA,2021,3,4\nUS,2021,5,6\nZA,2021,7,\n";
    let panel = "annual: NA/cpi 2020 [1.0, 3.0]; NA/gdp 2020 [2.0, 4.0]; US/cpi 2021 [5.0]";
    assert!(summarise_csv(text).starts_with(panel), "{}", summarise_csv(text));
    assert_eq!(
        summarise_dataset(read_csv(text, "value = 'gdp'")).matches("US 2021 [6.0]").count(),
        1
    );
    assert!(
        summarise_dataset(read_csv(text, "value = 'gdp'\nentity = 'land'"))
            .contains("US/gdp 2021 [6.0]")
    );
}

#[test]
fn ids_and_values_that_look_like_years_are_not_dates() {
    let long = "unique_id,ds,y\n1001,2000,2001\n1001,2001,2002\n1002,2000,1999\n";
    assert_eq!(summarise_csv(long), "annual: 1001 2000 [2001.0, 2002.0]; 1002 2000 [1999.0]");
    let across =
        "Country Name,Code,2000 [YR2000],2001 [YR2001]\nPeru,PE,1500,1501\nChad,TD,1600,1\n";
    assert_eq!(
        summarise_csv(across),
        "annual: Peru 2000 [1500.0, 1501.0]; Chad 2000 [1600.0, 1.0]"
    );
}

#[test]
fn ids_that_differ_only_in_unicode_normalisation_are_one_series() {
    assert_eq!(
        summarise_csv("id,year,y\né,2020,1\ne\u{301},2021,2\né,2022,3"),
        "annual: é 2020 [1.0, 2.0, 3.0]"
    );
}

#[test]
fn a_date_in_a_study_covers_its_periods() {
    let format_range = |text, frequency: Frequency| {
        let (first, last) = parse_period(text, frequency).unwrap();
        format!("{} {}", frequency.format_period(first), frequency.format_period(last))
    };
    assert_eq!(format_range("2020", Frequency::Monthly), "2020-01 2020-12");
    assert_eq!(format_range("2020Q2", Frequency::Monthly), "2020-04 2020-06");
    assert_eq!(format_range("2020-05", Frequency::Quarterly), "2020Q2 2020Q2");
    assert_eq!(format_range("2020-03", Frequency::BusinessDaily), "2020-03-02 2020-03-31");
    let error = parse_period("01/02/2024", Frequency::Daily).unwrap_err();
    assert_eq!(error.to_string(), "`01/02/2024` may be 2024-01-02 or 2024-02-01");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn shuffled_rows_give_the_same_series(order in Just((0..40).collect_vec()).prop_shuffle()) {
        let read_rows = |rows: &[i32]| {
            let format_row = |index: &i32| format!("s{},{},{index}\n", index % 2, 1990 + index / 2);
            let mut data = read_csv(&format!("id,year,y\n{}", rows.iter().map(format_row).join("")), "").unwrap();
            data.columns.sort_by(|a, b| a.name.cmp(&b.name));
            data
        };
        prop_assert_eq!(read_rows(&order), read_rows(&(0..40).collect_vec()));
    }

    #[test]
    fn a_corrupted_file_gives_data_or_an_input_error(index in 0..FRED_MD.len(), replacement in "[-,;\"\n/.Q0-9é]{0,6}") {
        for text in [FRED_MD, PRICES, "name,2020,2021\na,1,2\nb,3,4\n"] {
            let (before, after) = text.split_at(index % text.len());
            let result = read_csv(&format!("{before}{replacement}{}", &after[1..]), "");
            prop_assert!(matches!(result, Ok(_) | Err(Error::Input(_))));
        }
    }
}
