//! Date notations, and the inference of calendars from them.

use jiff::civil::{Date, DateTime, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ToSpan};
use proptest::prelude::*;

use super::*;
use crate::data::{Frequency, Period};

/// Reads a table whose value is the row's index, with one row for each of `dates`.
fn read_dates(dates: impl IntoIterator<Item = impl ToString>, options: &str) -> Result<Dataset> {
    let rows = dates.into_iter().enumerate();
    let rows = rows.map(|(index, date)| format!("\"{}\",{index}\n", date.to_string())).join("");
    read_csv(&format!("date,a\n{rows}"), options)
}

/// Formats the frequency, the first period, the gap count and the period after the last.
fn describe_calendar(data: Result<Dataset>) -> String {
    let Dataset { frequency, columns, .. } = data.unwrap();
    let series = &columns[0].series;
    let gap_count = series.values().iter().filter(|value| value.is_nan()).count();
    let [first, next] = [series.start(), series.end() + 1].map(|it| frequency.format_period(it));
    format!("{frequency} from {first}, {gap_count} gaps, next {next}")
}

fn list_days(first: Date, count: usize, weekdays: &[i8]) -> Vec<Date> {
    let is_open = |day: &Date| weekdays.contains(&day.weekday().to_monday_one_offset());
    first.series(1.day()).take(count).filter(is_open).collect()
}

/// Lists `count` instants, `minutes` apart, from the local midnight of `first`.
fn list_instants(zone: &str, first: Date, minutes: i64, count: i64) -> Vec<jiff::ZonedDateTime> {
    let zone = TimeZone::get(zone).unwrap();
    let start = zone.to_timestamp(first.into()).unwrap();
    let get_instant = |index| start + SignedDuration::from_mins(minutes * index);
    (0..count).map(|index| get_instant(index).to_zoned_datetime(zone.clone())).collect()
}

#[test]
fn each_notation_gives_its_calendar() {
    for (dates, frequency, first, next) in [
        ("31-Dec-99|31-Jan-00", "monthly", "1999-12", "2000-02"),
        ("Nov-49|Dec-49|Jan-50|Feb-50", "monthly", "2049-11", "2050-03"),
        ("Dec-49|Dec-50|Dec-51", "annual", "1949", "1952"),
        ("12/30/99|12/31/99|1/1/00", "daily", "1999-12-30", "2000-01-02"),
        ("21-03-30|21-03-31|21-04-01", "daily", "2021-03-30", "2021-04-02"),
        ("4Q19|20Q1|Q2 20", "quarterly", "2019Q4", "2020Q3"),
        ("2010-11|2011-12", "annual", "2010", "2012"),
        ("1999/00|2000/2001|FY2001–02|FY02", "annual", "1999", "2003"),
        ("2019-20 Q4|2020-21 Q1", "quarterly", "2019Q4", "2020Q2"),
        ("2019-S2|H1 2020|2H2020", "half-yearly", "2019H2", "2021H1"),
        ("2019 IV|2020-I|2020T2", "quarterly", "2019Q4", "2020Q3"),
        ("2019.75|2020|2020.25", "quarterly", "2019Q4", "2020Q3"),
        ("2019.92|2020.00|2020.08", "monthly", "2019-12", "2020-03"),
        ("1958.2027|1958.2877|1958.3699", "monthly", "1958-03", "1958-06"),
        ("1871.09|1871.1|1871.11", "monthly", "1871-09", "1871-12"),
        ("2019.9615|2019.9808|2020|2020.0192", "weekly", "2019-12-18", "2020-01-15"),
        ("2019.0|2020.0", "annual", "2019", "2021"),
        ("20194|20201", "quarterly", "2019Q4", "2020Q2"),
        ("202052|202053|202101", "weekly", "2020-12-21", "2021-01-11"),
        ("2020366|2021001", "daily", "2020-12-31", "2021-01-02"),
        ("2020-366|2020-W53-5|2021M01D02", "daily", "2020-12-31", "2021-01-03"),
        ("März 2020|avr. 2020|2020年5月", "monthly", "2020-03", "2020-06"),
        ("Fri, 3 Jan 2020|Saturday 4 January 2020", "daily", "2020-01-03", "2020-01-05"),
        ("1990|1995|2000", "5-yearly", "1990", "2005"),
        ("2020-02-29|2020-04-30|2020-06-30", "2-monthly", "2020-01", "2020-07"),
        ("2020-01-01|2020-01-15|2020-01-29", "2-weekly", "2020-01-01", "2020-02-12"),
        (
            "1/31/2020 11:00 PM|2/1/2020 12:00 AM|2/1/2020 1:00 AM",
            "hourly",
            "2020-01-31 23:00",
            "2020-02-01 02:00",
        ),
        (
            "2020-01-01 23:30|2020-01-01 24:00|2020-01-02 00:30",
            "half-hourly",
            "2020-01-01 23:30",
            "2020-01-02 01:00",
        ),
        ("2020-01-01T05|20200101T0600", "hourly", "2020-01-01 05:00", "2020-01-01 07:00"),
        ("2020010105|2020010106", "hourly", "2020-01-01 05:00", "2020-01-01 07:00"),
        ("1577836800000|1577836860000", "1-minute", "2020-01-01 00:00Z", "2020-01-01 00:02Z"),
        (
            "2020-01-01 00:00:03|2020-01-01 00:00:06.9999",
            "4-second",
            "2020-01-01 00:00:03",
            "2020-01-01 00:00:11",
        ),
        (
            "2020-01-01T00:00+0530|2020-01-01T01:00+05:30",
            "hourly",
            "2020-01-01 00:00+05:30",
            "2020-01-01 02:00+05:30",
        ),
        (
            "2020-01-01 17:20|2020-01-02 08:05|2020-01-03 23:59:59.9",
            "daily",
            "2020-01-01",
            "2020-01-04",
        ),
        ("-5|0|5", "integer-time", "-5", "10"),
        ("999|1000|1001", "integer-time", "999", "1002"),
    ] {
        let data = read_dates(dates.split('|'), "date = 'date'");
        assert!(data.is_ok(), "{dates}: {data:?}");
        let expected = format!("{frequency} from {first}, 0 gaps, next {next}");
        assert_eq!(describe_calendar(data), expected, "{dates}");
    }
}

#[test]
fn invalid_or_irregular_dates_are_reported() {
    for (dates, expected) in [
        ("202011|202012|202013", "`202013` is not a date"),
        ("29-Jan|30-Jan|31-Jan|01-Feb|02-Feb|03-Feb", "`29-Jan` has no year"),
        ("2020-01-01 10:00|2020-01-01 25:00", "`2020-01-01 25:00` is not a date"),
        ("2020-01-01 10:00Z|2020-01-01 11:00", "`2020-01-01 11:00` has no offset"),
        ("2020-01-01 10:00|2020-01-01 11:00|2020-01-01 11:00", "second value for 2020-01-01 11:00"),
        ("1900-01-01 00:00:00|1900-01-01 00:00:01", "is too far from the present"),
        ("2020-01-01|2020-01-12|2020-02-03|2020-02-20", "are not a regular interval apart"),
    ] {
        let message = get_error_message(read_dates(dates.split('|'), "date = 'date'"));
        assert!(message.contains(expected), "{dates}: {message}");
    }
}

#[test]
fn closed_weekdays_are_not_periods() {
    let sunday = date(2023, 1, 1);
    for (weekdays, expected) in [
        (&[7, 1, 2, 3, 4][..], "sunday-to-thursday from 2023-01-01, 0 gaps, next 2023-03-12"),
        (&[1, 2, 3, 4, 5, 6], "monday-to-saturday from 2023-01-02, 0 gaps, next 2023-03-13"),
        (&[1, 3, 5], "monday-wednesday-friday from 2023-01-02, 0 gaps, next 2023-03-13"),
        (&[3, 6], "wednesday-saturday from 2023-01-04, 0 gaps, next 2023-03-15"),
    ] {
        assert_eq!(describe_calendar(read_dates(list_days(sunday, 70, weekdays), "")), expected);
    }
}

#[test]
fn a_rare_weekend_date_is_left_out_unless_the_frequency_is_daily() {
    let mut days = list_days(date(2023, 1, 2), 70, &[1, 2, 3, 4, 5]);
    days.push(date(2023, 2, 4));
    let data = read_dates(&days, "");
    assert!(data.as_ref().unwrap().layout.contains("left out `2023-02-04`"));
    assert_eq!(describe_calendar(data), "business-daily from 2023-01-02, 0 gaps, next 2023-03-13");
    let daily = describe_calendar(read_dates(&days, "frequency = 'daily'"));
    assert_eq!(daily, "daily from 2023-01-02, 17 gaps, next 2023-03-11");
}

#[test]
fn a_weekday_that_has_recently_opened_is_a_period() {
    let mut days = list_days(date(2021, 1, 4), 700, &[1, 2, 3, 4, 5, 6]);
    days.extend(list_days(date(2022, 11, 14), 21, &[7]));
    assert_eq!(read_dates(days, "").unwrap().frequency, Frequency::Daily);
}

#[test]
fn four_weeks_are_distinguished_from_a_weekday_of_each_month() {
    let first = date(2020, 1, 3);
    let every_four_weeks = describe_calendar(read_dates(first.series(4.weeks()).take(30), ""));
    assert_eq!(every_four_weeks, "4-weekly from 2020-01-03, 0 gaps, next 2022-04-22");
    let months = || first.series(1.month()).take(30);
    let fridays = months().map(|it| it.nth_weekday_of_month(1, first.weekday()).unwrap());
    let monthly = describe_calendar(read_dates(fridays, ""));
    assert_eq!(monthly, "monthly from 2020-01, 0 gaps, next 2022-07");
    let paydays = months().flat_map(|it| [it + 12.days(), it.last_of_month()]);
    let semi_monthly = describe_calendar(read_dates(paydays, ""));
    assert_eq!(semi_monthly, "semi-monthly from 2020-01-15, 0 gaps, next 2022-07-15");
}

#[test]
fn every_spelling_of_zoned_hours_keeps_each_value_across_clock_changes() {
    let instants = list_instants("Europe/Berlin", date(2023, 3, 20), 60, 24 * 230);
    let zone_setting = "time_zone = 'europe/berlin'";
    let expected = read_dates(&instants, "").unwrap();
    assert!(expected.columns[0].series.values().iter().copied().eq((0..24 * 230).map(f64::from)));
    assert_eq!(
        describe_calendar(Ok(expected.clone())),
        "hourly from 2023-03-20 00:00+01:00, 0 gaps, next 2023-11-05 00:00+01:00"
    );
    for data in [
        read_dates(instants.iter().map(|it| it.strftime("%F %T%:z")), ""),
        read_dates(instants.iter().map(|it| it.timestamp()), zone_setting),
        read_dates(instants.iter().map(|it| it.datetime()), zone_setting),
    ] {
        let data = data.unwrap();
        assert_eq!((data.frequency, &data.columns), (expected.frequency, &expected.columns));
    }
    let reversed = read_dates(instants.iter().rev().map(|it| it.datetime()), zone_setting).unwrap();
    assert!(reversed.columns[0].series.values().is_sorted_by(|a, b| *a == b + 1.0));
}

#[test]
fn local_times_without_a_zone_have_a_gap_in_spring_and_a_mean_in_autumn() {
    let instants = list_instants("America/New_York", date(2023, 3, 1), 30, 48 * 260);
    let data = read_dates(instants.iter().map(|it| it.datetime()), "").unwrap();
    let get_value =
        |time: DateTime| data.columns[0].series.get_value(data.frequency.get_period_of_time(time));
    assert!(get_value(date(2023, 3, 12).at(2, 30, 0, 0)).is_nan());
    let autumn = date(2023, 11, 5);
    assert_eq!(get_value(autumn.at(1, 0, 0, 0)), get_value(autumn.at(0, 30, 0, 0)) + 2.0);
    assert!(data.layout.contains("averaged"), "{}", data.layout);
    let skipped = read_dates(["2023-03-12 01:00", "2023-03-12 02:00"], "time_zone = 'US/Eastern'");
    assert!(get_error_message(skipped).contains("`2023-03-12 02:00` does not occur in US/Eastern"));
}

#[test]
fn steps_of_several_hours_follow_the_local_clock() {
    let times = date(2023, 3, 20).at(0, 0, 0, 0).series(6.hours()).take(60);
    let data = read_dates(times.map(|time| time.in_tz("Europe/Berlin").unwrap()), "");
    let expected = "6-hourly from 2023-03-20 00:00+01:00, 0 gaps, next 2023-04-04 00:00+02:00";
    assert_eq!(describe_calendar(data), expected);
}

#[test]
fn local_midnights_in_utc_keep_their_local_dates() {
    for zone in ["Europe/Berlin", "Europe/London", "Asia/Kolkata", "Australia/Sydney", "US/Pacific"]
    {
        for (step, expected) in [
            (1.day(), "daily from 2020-01-01, 0 gaps, next 2020-04-30"),
            (1.month(), "monthly from 2020-01, 0 gaps, next 2030-01"),
        ] {
            let days = date(2020, 1, 1).series(step).take(120);
            let data = read_dates(days.map(|day| day.in_tz(zone).unwrap().timestamp()), "");
            assert_eq!(describe_calendar(data), expected, "{zone}");
        }
    }
}

#[test]
fn a_closing_time_or_noon_in_utc_keeps_its_date() {
    let first = date(2023, 1, 2);
    let closes = list_days(first, 28, &[1, 2, 3, 4, 5]).into_iter();
    let data = read_dates(closes.map(|day| format!("{day}T21:00:00Z")), "");
    assert_eq!(describe_calendar(data), "business-daily from 2023-01-02, 0 gaps, next 2023-01-30");
    for (time, options) in [("12:00Z", ""), ("23:00", ""), ("23:00Z", "time_zone = 'UTC'")] {
        let data =
            read_dates(first.series(1.day()).take(9).map(|it| format!("{it} {time}")), options);
        assert_eq!(describe_calendar(data), "daily from 2023-01-02, 0 gaps, next 2023-01-11");
    }
}

#[test]
fn closed_hours_are_not_periods_unless_the_step_is_set() {
    for day_count in [12, 82] {
        let days = list_days(date(2023, 2, 6), day_count, &[1, 2, 3, 4, 5]);
        let times = days.iter().flat_map(|day| day.at(9, 30, 0, 0).series(1.hour()).take(7));
        let times = times.map(|time| time.in_tz("America/New_York").unwrap()).collect_vec();
        let data = read_dates(&times, "").unwrap();
        let (frequency, series) = (data.frequency, &data.columns[0].series);
        assert_eq!(series.values().len(), times.len());
        assert_eq!(frequency.list_default_seasons(), [7.0, 35.0]);
        let monday = days[days.len() - 1] + 3.days();
        assert_eq!(frequency.get_local_time(series.end() + 1), Some(monday.at(9, 30, 0, 0)));
        let hourly = read_dates(&times, "frequency = 'hourly'").unwrap().frequency;
        assert_eq!(hourly.list_default_seasons(), [24.0, 168.0]);
    }
}

#[test]
fn imprecise_timestamps_take_the_nearest_round_step() {
    let times = date(2023, 5, 1).at(0, 0, 0, 0).series(5.minutes()).zip(0..500_i64);
    let data =
        read_dates(times.map(|(time, index)| time + (index * index % 23 - 11).seconds()), "");
    let expected = "5-minute from 2023-05-01 00:00, 0 gaps, next 2023-05-02 17:40";
    assert_eq!(describe_calendar(data), expected);
}

#[test]
fn a_date_in_a_study_covers_the_hours_of_its_zone() {
    let instants = list_instants("Europe/Berlin", date(2023, 3, 20), 60, 48);
    let frequency = read_dates(&instants, "").unwrap().frequency;
    for (text, first, count) in [
        ("2023-03-26", "2023-03-26 00:00+01:00", 23),
        ("2023-10", "2023-10-01 00:00+02:00", 31 * 24 + 1),
        ("2023-10-29 05:00", "2023-10-29 05:00+01:00", 1),
        ("2023-10-29T01:00:00Z", "2023-10-29 02:00+01:00", 1),
    ] {
        let (from, to) = parse_period(text, frequency).unwrap();
        assert_eq!((&*frequency.format_period(from), to - from + 1), (first, count));
    }
}

#[test]
fn the_name_of_a_frequency_setting_is_parsed_as_that_setting() {
    let spellings = "4_seconds|minutely|10_minutes|15min|half_hourly|hourly|6 hours|3 days|weekly|\
        fortnightly|4 weeks|business_daily|Sun to Thu|mon,wed,fri|semi-monthly|3-per-month|\
        2 months|half-yearly|yearly|5 years|integer";
    let settings = spellings.split('|').map(|it| it.parse::<FrequencySetting>().unwrap());
    assert_eq!(settings.clone().map(String::from).unique().count(), 21);
    settings.for_each(|setting| assert_eq!(String::from(setting).parse(), Ok(setting)));
    for text in ["", "0 days", "99999 years", "hourlyy", "mon to", "7 per month"] {
        assert!(text.parse::<FrequencySetting>().is_err(), "{text}");
    }
}

#[test]
fn a_monash_file_may_have_any_frequency_attributes_and_horizon() {
    let read_monash =
        |text: &str| read_dataset_from_bytes("f.tsf", text.as_bytes(), &ReadOptions::default());
    let text = "@attribute city string\n@attribute kind string\n@attribute start date\n\
        @frequency NAME\n@horizon 48\n@missing true\n@data\n\
        Oslo:rain:2012-10-13 00-00-01:1,?,3\nOslo:sun:2012-10-13 01-00-01:4\n";
    for (name, expected) in [
        ("4_seconds", "4-second from 2012-10-13 00:00:01, 1 gaps, next 2012-10-13 00:00:13"),
        ("minutely", "1-minute from 2012-10-13 00:00, 1 gaps, next 2012-10-13 00:03"),
        ("10_minutes", "10-minute from 2012-10-13 00:00, 1 gaps, next 2012-10-13 00:30"),
        ("half_hourly", "half-hourly from 2012-10-13 00:00, 1 gaps, next 2012-10-13 01:30"),
    ] {
        assert_eq!(describe_calendar(read_monash(&text.replace("NAME", name))), expected);
    }
    let data = read_monash(&text.replace("NAME", "hourly")).unwrap();
    assert_eq!((data.horizon, data.is_undated), (Some(48), false));
    assert_eq!(data.columns[1].attributes[1], ("kind".into(), "sun".into()));
    assert!(summarise_dataset(Ok(data)).ends_with("Oslo/sun 2012-10-13 01:00 [4.0]"));
    let undated = read_monash("@attribute name string\n@data\nN1:5,6\n");
    assert!(undated.as_ref().unwrap().is_undated);
    assert_eq!(summarise_dataset(undated), "integer-time: N1 1 [5.0, 6.0]");
}

#[test]
fn files_with_different_open_days_or_offsets_share_a_calendar() {
    let read_files = |files: [Vec<String>; 2]| {
        let directory = tempfile::tempdir().unwrap();
        for (name, dates) in ["a", "b"].into_iter().zip(&files) {
            let rows = dates.iter().map(|date| format!("{date},1\n")).join("");
            let path = directory.path().join(format!("{name}.csv"));
            std::fs::write(path, format!("date,{name}\n{rows}")).unwrap();
        }
        let data = read_dataset(directory.path(), &ReadOptions::default());
        for (column, dates) in data.as_ref().unwrap().columns.iter().zip(&files) {
            assert_eq!(column.series.values().len() - column.series.count_gaps(), dates.len());
        }
        describe_calendar(data)
    };
    let format_days = |weekdays| {
        list_days(date(2023, 1, 2), 28, weekdays).iter().map(Date::to_string).collect_vec()
    };
    assert_eq!(
        read_files([format_days(&[1, 2, 3, 4]), format_days(&[1, 2, 3, 4, 5])]),
        "business-daily from 2023-01-02, 3 gaps, next 2023-01-27"
    );
    assert_eq!(
        read_files([format_days(&[1, 2, 3, 4, 5]), format_days(&[7, 1, 2, 3, 4])]),
        "daily from 2023-01-02, 6 gaps, next 2023-01-28"
    );
    let format_hours = |count| {
        let instants = list_instants("Europe/Berlin", date(2023, 3, 25), 60, count);
        instants.iter().map(|it| it.strftime("%F %T%:z").to_string()).collect_vec()
    };
    assert_eq!(
        read_files([format_hours(26), format_hours(72)]),
        "hourly from 2023-03-25 00:00+01:00, 0 gaps, next 2023-03-26 03:00+02:00"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 200,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_calendar_with_gaps_is_inferred_from_its_own_labels(
        name in prop::sample::select(vec![
            "10 seconds", "15 minutes", "hourly", "12 hours", "daily", "3 days", "weekly", "2 weeks",
            "4 weeks", "sun to thu", "tue to sat", "semi-monthly", "3 per month", "monthly",
            "4 months", "half-yearly", "annual", "2 years",
        ]),
        day_offset in 0..3000_i32,
        gaps in prop::collection::vec(1..59_i32, 0..4),
    ) {
        let day = date(2001, 1, 1) + day_offset.days();
        let frequency = name.parse::<FrequencySetting>().unwrap().to_frequency(day);
        let first = frequency.get_period(day);
        let periods = (0..60).filter(|it| !gaps.contains(it)).map(|it: Period| first + it);
        for labels in [Frequency::format_period, Frequency::format_start] {
            let data = read_dates(periods.clone().map(|it| labels(frequency, it)), "").unwrap();
            let series = &data.columns[0].series;
            prop_assert_eq!((data.frequency, series.start(), series.end()), (frequency, first, first + 59));
            prop_assert_eq!(parse_period(&labels(frequency, first), frequency).unwrap().0, first);
        }
    }

    #[test]
    fn arbitrary_times_give_data_or_an_input_error(
        dates in prop::collection::vec(
            "(-?[0-9]{1,19}|[12][0-9]{3}\\.[0-9]{1,4}|[0-9]{1,2}/[0-9]/[0-9]{2}|\
             (2023-10-2[89]|9999-12-31|1000-01-01)[ T]0[0-3]:[03]0(Z|\\+0[12]:00)?)",
            1..4,
        ),
        options in prop::sample::select(vec!["", "time_zone = 'Europe/Berlin'", "frequency = '9 hours'"]),
    ) {
        let result = read_dates(dates, &format!("date = 'date'\n{options}"));
        prop_assert!(matches!(result, Ok(_) | Err(Error::Input(_))));
    }
}
