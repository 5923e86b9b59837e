//! `parse_period` never panics, and the label of a parsed period parses to the same period.

#![no_main]

use graveyard::data::{ClockSpec, Frequency, Stride, parse_period};

libfuzzer_sys::fuzz_target!(|text: &str| {
    use Frequency::{Annual, BusinessDaily, Daily, Integer, Intraday, Monthly, Months, Quarterly};
    let hours = Intraday(ClockSpec { step: 3600, ..ClockSpec::default() }.try_into().unwrap());
    let others = [Months(Stride::new(6, 0)), hours, Integer(Stride::new(5, 2))];
    for frequency in [Annual, Quarterly, Monthly, Daily, BusinessDaily].into_iter().chain(others) {
        if let Ok((first, _)) = parse_period(text, frequency) {
            let label = frequency.format_period(first);
            // A period at the limit of four-digit years can start outside them.
            if label.starts_with(['0', '-']) || label.starts_with("9999") {
                continue;
            }
            assert_eq!(parse_period(&label, frequency).ok(), Some((first, first)), "{label}");
        }
    }
});
