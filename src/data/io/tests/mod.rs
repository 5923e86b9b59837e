mod batches;
mod calendars;
mod date_conventions;
mod directories;
mod errors;
mod formats;
mod layouts;
mod publishers;

use itertools::Itertools;

use super::*;
use crate::data::Column;

/// The reference table, of which most tests read a variant.
const PRICES: &str = "date,a,b\n2020-01,1.5,10\n2020-02,2.5,\n2020-03,1234.5,-30\n";

fn read_csv(text: &str, options: &str) -> Result<Dataset> {
    read_dataset_from_bytes("f.csv", text.as_bytes(), &toml::from_str(options).unwrap())
}

/// Formats the frequency, and each series with its start and values.
fn summarise_dataset(data: Result<Dataset>) -> String {
    let Dataset { frequency, columns, .. } = data.unwrap();
    let format_column = |Column { name, member, series, .. }: &Column| {
        let name = member.iter().chain([name]).join("/");
        format!("{name} {} {:?}", frequency.format_period(series.start()), series.values())
    };
    format!("{frequency}: {}", columns.iter().map(format_column).join("; "))
}

fn summarise_csv(text: &str) -> String {
    summarise_dataset(read_csv(text, ""))
}

/// Returns the message of an input error, and checks that it has help unless it is a read error.
fn get_error_message(data: Result<Dataset>) -> String {
    let Err(Error::Input(error)) = data else { panic!("expected an input error: {data:?}") };
    assert!(error.help.is_some() || error.message.starts_with("cannot read"), "{}", error.message);
    error.message
}

/// Builds a table with one value for each of `dates`, which are separated by `|`.
fn make_csv_with_dates(dates: &str) -> String {
    format!("date,a\n{}", dates.split('|').map(|date| format!("\"{date}\",1\n")).join(""))
}
