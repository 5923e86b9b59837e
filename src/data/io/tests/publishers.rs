//! The layouts of statistics offices, central banks and data libraries, with made-up values.

use super::*;
use crate::data::{Frequency, Vintage};

const MONTHS: &str = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec";

/// Reads `text`, and formats its layout before its series.
fn describe_csv(text: &str, options: &str) -> String {
    match read_csv(text, options) {
        Ok(data) => format!("{} | {}", data.layout.clone(), summarise_dataset(Ok(data))),
        Err(error) => error.to_string(),
    }
}

/// Checks that the description of each table starts with the expected text.
#[track_caller]
fn assert_descriptions(options: &str, cases: &[(&str, &str)]) {
    let describe_mismatch = |&(text, expected): &(&str, &str)| {
        let actual = describe_csv(text, options);
        (!actual.starts_with(expected))
            .then(|| format!("{text}\nexpected {expected}\n  actual {actual}"))
    };
    let mismatches = cases.iter().filter_map(describe_mismatch).join("\n\n");
    assert!(mismatches.is_empty(), "{mismatches}");
}

#[test]
fn metadata_rows_are_skipped_and_the_identifying_one_names_the_series() {
    assert_descriptions(
        "",
        &[
            (
                ",Jobs ; Persons,Jobs ; Persons\nUnit,000,000\nSeries Type,Trend,Original\nFrequency,Month,Month\n\
             Collection Month,1,1\nSeries Start,Feb-1978,Mar-1978\nSeries End,Mar-1978,Apr-1978\n\
             No. Obs,2,2\nSeries ID,A1X,A2Y\nFeb-1978,2019,\nMar-1978,2020,3\nApr-1978,,4\n",
                "wide | monthly: A1X 1978-02 [2019.0, 2020.0]; A2Y 1978-03 [3.0, 4.0]",
            ),
            (
                "Libellé;Indice;Codes\nidBank;001759970;\nDernière mise à jour;15/01/2024 08:45;\nPériode;;\n\
             2023-12;117.5;A\n2023-11;117.3;A\n",
                "wide without `Codes` | monthly: Indice 2023-11 [117.3, 117.5]",
            ),
            (
                "Series Description,Yield\nUnit:,Percent\nMultiplier:,1\nTime Period,RIF_N.M\n2020-01,1.5\n2020-02,ND\n2020-03,2\n",
                "wide | monthly: RIF_N.M 2020-01 [1.5, NaN, 2.0]",
            ),
            (
                "Tabelle: 1;;;\n;;Index;Rate\n;;2020=100;in (%)\n2020;November;99,8;+2,1\n;Dezember;99,9;-\n\
             2021;Januar;101,0;-0,2\n;Februar;101,5;...\n;März;102,0;...\n______;;;\nStand: 15.01.2024;;;\n",
                "wide | monthly: Index 2020-11 [99.8, 99.9, 101.0, 101.5, 102.0]; Rate 2020-11 [2.1, NaN, -0.2]",
            ),
            (
                "Title: Rate\nUnits: Percent, seasonally adjusted\n\nDATE        VALUE\n2020-01-01    3.5\n\
             2020-02-01    3.6\n2020-03-01   14.7\n",
                "wide | monthly: VALUE 2020-01 [3.5, 3.6, 14.7]",
            ),
            ("2020-01,1\n2020-02,2\n", "wide | monthly: value 2020-01 [1.0, 2.0]"),
            (
                &format!("{PRICES}Total,5,5\n"),
                "wide; left out 1 summary row | monthly: a 2020-01 [1.5, 2.5, 1234.5];",
            ),
        ],
    );
}

#[test]
fn header_rows_are_joined_until_the_names_are_distinct() {
    assert_descriptions(
        "",
        &[
            (
                ",Exports,,Imports,\nYear,Value,Volume,Value,Volume\n2020,1,2,3,4\n2021,5,6,7,8\n",
                "wide | annual: Exports/Value 2020 [1.0, 5.0]; Exports/Volume 2020 [2.0, 6.0]; Imports/Value",
            ),
            (
                "Price,Close,Open\nTicker,AAA,AAA\nDate,,\n2020-01,1,2\n2020-02,3,4\n",
                "wide | monthly: Close 2020-01 [1.0, 3.0]; Open",
            ),
            (
                ",,Date,Real\nDate,Price,Fraction,Price\n1871.08,4.5,1871.62,9\n1871.09,4.6,1871.71,8\n1871.1,4.7,1871.79,7\n",
                "wide without `Date/Fraction` | monthly: Price 1871-08 [4.5, 4.6, 4.7]; Real/Price",
            ),
            (
                "Table 1\nLine,,2019,2019,2020\nLine,,Q3,Q4,Q1\n1,Goods,1,2,3\n,Exports:,,,\n2,Goods,4,5,---\n3,Services,7,8,9\n",
                "dates across by `Line`, column 2 | quarterly: 1/Goods 2019Q3 [1.0, 2.0, 3.0]; 2/Goods 2019Q3 [4.0, 5.0]",
            ),
        ],
    );
}

#[test]
fn a_grid_is_one_series_in_either_orientation() {
    let format_row = |year: i32| {
        format!("{year},{}", (1..=12).map(|month| (year - 2020) * 12 + month).join(","))
    };
    let rows = format!("{}\n{}\n", format_row(2020), format_row(2021));
    let expected = format!("monthly: value 2020-01 {:?}", (1..=24).map(f64::from).collect_vec());
    let transposed =
        MONTHS.split(',').zip(1..).map(|(name, month)| format!("{name},{month},{}\n", month + 12));
    for text in [
        format!("Year,{MONTHS}\n{rows}"),
        format!("Means\nYear,{MONTHS},J-D,DJF\n{}", rows.replace('\n', ",6.5,***\n")),
        format!("year,{}\n{rows}", (1..=12).join(",")),
        format!("Year {}\n{}", MONTHS.replace(',', "  "), rows.replace(',', "   ")),
        format!("Month,2020,2021\n{}Total,78,222\n", transposed.collect::<String>()),
    ] {
        assert_eq!(summarise_csv(&text), expected, "{text}");
    }
    let fiscal_grid = format!("Year,Oct,Nov,Dec,{}\n{rows}", &MONTHS[..35]);
    let hours = (1..=24).map(|hour| format!("h{hour}")).join(",");
    assert_descriptions(
        "",
        &[
            (
                "Year,Qtr1,Qtr2,Qtr3,Qtr4,Annual\n2020,1,2,3,4,2.5\n2021,5,,,,\n",
                "grid without `Annual` | quarterly: value 2020Q1 [1.0, 2.0, 3.0, 4.0, 5.0]",
            ),
            ("year,M1,M2,M3\n2020,1,2,3\n2021,4,5,6\n", "wide | annual: M1 2020 [1.0, 4.0]"),
            (&fiscal_grid, "f.csv, line 1, column 2: the columns are periods of a fiscal year"),
            (
                &format!("date,{hours}\n2020-01-01,{0}\n2020-01-02,{0}\n", (1..=24).join(",")),
                "grid | hourly: value 2020-01-01",
            ),
        ],
    );
    assert_descriptions(
        "value = ['Oct', 'Nov']",
        &[(&fiscal_grid, "wide | annual: Oct 2020 [1.0, 13.0]; Nov")],
    );
}

#[test]
fn dates_in_several_columns_are_joined() {
    assert_descriptions(
        "",
        &[
            (
                "YEAR,QUARTER,a\n2020.0,4.0,1\n2021.0,1.0,2\n",
                "wide | quarterly: a 2020Q4 [1.0, 2.0]",
            ),
            (
                "YEAR,DOY,a\n2020,365,1\n2020,366,2\n2021,1,3\n",
                "wide | daily: a 2020-12-30 [1.0, 2.0, 3.0]",
            ),
            (
                "year,week,a\n2020,52,1\n2020,53,2\n2021,1,3\n",
                "wide | weekly: a 2020-12-21 [1.0, 2.0, 3.0]",
            ),
            (
                "year,month,decimal date,a\n1958,3,1958.2027,1\n1958,4,1958.2877,2\n1958,5,1958.3699,3\n",
                "wide without `decimal date` | monthly: a 1958-03",
            ),
            (
                "year,week_ending,a\n2020,2020-01-03,1\n2020,2020-01-10,2\n",
                "wide without `year` | weekly: a 2020-01-03",
            ),
            (
                "No,year,month,day,hour,a\n1,2010,1,1,22,5\n2,2010,1,1,23,6\n3,2010,1,2,0,7\n",
                "wide without `No` | hourly: a 2010-01-01",
            ),
            (
                "Date;Time;a\n16/12/2006;23:58:00;1\n16/12/2006;23:59:00;2\n17/12/2006;00:00:00;3\n",
                "wide | ",
            ),
            (
                "series_id  \tyear\tperiod\t  value\tfootnote_codes\nCU1  \t2020\tM11\t 1.5\t\nCU1  \t2020\tM12\t 2.5\t\n\
             CU1  \t2020\tM13\t 2.0\t\nCU1  \t2021\tM01\t 3.5\tP\n",
                "long without `footnote_codes`; left out 1 annual date | monthly: CU1 2020-11 [1.5, 2.5, 3.5]",
            ),
        ],
    );
    assert_descriptions(
        "date = ['a', 'b']",
        &[("a,b,c\n2020,12,1\n2021,1,2\n", "wide | monthly: c 2020-12 [1.0, 2.0]")],
    );
}

#[test]
fn the_finest_frequency_is_read_unless_the_setting_selects_another() {
    let stacked = "Made from data, in 2024\n\n,A,B\n202011, 1.5, 2\n202012, 2.5, 3\n202101, 3.5, 4\n\n Annual\n,A,B\n 2019, 7, 8\n 2020, 9, 10\n\nCopyright 2024\n";
    let side_by_side = format!(
        "date,m,q\n{}",
        (1..=12)
            .map(|it| format!("2020-{it:02}-01,{it},{}\n", if it % 3 == 1 { "5" } else { "" }))
            .join("")
    );
    assert_descriptions(
        "",
        &[
            (stacked, "wide; left out 2 annual dates | monthly: A 2020-11 [1.5, 2.5, 3.5]"),
            (&side_by_side, "wide; `q` is quarterly | monthly: m 2020-01"),
            (
                "date,a\n2020-01,1\n2020-02,2\n2020-03-01,3\n2020-04-01,4\n",
                "wide | monthly: a 2020-01 [1.0, 2.0, 3.0, 4.0]",
            ),
            (
                "Returns\n,A\n202011,1\n202012,2\nFirms\n,A\n202011,30\n202012,40\n",
                "wide; left out the tables from line 5 | monthly: A 2020-11 [1.0, 2.0]",
            ),
        ],
    );
    assert_descriptions(
        "frequency = 'annual'",
        &[(stacked, "wide; left out 3 monthly dates | annual: A 2019 [7.0, 9.0]")],
    );
    assert_descriptions(
        "frequency = 'quarterly'",
        &[(
            &side_by_side,
            "wide; left out the more frequent `m` | quarterly: q 2020Q1 [5.0, 5.0, 5.0, 5.0]",
        )],
    );
}

#[test]
fn flags_are_removed_and_markers_are_gaps() {
    for cell in ["2 p", "2 bep", "2(P)", "2 [r]", "2r", "2*", "p 2"] {
        assert_eq!(
            summarise_csv(&format!("year,a\n2020,1\n2021,{cell}\n")),
            "annual: a 2020 [1.0, 2.0]"
        );
    }
    for cell in [": c", "…", "***", "(D)", "[x]", "-(X)", "ND", "no data", "-999", "-99.99"] {
        let text = format!("year,a\n2020,1\n2021,{cell}\n2022,3\n");
        assert_eq!(summarise_csv(&text), "annual: a 2020 [1.0, NaN, 3.0]", "{cell}");
    }
    for cell in ["2k", "2 bn", "2 M", "2 (m)", "2 kg"] {
        let message = get_error_message(read_csv(&format!("year,a\n2020,1\n2021,{cell}\n"), ""));
        assert!(message.ends_with("is not a number"), "{message}");
    }
    assert_descriptions(
        "",
        &[("year,a\n2020,-80\n2021,-99\n", "wide | annual: a 2020 [-80.0, -99.0]")],
    );
    let marked = "year,a\n2020,1\n2021,-999\n2022,void\n2023,-1\n2024,3\n";
    assert_descriptions(
        "na_values = ['void', -1]",
        &[(marked, "wide | annual: a 2020 [1.0, -999.0, NaN, NaN, 3.0]")],
    );
}

#[test]
fn counters_codes_and_stray_columns_are_not_series() {
    assert_descriptions(
        "",
        &[
            (
                "rownames,date,a\n1,2020-01,5\n2,2020-02,7\n3,2020-03,6\n",
                "wide without `rownames` | monthly: a 2020-01 [5.0, 7.0, 6.0]",
            ),
            ("year a\n1 2020 5\n2 2021 7\n3 2022 6\n", "wide | annual: a 2020 [5.0, 7.0, 6.0]"),
            (
                "date,index\n2020-01,1\n2020-02,2\n2020-03,3\n",
                "wide | monthly: index 2020-01 [1.0, 2.0, 3.0]",
            ),
            (
                "date,a,b,,\n2020-01,5,,,\n2020-02,7,,,18\n2020-03,6,,,\n",
                "wide without `b`, column 5 | monthly: a 2020-01 [5.0, 7.0, 6.0]",
            ),
            (
                "REF_DATE,GEO,Product,UOM_ID,COORDINATE,VALUE,STATUS,DECIMALS\n2020-01,CA,Food,17,2.1,5,,1\n\
             2020-01,CA,Fuel,17,2.2,6,,1\n2020-02,CA,Food,17,2.1,7,E,1\n2020-02,CA,Fuel,17,2.2,8,,1\n",
                "panel by `GEO` without `UOM_ID`, `COORDINATE`, `STATUS`, `DECIMALS` | monthly: CA/Food 2020-01 [5.0, 7.0]",
            ),
            (
                "KEY,ITEM,TIME_PERIOD,OBS_VALUE,UNIT_MULT,OBS_PRE_BREAK\nA.1,01,2020,5,0,\nA.1,01,2021,6,0,4\n",
                "wide without `KEY`, `ITEM`, `UNIT_MULT`, `OBS_PRE_BREAK` | annual: OBS_VALUE 2020 [5.0, 6.0]",
            ),
        ],
    );
}

#[test]
fn a_column_of_zeros_and_letters_holds_categories() {
    let text = "year,sales,holiday\n2020,5,0\n2021,7,a\n2022,6,0\n";
    assert_eq!(
        describe_csv(text, ""),
        "wide without `holiday` | annual: sales 2020 [5.0, 7.0, 6.0]"
    );
    assert!(describe_csv(&format!("{text}2023,8,1\n"), "").ends_with("`a` is not a number"));
}

#[test]
fn integer_columns_are_keys_only_if_they_form_series() {
    let repeated = "date,a,b\n2020-01,1,2\n2020-02,3,4\n2020-02,5,6\n";
    let weather = (0..90).chain([89]).zip(["sun", "rain"].iter().cycle());
    let weather = format!(
        "year,sky,a\n{}",
        weather.map(|(it, sky)| format!("{},{sky},1.5\n", 1900 + it)).join("")
    );
    assert_descriptions(
        "",
        &[
            (
                "invest,value,firm,year\n1.5,3,1,1935\n2.5,4,1,1936\n3.5,5,2,1935\n4.5,6,2,1936\n",
                "panel by `firm` | annual: 1/invest 1935 [1.5, 2.5]; 1/value",
            ),
            (
                "Store,Dept,Date,Sales\n1,1,2020,5\n1,1,2021,6\n1,2,2020,7\n1,2,2021,8\n2,1,2020,9\n2,1,2021,4\n",
                "long by `Store`, `Dept` | annual: 1/1 2020 [5.0, 6.0]; 1/2",
            ),
            (
                "land,year,a\nPE,2020,1\n,2021,2\nTD,2020,3\n,2021,4\n",
                "long | annual: PE 2020 [1.0, 2.0]; TD 2020 [3.0, 4.0]",
            ),
            (
                "store,kind,year,a\n1,x1,2020,1\n1,x2,2020,2\n1,x1,2021,3\n1,,2021,4\n2,x1,2020,5\n2,x1,2021,6\n",
                "f.csv, line 5, column 4: the row's `kind` is missing",
            ),
            (repeated, "f.csv, line 4, column 2: `a` has a second value"),
            (&weather, "f.csv, line 92, column 3: `a` has a second value"),
        ],
    );
    assert_descriptions(
        "id = ['a', 'date2']",
        &[(
            "date,a,date2,b\n2020,1,7,2\n2020,3,7,4\n",
            "long by `a`, `date2` | annual: 1/7 2020 [2.0]; 3/7",
        )],
    );
}

#[test]
fn keys_and_constant_text_become_attributes() {
    let days = (1..=8).map(|day| format!("d_{day}")).join(",");
    let text = format!(
        "id,item_id,cat_id,store_id,{days}\nA_1,A,Food,S1,{0}\nB_1,B,Toys,S1,{0}\nA_2,A,Food,S2,{0}\n",
        "0,0,1,0,2,0,0,1"
    );
    let data = read_csv(&text, "").unwrap();
    let attributes = data
        .columns
        .iter()
        .map(|it| it.attributes.iter().map(|(name, text)| format!("{name}={text}")).join(" "));
    assert_eq!(attributes.sorted().next().unwrap(), "id=A_1 item_id=A cat_id=Food store_id=S1");
    assert_eq!(data.columns.len(), 3);
}

#[test]
fn a_key_or_text_that_first_occurs_after_the_sample_is_recognised() {
    let format_row = |index: i32| {
        let (shop, day) = (index / 21_000, Frequency::Daily.format_period(index % 21_000));
        format!("{},{day},{}.5,{}\n", shop + 7, index % 9, if shop == 1 { "estimate" } else { "" })
    };
    let data =
        read_csv(&format!("shop,date,sales,kind\n{}", (0..42_000).map(format_row).join("")), "")
            .unwrap();
    let lengths = data.columns.iter().map(|it| (it.name.as_str(), it.series.values().len()));
    assert_eq!(lengths.collect_vec(), [("7", 21_000), ("8", 21_000)]);
}

#[test]
fn parallel_blocks_give_the_same_series_whatever_the_quoting() {
    let read_with_note = |note: &str| {
        let format_row = |it: i32| format!("\"s{}\",{},{it},{note}\n", it % 70, 1500 + it / 70);
        read_csv(&format!("id,year,y,note\n{}", (0..28_000).map(format_row).join("")), "")
            .unwrap()
            .columns
    };
    let expected = read_with_note("a note");
    assert_eq!(expected[69].series.values(), (69..28_000).step_by(70).map(f64::from).collect_vec());
    for note in ["\"two\ns0,1999,5,lines\"", "5\" wide", "5\" wide,\"\n\""] {
        assert_eq!(read_with_note(note), expected, "{note}");
    }
}

#[test]
fn bytes_that_are_not_utf_8_matter_only_in_cells_that_are_used() {
    let read_bytes = |bytes| read_dataset_from_bytes("f.csv", bytes, &ReadOptions::default());
    assert_eq!(
        summarise_dataset(read_bytes(b"\xa9 Office\nyear,a\n2020,1\n2021,2\n")),
        "annual: a 2020 [1.0, 2.0]"
    );
    for bytes in [&b"year,a,b\n2020,1,\xa32\n"[..], b"id,year,a\n\xe9,2020,1\n\xe8,2020,2\n"] {
        assert!(get_error_message(read_bytes(bytes)).ends_with("the text is not UTF-8"));
    }
}

/// Formats each vintage's release month and first series.
fn summarise_vintages(text: &str) -> String {
    let vintages = read_csv(text, "keeps_vintages = true").unwrap().vintages.into_iter();
    let format_vintage = |it: Vintage| {
        format!(
            "{} {:?}",
            Frequency::Monthly.format_period(it.release_month),
            it.columns[0].series.values()
        )
    };
    vintages.map(format_vintage).join("; ")
}

#[test]
fn every_layout_of_revisions_gives_the_same_vintages() {
    for text in [
        "DATE,X_20200815,X_20200515\n2019-10-01,1,1\n2020-01-01,3,2\n2020-04-01,4,.\n",
        "DATE,X20Q2,X20Q3\n2019:Q4,1,1\n2020:Q1,2,3\n2020:Q2,#N/A,4\n",
        "DATE,X20M5,X20M8\n2019:Q4,1,1\n2020:Q1,2,3\n2020:Q2,#N/A,4\n",
        "date,X,realtime_start_date,realtime_end_date\n2019-07-01,9,2020-05-01,2020-05-14\n2019-10-01,1,2020-05-15,\n\
         2020-01-01,2,2020-05-15,2020-08-14\n2020-01-01,3,2020-08-15,\n2020-04-01,4,2020-08-15,\n",
        ",realtime_start,date,X\n0,2020-05-01,2019-07-01,9\n1,2020-05-15,2019-07-01,\n2,2020-05-15,2019-10-01,1\n\
         3,2020-05-15,2020-01-01,2\n4,2020-08-15,2020-01-01,3\n5,2020-08-15,2020-04-01,4\n",
        "vintage,date,X\n2020-05,2019Q4,1\n2020-05,2020Q1,2\n2020-08,2019Q4,1\n2020-08,2020Q1,3\n2020-08,2020Q2,4\n",
    ] {
        assert_eq!(summarise_csv(text), "quarterly: X 2019Q4 [1.0, 3.0, 4.0]", "{text}");
        assert_eq!(
            summarise_vintages(text),
            "2020-05 [1.0, 2.0]; 2020-08 [1.0, 3.0, 4.0]",
            "{text}"
        );
    }
    let cohorts = "date,c_2020-01,c_2020-02\n2020-01,1,\n2020-02,2,3\n";
    assert_eq!(
        summarise_csv(cohorts),
        "monthly: c_2020-01 2020-01 [1.0, 2.0]; c_2020-02 2020-02 [3.0]"
    );
}
