//! Dates whose meaning depends on the other rows: fiscal years, ranges and numbered intervals.

use jiff::ToSpan;
use jiff::civil::date;

use super::*;

/// Builds a table of `header` and `rows`, with each row's index as a further column.
fn make_numbered_csv(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rows = rows.into_iter().zip(10..).map(|(row, value)| format!("{row},{value}\n"));
    format!("{header},y\n{}", rows.collect::<String>())
}

/// Checks that `text` is one series that starts as `expected`, and counts up from 10 without gaps.
#[track_caller]
fn assert_row_order(text: &str, options: &str, expected: &str) {
    let data = read_csv(text, options).unwrap();
    let values = data.columns[0].series.values().to_vec();
    let summary = summarise_dataset(Ok(data));
    assert!(summary.starts_with(expected) && !summary.contains(';'), "{summary}");
    assert!(values.iter().zip(10..).all(|(&it, index)| it == f64::from(index)), "{summary}");
}

fn reverse_rows(text: &str) -> String {
    text.lines().take(1).chain(text.lines().skip(1).collect_vec().into_iter().rev()).join("\n")
}

#[test]
fn dates_without_values_count_if_the_others_do_not_show_the_frequency() {
    let read_months = |values: &str| {
        let rows = values.split(',').zip(date(2020, 1, 1).series(1.month()));
        summarise_csv(&format!(
            "date,a\n{}",
            rows.map(|(it, day)| format!("{day},{it}")).join("\n")
        ))
    };
    assert_eq!(read_months("3.6,,4.4"), "monthly: a 2020-01 [3.6, NaN, 4.4]");
    assert_eq!(read_months("3.6,,"), "monthly: a 2020-01 [3.6]");
    assert_eq!(read_months("1,,,2"), "monthly: a 2020-01 [1.0, NaN, NaN, 2.0]");
    assert_eq!(read_months("1,,,2,,,3,,,4"), "quarterly: a 2020Q1 [1.0, 2.0, 3.0, 4.0]");
    assert!(read_months("1,,,2,,,3,,,4,,,5,,,6,7").starts_with("monthly"));
    assert!(read_months(&format!("1,2,3,4{}5", ",".repeat(40))).starts_with("monthly"));
}

#[test]
fn months_of_a_fiscal_year_take_their_calendar_years() {
    let months = date(2015, 7, 1).series(1.month()).take(31).collect_vec();
    let formats: [fn(i16) -> String; 3] =
        [|it| it.to_string(), |it| format!("FY{it}"), |it| format!("{it}-{}", (it + 1) % 100)];
    for (format_year, month_format) in formats.into_iter().cartesian_product(["%m", "%b"]) {
        let rows = months.iter().map(|day| {
            let year = format_year(day.year() - i16::from(day.month() < 4));
            format!("{year},{}", day.strftime(month_format))
        });
        let text = make_numbered_csv("fiscal_year,month", rows);
        assert_row_order(&text, "", "monthly: y 2015-07");
        assert_row_order(&reverse_rows(&text), "", "monthly: y 2015-07");
        assert_row_order(&text, "date = ['fiscal_year', 'month']", "monthly: y 2015-07");
    }
    let rows = ["Apr", "Aug", "Dec", "Feb", "Jan"].map(|month| format!("2015-16,{month}"));
    let message = get_error_message(read_csv(&make_numbered_csv("year,month", rows), ""));
    assert!(message.contains("fiscal year"), "{message}");
}

#[test]
fn a_time_range_is_dated_by_its_start_and_an_offset_is_kept() {
    let hours = date(2023, 1, 2).at(0, 0, 0, 0).series(1.hour()).take(72).collect_vec();
    for (header, separator) in [("time", ' '), ("date,time", ',')] {
        for (dash, modulus) in [('-', 24), ('-', 25), ('–', 24)] {
            let rows = hours.iter().map(|time| {
                let (start, end) = (time.hour(), (time.hour() + 1) % modulus);
                format!("{}{separator}{start:02}:00{dash}{end:02}:00", time.date())
            });
            assert_row_order(&make_numbered_csv(header, rows), "", "hourly: y 2023-01-02 00:00 [");
        }
    }
    let rows = hours.iter().map(|time| time.strftime("%F %H:%M-05:00").to_string());
    assert_row_order(&make_numbered_csv("time", rows), "", "hourly: y 2023-01-02 00:00-05:00");
}

#[test]
fn times_after_midnight_at_the_end_of_a_date_are_on_the_next_day() {
    for first_hour in [1, 6] {
        let labels = (0..24).map(|it| format!("{:02}:00", (first_hour + it) % 24)).collect_vec();
        let expected = format!("hourly: y 2023-01-02 {first_hour:02}:00");
        for (header, separator) in [("time", ' '), ("date,time", ',')] {
            let rows = (2..6).cartesian_product(&labels);
            let rows = rows.map(|(day, time)| format!("2023-01-0{day}{separator}{time}"));
            assert_row_order(&make_numbered_csv(header, rows), "", &expected);
        }
        let format_row = |day: i32| {
            format!("2023-01-0{},{}", day + 2, (10..34).map(|it| 24 * day + it).join(","))
        };
        let grid = format!("date,{}\n{}", labels.join(","), (0..4).map(format_row).join("\n"));
        assert_row_order(&grid, "", &expected.replace(" y ", " value "));
    }
}

#[test]
fn times_that_are_sorted_as_text_stay_on_their_day() {
    let rows = (2..6).cartesian_product((10..18).chain(8..10));
    let text = make_numbered_csv("time", rows.map(|(day, it)| format!("2023-01-0{day} {it}:00")));
    assert!(summarise_csv(&text).contains("y 2023-01-02 08:00 [18.0, 19.0, 10.0"));
}

#[test]
fn six_digit_weeks_can_start_in_any_week() {
    for (first_week, expected) in [(1, "weekly: y 2021-01-04"), (12, "weekly: y 2021-03-22")] {
        let rows = (first_week..first_week + 20).map(|week| format!("2021{week:02}"));
        assert_row_order(&make_numbered_csv("week", rows), "", expected);
    }
}

#[test]
fn numbered_intervals_of_a_day_count_from_local_midnight() {
    for (name, per_hour, frequency) in
        [("settlement_period", 2, "half-hourly"), ("hour", 1, "hourly")]
    {
        let make_csv = |days: [(&str, i32); 3]| {
            let rows = days.into_iter().flat_map(|(day, hour_count)| {
                (1..=per_hour * hour_count).map(move |number| format!("2023-{day},{number}"))
            });
            make_numbered_csv(&format!("date,{name}"), rows)
        };
        let text = make_csv([("01-01", 24), ("01-02", 24), ("01-03", 24)]);
        let expected = format!("{frequency}: y 2023-01-01 00:00");
        assert_row_order(&text, "", &expected);
        assert_row_order(&text, &format!("date = ['date', '{name}']"), &expected);
        let text = make_csv([("10-28", 24), ("10-29", 25), ("10-30", 24)]);
        assert!(get_error_message(read_csv(&text, "")).contains("25th hour"));
        let expected = format!("{frequency}: y 2023-10-28 00:00+01:00");
        assert_row_order(&text, "time_zone = 'Europe/London'", &expected);
    }
}

#[test]
fn five_unbroken_days_do_not_close_the_weekend() {
    let hours = date(2023, 1, 2).at(0, 0, 0, 0).series(1.hour()).take(120);
    let data = read_csv(&make_numbered_csv("time", hours.map(|it| it.to_string())), "").unwrap();
    let next_period = data.columns[0].series.end() + 1;
    assert_eq!(data.frequency.format_period(next_period), "2023-01-07 00:00");
}
