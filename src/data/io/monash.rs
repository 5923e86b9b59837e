//! Reads the `.tsf` format of the Monash forecasting archive: a header, then one series per line.

use std::io::{BufRead, BufReader, Read};
use std::num::NonZero;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use jiff::civil::{Date, DateTime, date};

use super::collection::CellPayload;
use super::formats::text::open_decoded_stream;
use super::frequency_setting::FrequencySetting;
use super::inference::get_nearest_period;
use super::limits;
use super::options::DecimalMark;
use super::parsing::dates::ParsedDate;
use super::source::{CellPosition, SourceTable, quote_cell};
use crate::Result;
use crate::data::calendar::{clamp_to_period, get_civil_time};
use crate::data::{Clock, ClockSpec, Column, Dataset, Frequency, Period, Series};

/// The start that the archive's reference loader gives to a series without a date attribute.
const DEFAULT_START_DATE: Date = date(1900, 1, 1);

#[derive(Default)]
struct MonashHeader {
    attributes: Vec<MonashAttribute>,
    frequency: Option<FrequencySetting>,
    horizon: Option<NonZero<usize>>,
    /// Whether the `@data` line has been read.
    is_complete: bool,
}

struct MonashAttribute {
    name: Arc<str>,
    is_date: bool,
}

struct MonashSeries {
    line: u64,
    /// The name and text of each attribute that is not a date.
    attributes: Vec<(Arc<str>, Arc<str>)>,
    start: Option<DateTime>,
    values: Vec<f64>,
}

pub(super) fn read_monash(table: &SourceTable<'_>, payload: CellPayload) -> Result<Dataset> {
    let (header, all_series) = read_lines(table, payload)?;
    let first_series =
        all_series.first().ok_or_else(|| table.make_read_error("no series follows `@data`"))?;
    let frequency = header.resolve_frequency(table, first_series.start)?;
    let is_undated = first_series.start.is_none() || matches!(frequency, Frequency::Integer(_));
    let names = name_series(table, &all_series)?;
    let build_column = |(name, MonashSeries { line, attributes, start, values })| {
        let start = find_start_period(frequency, start).ok_or_else(|| {
            let message = format!("the start is too far from the present for {frequency} data");
            table.make_cell_error(CellPosition { line, column: 0 }, message).with_help("correct it")
        })?;
        Ok(Column { name, attributes, series: Series::new(start, values), ..Column::default() })
    };
    let columns = names.into_iter().zip(all_series).map(build_column).collect::<Result<_>>()?;
    let horizon = header.horizon.map(NonZero::get);
    let layout = if is_undated { "Monash, undated" } else { "Monash" };
    Ok(Dataset { is_undated, horizon, ..Dataset::new(frequency, columns, layout.into()) })
}

fn read_lines(
    table: &SourceTable<'_>,
    payload: CellPayload,
) -> Result<(MonashHeader, Vec<MonashSeries>)> {
    let mut header = MonashHeader { frequency: table.options.frequency, ..MonashHeader::default() };
    let (mut all_series, mut value_count) = (Vec::new(), 0);
    let (mut reader, mut bytes) = (BufReader::new(open_decoded_stream(table)?), Vec::new());
    for line in 1.. {
        bytes.clear();
        let limit = if header.is_complete { limits::SERIES_LINE_BYTES } else { limits::ROW_BYTES };
        let mut limited_reader = reader.by_ref().take(limit.maximum + 1);
        match table.map_read_error(limited_reader.read_until(b'\n', &mut bytes))? as u64 {
            0 => break,
            length if length > limit.maximum => return Err(limit.make_row_error(&table.name, line)),
            _ => {}
        }
        // Some of the archive's comments are not UTF-8.
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim();
        if text.is_empty() || text.starts_with('#') {
            continue;
        } else if !header.is_complete {
            header.parse_line(table, text, CellPosition { line, column: 0 })?;
            continue;
        }
        let series = header.parse_series(table, text, line, payload)?;
        value_count += series.values.len() as u64;
        all_series.push(series);
        limits::VALUES.check_count(&table.name, value_count)?;
        limits::SERIES.check_count(&table.name, all_series.len() as u64)?;
    }
    Ok((header, all_series))
}

/// Names each series by its first attribute or, if those repeat, by all of its attributes.
fn name_series(table: &SourceTable<'_>, all_series: &[MonashSeries]) -> Result<Vec<String>> {
    let list_names = |attribute_count| {
        let get_name = |(index, series): (usize, &MonashSeries)| match series.attributes.len() {
            0 => format!("T{}", index + 1),
            _ => series.attributes.iter().take(attribute_count).map(|(_, text)| text).join("/"),
        };
        let names = all_series.iter().enumerate().map(get_name).collect_vec();
        let mut seen_names = HashSet::default();
        match names.iter().position(|name| !seen_names.insert(name)) {
            Some(index) => Err((all_series[index].line, quote_cell(&names[index]))),
            None => Ok(names),
        }
    };
    list_names(1).or_else(|_| list_names(usize::MAX)).map_err(|(line, name)| {
        table
            .make_cell_error(
                CellPosition { line, column: 0 },
                format!("duplicate series name {name}"),
            )
            .with_help("give each series a unique name")
    })
}

/// Returns `None` if `start` is beyond the range of periods.
fn find_start_period(frequency: Frequency, start: Option<DateTime>) -> Option<Period> {
    match (frequency, start) {
        (Frequency::Integer(_), _) => Some(1),
        (Frequency::Intraday(_), None) => Some(0),
        (Frequency::Intraday(clock), Some(start)) => {
            let index = clock.get_index_of_local_time(start);
            Some(clamp_to_period(index)).filter(|&period| i64::from(period) == index)
        }
        (_, start) => {
            Some(get_nearest_period(frequency, start.map_or(DEFAULT_START_DATE, DateTime::date)))
        }
    }
}

impl MonashHeader {
    fn parse_line(
        &mut self,
        table: &SourceTable<'_>,
        text: &str,
        position: CellPosition,
    ) -> Result<()> {
        let make_error =
            |message: String, help: &str| table.make_cell_error(position, message).with_help(help);
        let words = text.split_whitespace().take(4).collect_vec();
        match (&*words[0].to_lowercase(), &words[1..]) {
            ("@attribute", &[name, data_type]) => {
                let is_date = data_type.eq_ignore_ascii_case("date");
                self.attributes.push(MonashAttribute { name: name.into(), is_date });
            }
            ("@frequency", [name]) if self.frequency.is_none() => {
                self.frequency = Some(name.parse().map_err(|_| {
                    let message = format!("{} is not a frequency", quote_cell(name));
                    make_error(message, "write it like yearly, daily, half_hourly or 10_minutes")
                })?);
            }
            ("@horizon", [count]) => {
                self.horizon = Some(count.parse().map_err(|_| {
                    let message = format!("{} is not a horizon", quote_cell(count));
                    make_error(message, "write a positive integer")
                })?);
            }
            ("@data", []) => self.is_complete = true,
            _ if text.starts_with('@') => {}
            _ => {
                let message = format!("unexpected line {} before `@data`", quote_cell(text));
                return Err(make_error(message, "start comments with #"));
            }
        }
        Ok(())
    }

    /// A file with neither a frequency nor dates has integer time.
    fn resolve_frequency(
        &self,
        table: &SourceTable<'_>,
        first_start: Option<DateTime>,
    ) -> Result<Frequency> {
        let setting = self.frequency.or(first_start.is_none().then_some(FrequencySetting::Integer));
        let setting = setting.ok_or_else(|| {
            table
                .make_read_error("it has no `@frequency`")
                .with_help("set `frequency` under [data]")
        })?;
        let (FrequencySetting::Seconds(step), Some(start)) = (setting, first_start) else {
            return Ok(setting.to_frequency(first_start.map_or(DEFAULT_START_DATE, DateTime::date)));
        };
        // The archive writes midnight as 00-00-01, so the seconds of a start are not a phase.
        let minutes = 60 * start.hour() as u32 + start.minute() as u32;
        let seconds = if step < 60 { start.second() as u32 } else { 0 };
        let zone = table.options.time_zone.as_ref().map(|zone| zone.as_str().into());
        let spec =
            ClockSpec { step, phase: (60 * minutes + seconds) % step, zone, ..<_>::default() };
        table.map_read_error(Clock::try_from(spec)).map(Frequency::Intraday)
    }

    fn parse_series(
        &self,
        table: &SourceTable<'_>,
        text: &str,
        line: u64,
        payload: CellPayload,
    ) -> Result<MonashSeries> {
        let (actual_count, attribute_count) = (text.matches(':').count(), self.attributes.len());
        let get_position = |column| CellPosition { line, column };
        if actual_count != attribute_count {
            let message =
                format!("there are {actual_count} attributes, but {attribute_count} are declared");
            return Err(table
                .make_cell_error(get_position(0), message)
                .with_help("end each attribute with a colon, and use no other colons"));
        }
        let fields = text.split(':').map(str::trim).collect_vec();
        let start = self.attributes.iter().position(|it| it.is_date).map(|column| {
            parse_start(fields[column])
                .ok_or_else(|| table.make_date_error(get_position(column), fields[column]))
        });
        let parse_value = |(index, cell): (usize, &str)| {
            limits::SPAN.check_count(&table.name, index as u64 + 1)?;
            let position = get_position(attribute_count + index);
            let value = table.parse_value(position, cell.trim(), DecimalMark::Point)?;
            Ok(payload.encode_cell(value, position))
        };
        let values = fields[attribute_count].split(',').enumerate().map(parse_value);
        let attributes = self.attributes.iter().zip(&fields).filter(|(it, _)| !it.is_date);
        Ok(MonashSeries {
            line,
            attributes: attributes.map(|(it, &text)| (it.name.clone(), text.into())).collect(),
            start: start.transpose()?,
            values: values.collect::<Result<_>>()?,
        })
    }
}

/// Parses the archive's `2010-07-01 00-30-00`, or a date in any other unambiguous notation.
fn parse_start(text: &str) -> Option<DateTime> {
    DateTime::strptime("%Y-%m-%d %H-%M-%S", text).ok().or_else(|| {
        Some(get_civil_time(ParsedDate::parse_unambiguous(text).ok()?.get_civil_second()))
    })
}
