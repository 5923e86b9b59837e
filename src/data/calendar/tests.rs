use jiff::civil::date;

use super::Frequency::*;
use super::*;

fn make_intraday(step: u32, zone: Option<&str>, open_slots: &[(u32, u32)]) -> Frequency {
    let (zone, is_civil) = (zone.map(String::from), !open_slots.is_empty());
    let spec = ClockSpec { step, phase: 0, zone, is_civil, open_slots: open_slots.into() };
    Intraday(spec.try_into().unwrap())
}

fn list_date_frequencies() -> Vec<Frequency> {
    let mut frequencies = vec![Annual, Quarterly, Monthly, Weekly(0), Weekly(5), Daily];
    frequencies.extend([BusinessDaily, Months(Stride::new(6, 0)), Months(Stride::new(60, 12))]);
    frequencies.extend([2, 14, 28].map(|length| Days(Stride::new(length, 11))));
    frequencies.extend((1..127).map(|mask| OpenDays(mask.try_into().unwrap())));
    let masks = [1 | 1 << 14, 1 << 14 | 1 << 27, 1 | 1 << 10 | 1 << 20];
    frequencies.extend(masks.map(|mask| DaysOfMonth(mask.try_into().unwrap())));
    frequencies
}

#[test]
fn start_date_is_the_first_day_of_its_period() {
    for frequency in list_date_frequencies() {
        let first = frequency.get_period(date(1968, 2, 27));
        for period in first..first + 900 {
            let day = frequency.get_start_date(period);
            assert_eq!(frequency.get_period(day), period, "{frequency}");
            assert_eq!(frequency.get_period(day.yesterday().unwrap()), period - 1, "{frequency}");
        }
    }
}

#[test]
fn periods_and_calendars_are_read_back_from_their_stored_form() {
    let office_hours = [(9, 12), (13, 17), (33, 41), (129, 132)];
    let others = [
        make_intraday(4, None, &[]),
        make_intraday(1800, Some("Australia/Lord_Howe"), &[]),
        make_intraday(3600, Some("Europe/Berlin"), &[]),
        make_intraday(3600, Some("America/New_York"), &office_hours),
        Integer(Stride::new(5, 2)),
    ];
    for frequency in list_date_frequencies().into_iter().chain(others) {
        let json = serde_json::to_string(&frequency).unwrap();
        assert_eq!(serde_json::from_str::<Frequency>(&json).unwrap(), frequency);
        let first = frequency.get_period(date(2019, 10, 1));
        for period in first..first + if frequency.is_intraday() { 9000 } else { 50 } {
            let time = frequency.encode_period(period);
            assert_eq!(frequency.decode_period(time), period, "{json}");
            assert_eq!(frequency.decode_period(time - 1), period - 1, "{json}");
        }
        for period in [Period::MIN, Period::MAX] {
            assert!(!frequency.format_period(period).is_empty());
        }
    }
}

#[test]
fn monday_follows_friday_on_the_business_calendar() {
    let friday = BusinessDaily.get_period(date(2024, 3, 1));
    assert_eq!(BusinessDaily.format_period(friday + 1), "2024-03-04");
}

#[test]
fn a_repeated_hour_is_two_periods_with_one_local_time() {
    let hourly = make_intraday(3600, Some("Europe/Berlin"), &[]);
    let first = hourly.get_period_of_time(date(2023, 10, 29).at(2, 0, 0, 0));
    assert_eq!(hourly.get_local_time(first), hourly.get_local_time(first + 1));
    assert_eq!(hourly.format_start(first), "2023-10-29T02:00:00+02:00");
    assert_eq!(hourly.format_period(first + 1), "2023-10-29 02:00+01:00");
}

#[test]
fn default_seasons_are_the_cycles_of_the_calendar() {
    let weekday_hours: Vec<_> = (0..5).map(|day| (24 * day + 9, 24 * day + 17)).collect();
    for (frequency, name, seasons, periods_per_year) in [
        (Annual, "annual", &[][..], 1),
        (Months(Stride::new(6, 0)), "half-yearly", &[2.0], 2),
        (Days(Stride::new(28, 0)), "4-weekly", &[365.25 / 28.0], 13),
        (Weekly(0), "weekly", &[365.25 / 7.0], 52),
        (Daily, "daily", &[7.0, 365.25], 364),
        (
            OpenDays(0b100_1111.try_into().unwrap()),
            "sunday-to-thursday",
            &[5.0, 1826.25 / 7.0],
            260,
        ),
        (make_intraday(3600, None, &[]), "hourly", &[24.0, 168.0], 8736),
        (make_intraday(3600, None, &weekday_hours), "hourly", &[8.0, 40.0], 2080),
        (make_intraday(3600, None, &[(9, 17), (33, 37)]), "hourly", &[12.0], 624),
        (Integer(Stride::new(1, 0)), "integer-time", &[], 1),
    ] {
        assert_eq!(frequency.to_string(), name);
        assert_eq!(frequency.list_default_seasons(), seasons, "{name}");
        assert_eq!(frequency.get_periods_per_year(), periods_per_year, "{name}");
    }
}

#[test]
fn an_invalid_stored_calendar_is_an_error() {
    for json in [
        r#"{"open_days":128}"#,
        r#"{"days_of_month":0}"#,
        r#"{"days":{"length":0,"phase":0}}"#,
        r#"{"intraday":{"step":0}}"#,
        r#"{"intraday":{"step":3600,"zone":"Europe/Nowhere"}}"#,
        r#"{"intraday":{"step":3600,"open_slots":[[9,169]]}}"#,
    ] {
        assert!(serde_json::from_str::<Frequency>(json).is_err(), "{json}");
    }
}
