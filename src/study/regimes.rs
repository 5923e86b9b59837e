//! The `regimes` key: the NBER's recessions, or the study's own spans.

use itertools::Itertools;
use serde::Deserialize;
use toml::Value;

use super::builtin::NBER_CYCLES_CSV;
use super::document::Position;
use super::resolved::Regimes;
use super::scalar::{Scalar, parse_span};
use crate::data::{Frequency, Period, parse_period};
use crate::{Error, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RegimesTable {
    name: String,
    otherwise: Option<String>,
    spans: Vec<(Scalar, Scalar)>,
}

pub(super) fn resolve_regimes(
    value: &Value,
    position: &Position<'_>,
    frequency: Frequency,
) -> Result<Regimes> {
    let table: RegimesTable = match value.as_str() {
        Some("nber") => return load_nber_regimes(frequency),
        Some(name) => {
            return Err(position.locate_error(Error::unknown_name("regimes", name, ["nber"])));
        }
        None => position.deserialise_entry(value, "name")?,
    };
    let spans = table.spans.iter().enumerate().map(|(index, (from, to))| {
        let pair_position = position.join_key("spans").join_index(index);
        let positions = [0, 1].map(|side| pair_position.join_index(side));
        let span = parse_span([Some(from), Some(to)], positions, frequency)?;
        Ok::<_, Error>((span.from.unwrap_or(Period::MIN), span.to.unwrap_or(Period::MAX)))
    });
    let outside = table.otherwise.unwrap_or_else(|| "other".into());
    Ok(Regimes { inside: table.name, outside, spans: spans.try_collect()? })
}

/// A recession runs from the month after the peak through the trough.
fn load_nber_regimes(frequency: Frequency) -> Result<Regimes> {
    let parse_recession = |cycle: csv::Result<(String, String)>| {
        let (peak, trough) = cycle.map_err(Error::failed)?;
        let (peak_month, _) = parse_period(&peak, Frequency::Monthly)?;
        let start_date = Frequency::Monthly.get_start_date(peak_month + 1);
        Ok((frequency.get_period(start_date), parse_period(&trough, frequency)?.1))
    };
    let mut reader = csv::Reader::from_reader(NBER_CYCLES_CSV);
    let spans = reader.deserialize().map(parse_recession).collect::<Result<_>>()?;
    Ok(Regimes { inside: "recession".into(), outside: "expansion".into(), spans })
}
