//! Dates and times, to and from their text.

use std::fmt::Write;

use chrono::format::{Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, NaiveDate, Timelike};

use super::number::split_digits;

pub(crate) const DAY_MICROS: i64 = 86_400_000_000;

/// Spellings in which day and month cannot be mistaken for each other.
const UNAMBIGUOUS: [&str; 6] =
    ["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y"];

/// A date, perhaps with a time of day, perhaps with a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ParsedTime {
    /// Since 1970 began: in UTC if `zoned`.
    pub micros: i64,
    /// It has a time of day.
    pub timed: bool,
    pub zoned: bool,
    /// Digits finer than a microsecond were dropped.
    pub cut: bool,
}

impl ParsedTime {
    #[inline]
    pub fn iso(text: &[u8]) -> Option<Self> {
        let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, rest @ ..] = text else {
            return Self::with_signed_year(text);
        };
        let year = pair(*y0, *y1, 99)? * 100 + pair(*y2, *y3, 99)?;
        let (month, day) = (pair(*m0, *m1, 12)?, pair(*d0, *d1, 31)?);
        Self::on(NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?).at(rest)
    }

    /// ISO's spelling of a year before 0 or after 9999, as in `+10000-01-01`.
    fn with_signed_year(text: &[u8]) -> Option<Self> {
        let [sign @ (b'+' | b'-'), rest @ ..] = text else { return None };
        let (year, [b'-', m0, m1, b'-', d0, d1, rest @ ..]) = split_digits(rest) else {
            return None;
        };
        let year: i32 = str::from_utf8(year).ok().filter(|year| year.len() >= 4)?.parse().ok()?;
        let year = if *sign == b'-' { -year } else { year };
        let (month, day) = (pair(*m0, *m1, 12)?, pair(*d0, *d1, 31)?);
        let date = NaiveDate::from_ymd_opt(year, month as u32, day as u32);
        Self::on(date.filter(|_| !(0..=9999).contains(&year))?).at(rest)
    }

    /// `2024/03/04`, `4 Mar 2024` and the like.
    pub fn unambiguous(text: &[u8]) -> Option<Self> {
        UNAMBIGUOUS.iter().find_map(|format| Self::formatted(text, StrftimeItems::new(format)))
    }

    /// A format that has no time of day may be followed by one in ISO's spelling.
    pub fn formatted<'a, I: std::borrow::Borrow<Item<'a>>>(
        text: &[u8],
        format: impl Iterator<Item = I> + Clone,
    ) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, format.clone()).ok()?;
        let date = parsed.to_naive_date().ok()?;
        // chrono would read the 24 of 03/04/24 as a year of the first century.
        let full_year = { format }.any(|i| matches!(i.borrow(), Item::Numeric(Numeric::Year, _)));
        if full_year && date.year() < 1000 && !text.contains(&format!("{:04}", date.year())) {
            return None;
        }
        if parsed.hour_mod_12().is_none() {
            return Self::on(date).at(rest.as_bytes());
        }
        let time = parsed.to_naive_time().ok()?;
        let nanos = i64::from(time.nanosecond());
        let offset = i64::from(parsed.offset().unwrap_or(0));
        let seconds = i64::from(time.num_seconds_from_midnight()) - offset;
        (rest.is_empty() && nanos < 1_000_000_000).then(|| Self {
            micros: Self::on(date).micros + seconds * 1_000_000 + nanos / 1000,
            timed: true,
            zoned: parsed.offset().is_some(),
            cut: nanos % 1000 != 0,
        })
    }

    fn on(date: NaiveDate) -> Self {
        let days = i64::from(date.num_days_from_ce()) - 719_163;
        Self { micros: days * DAY_MICROS, timed: false, zoned: false, cut: false }
    }

    /// Adds the time of day and the zone that follow a date.
    fn at(mut self, text: &[u8]) -> Option<Self> {
        let (hour, text) = match text {
            [] => return Some(self),
            [b'T' | b't' | b' ', h0, h1, b':', rest @ ..] => (pair(*h0, *h1, 23)?, rest),
            [b' ', h, b':', rest @ ..] => (pair(b'0', *h, 9)?, rest),
            _ => return None,
        };
        let (minute, mut rest) = text.split_first_chunk::<2>()?;
        let mut seconds = hour * 3600 + pair(minute[0], minute[1], 59)? * 60;
        if let [b':', s0, s1, after @ ..] = rest {
            seconds += pair(*s0, *s1, 59)?;
            rest = after;
            if let [b'.' | b',', after @ ..] = rest {
                let fraction;
                (fraction, rest) = split_digits(after);
                fraction.first()?;
                let digit = |place| fraction.get(place).map_or(0, |d: &u8| i64::from(d - b'0'));
                self.micros += (0..6).fold(0, |micros, place| micros * 10 + digit(place));
                self.cut = fraction.iter().skip(6).any(|digit| *digit != b'0');
            }
        }
        if !rest.is_empty() {
            seconds -= offset_seconds(rest.strip_prefix(b" ").unwrap_or(rest))?;
            self.zoned = true;
        }
        self.micros += seconds * 1_000_000;
        self.timed = true;
        Some(self)
    }
}

fn offset_seconds(zone: &[u8]) -> Option<i64> {
    let (sign, hours, rest) = match zone {
        b"Z" | b"z" | b"UTC" => return Some(0),
        [b'+', h0, h1, rest @ ..] => (1, pair(*h0, *h1, 23)?, rest),
        [b'-', h0, h1, rest @ ..] => (-1, pair(*h0, *h1, 23)?, rest),
        _ => return None,
    };
    let minutes = match rest {
        [] => 0,
        [b':', m0, m1] | [m0, m1] => pair(*m0, *m1, 59)?,
        _ => return None,
    };
    Some(sign * (hours * 3600 + minutes * 60))
}

fn pair(tens: u8, ones: u8, max: i64) -> Option<i64> {
    (tens.is_ascii_digit() && ones.is_ascii_digit())
        .then(|| i64::from(tens - b'0') * 10 + i64::from(ones - b'0'))
        .filter(|value| *value <= max)
}

/// The year of a day since 1970, and a date with its month and its day of the month.
fn calendar(days: i64) -> (i64, NaiveDate) {
    // A column holds dates far beyond chrono's range, but the calendar repeats every 400 years.
    const CYCLE_DAYS: i64 = 146_097;
    let day_of_era = days.rem_euclid(CYCLE_DAYS) as i32 + 719_163;
    let date = NaiveDate::from_num_days_from_ce_opt(day_of_era).unwrap_or_default();
    (i64::from(date.year()) + days.div_euclid(CYCLE_DAYS) * 400, date)
}

pub(crate) fn year_and_month(days: i64) -> (i64, u32) {
    let (year, date) = calendar(days);
    (year, date.month())
}

pub(crate) fn write_date(out: &mut String, days: i64) {
    let (year, date) = calendar(days);
    if (0..=9999).contains(&year) {
        push_pairs(out, [("", year / 100), ("", year % 100)]);
    } else {
        let _ = write!(out, "{year:+05}");
    }
    push_pairs(out, [("-", date.month().into()), ("-", date.day().into())]);
}

/// Appends each number as two digits, after its separator. It is several times as fast as `write!`.
#[inline(always)]
fn push_pairs<const N: usize>(out: &mut String, pairs: [(&str, i64); N]) {
    for (separator, number) in pairs {
        out.push_str(separator);
        out.push(char::from(b'0' + number as u8 / 10 % 10));
        out.push(char::from(b'0' + number as u8 % 10));
    }
}

pub(crate) fn write_date_time(out: &mut String, micros: i64) {
    write_date(out, micros.div_euclid(DAY_MICROS));
    let of_day = micros.rem_euclid(DAY_MICROS);
    let (seconds, fraction) = (of_day / 1_000_000, of_day % 1_000_000);
    push_pairs(out, [("T", seconds / 3600), (":", seconds / 60 % 60), (":", seconds % 60)]);
    let _ = match fraction {
        0 => Ok(()),
        _ if fraction % 1000 == 0 => write!(out, ".{:03}", fraction / 1000),
        _ => write!(out, ".{fraction:06}"),
    };
}
