//! The value of the `time_zone` setting.

use serde::{Deserialize, Serialize};

use crate::data::calendar::{format_offset, parse_time_zone};

/// The name of a valid time zone, such as `Europe/Berlin`, or a fixed offset such as `+05:30`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TimeZoneSetting(String);

impl TimeZoneSetting {
    /// Returns the name, in the letter case of the time zone database.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for TimeZoneSetting {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let zone = parse_time_zone(&name)?;
        match (zone.iana_name(), zone.to_fixed_offset()) {
            (Some(name), _) => Ok(Self(name.into())),
            (None, Ok(offset)) => Ok(Self(format_offset(offset.seconds()))),
            _ => Err(format!("the time zone `{name}` must be a name such as Europe/Berlin")),
        }
    }
}
