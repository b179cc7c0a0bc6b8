//! Time to the second. It is stored and sent as RFC 3339, and a date alone means the start of that
//! day in UTC.

use std::fmt;
use std::str::FromStr;
use std::time::UNIX_EPOCH;

use mcpolicy_policy::allowlist::{Timestamp, date};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
#[schema(value_type = String, example = "2027-06-30T00:00:00Z", description = "RFC 3339, or a date, which means 00:00 UTC")]
pub struct Time(pub Timestamp);

impl Time {
    pub fn now() -> Self {
        Self(
            UNIX_EPOCH
                .elapsed()
                .map_or(0, |since| since.as_secs().cast_signed()),
        )
    }

    pub fn plus(self, seconds: i64) -> Self {
        Self(self.0 + seconds)
    }

    pub fn start_of_day(self) -> Self {
        Self(self.0 - self.0.rem_euclid(DAY))
    }

    pub fn date(self) -> String {
        date(self.0)
    }

    /// `2027-06-30 14:05 UTC`
    pub fn readable(self) -> String {
        format!(
            "{} UTC",
            self.to_string()
                .replace('T', " ")
                .get(..16)
                .unwrap_or_default()
        )
    }

    pub fn sql(self) -> OffsetDateTime {
        OffsetDateTime::from_unix_timestamp(self.0).unwrap_or(OffsetDateTime::UNIX_EPOCH)
    }
}

impl From<OffsetDateTime> for Time {
    fn from(time: OffsetDateTime) -> Self {
        Self(time.unix_timestamp())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.sql().format(&Rfc3339).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = match text.split_once('T') {
            // In a query, an offset's `+` that was not escaped arrives as a space.
            Some(_) => text.replace(' ', "+"),
            None if text.len() == "2027-06-30".len() => format!("{text}T00:00:00Z"),
            None => text.to_owned(),
        };
        let time = OffsetDateTime::parse(&text, &Rfc3339)
            .ok()
            .filter(|time| (1970..9000).contains(&time.year()));
        time.map(Self::from)
            .ok_or("write a date such as `2027-06-30`, or a time such as `2027-06-30T12:00:00Z`")
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
