//! Numbers, read from their text without passing through a float.

use std::fmt::Write;

/// The decimal mark and the thousands mark of a column's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum NumberFormat {
    /// `1234.5`, with no thousands mark.
    #[default]
    Plain,
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
    /// As `Plain`, except that `1.234` is no number, since its point may be a thousands mark.
    Unsettled,
}

/// The exact value `mantissa * 10^exponent`, and how it was spelled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Number {
    negative: bool,
    /// Has no trailing zero. Meaningless beyond [`MAX_DIGITS`].
    mantissa: u128,
    digits: i64,
    exponent: i64,
    /// `007`, `+5`, `-0` or `5.`: more likely a code than a quantity.
    pub padded: bool,
    /// Has a decimal mark or an exponent.
    pub fractional: bool,
    pub scientific: bool,
    pub grouped: bool,
}

const MAX_DIGITS: i64 = 38;

pub(super) const POWERS_OF_TEN: [u128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// The commonest case: up to 18 digits, spelled the one way that a program prints them.
pub(crate) fn plain_integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.len() > 18 || (*digits.first()? == b'0' && text.len() > 1) {
        return None;
    }
    let mut value = 0;
    for digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        value = value * 10 + i64::from(digit - b'0');
    }
    Some(if digits.len() < text.len() { -value } else { value })
}

/// The commonest case of a decimal, such as `-12.50`, in units of `scale`. The mark is a point.
pub(crate) fn plain_decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if digits.len() > 18 {
        return None;
    }
    let (mut value, mut point) = (0, None);
    for (at, byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value * 10 + u64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let whole = point.unwrap_or(digits.len());
    let places = digits.len().saturating_sub(whole + 1);
    let zeros = usize::from(scale).checked_sub(places)?;
    let negative = digits.len() < text.len();
    let padded = (whole > 1 && digits[0] == b'0')
        || (point.is_some() && places == 0)
        || (negative && value == 0);
    if padded || whole == 0 || whole + usize::from(scale) > usize::from(precision) {
        return None;
    }
    let value = (u128::from(value) * POWERS_OF_TEN[zeros]) as i128;
    Some(if negative { -value } else { value })
}

impl Number {
    pub fn parse(text: &[u8], numbers: NumberFormat) -> Option<Self> {
        if numbers == NumberFormat::Unsettled {
            return Self::parse(text, NumberFormat::Plain).filter(|_| !Self::reads_two_ways(text));
        }
        let mut number = Self::default();
        let (sign, text) = split_sign(text);
        number.negative = sign == Some(b'-');
        let (whole, mut rest) = split_digits(text);
        number.padded = sign == Some(b'+') || (whole.len() > 1 && whole[0] == b'0');
        number.append(whole);

        if numbers != NumberFormat::Plain && (1..=3).contains(&whole.len()) && whole[0] != b'0' {
            let thousands = if numbers == NumberFormat::Comma { "." } else { "," };
            let known = [thousands, " ", "'", "\u{a0}", "\u{202f}"].map(str::as_bytes);
            let mark = known.into_iter().find(|mark| rest.starts_with(mark));
            while let Some(after) = mark.and_then(|mark| rest.strip_prefix(mark)) {
                let (group, after) = split_digits(after);
                if group.len() != 3 {
                    return None;
                }
                number.append(group);
                (number.grouped, rest) = (true, after);
            }
        }

        let mut fraction: &[u8] = &[];
        if let Some(after) =
            rest.strip_prefix(if numbers == NumberFormat::Comma { b"," } else { b"." })
        {
            (fraction, rest) = split_digits(after);
            number.append(fraction);
            number.exponent -= fraction.len() as i64;
            number.fractional = true;
            number.padded |= fraction.is_empty();
        }
        if let [b'e' | b'E', power @ ..] = rest {
            let power: i32 = str::from_utf8(power).ok()?.parse().ok()?;
            number.exponent += i64::from(power);
            (number.fractional, number.scientific, rest) = (true, true, &[]);
        }
        if number.digits == 0 {
            number.exponent = 0;
            number.padded |= number.negative && !number.fractional;
        }
        (rest.is_empty() && whole.len() + fraction.len() > 0).then_some(number)
    }

    /// Whether `text` is one number with a decimal point and another with a decimal comma, as
    /// `1.234` and `1,234` are.
    pub fn reads_two_ways(text: &[u8]) -> bool {
        let formats = [NumberFormat::Point, NumberFormat::Comma];
        text.iter().any(|byte| b".,".contains(byte))
            && formats.iter().all(|format| Self::parse(text, *format).is_some())
    }

    /// Until the text is read, `exponent` counts the zeros that no other digit has followed.
    fn append(&mut self, digits: &[u8]) {
        for digit in digits.iter().map(|digit| digit - b'0') {
            if digit == 0 {
                self.exponent += i64::from(self.digits > 0);
                continue;
            }
            let shift = std::mem::take(&mut self.exponent) + 1;
            self.digits += shift;
            if self.digits <= MAX_DIGITS {
                self.mantissa = self.mantissa * POWERS_OF_TEN[shift as usize] + u128::from(digit);
            }
        }
    }

    /// The digits that it needs before the decimal mark.
    pub fn whole_digits(&self) -> i64 {
        (self.digits + self.exponent).max(0)
    }

    /// The digits that it needs after the decimal mark.
    pub fn places(&self) -> i64 {
        (-self.exponent).max(0)
    }

    pub fn to_decimal(self, precision: u8, scale: u8) -> Option<i128> {
        let (precision, scale) = (i64::from(precision), i64::from(scale));
        if self.places() > scale || self.whole_digits() > precision - scale {
            return None;
        }
        let value = (self.mantissa * POWERS_OF_TEN[(self.exponent + scale) as usize]) as i128;
        Some(if self.negative { -value } else { value })
    }

    pub fn to_long(self) -> Option<i64> {
        self.to_decimal(19, 0)?.try_into().ok()
    }

    pub fn fits_double(&self) -> bool {
        (self.digits <= 15 && self.exponent.abs() <= 290) || self.to_double().is_some()
    }

    /// The double that prints as these digits again, if there is one.
    pub fn to_double(self) -> Option<f64> {
        if self.digits <= 15 && self.exponent.abs() <= 22 {
            // Both operands are exact, so the one rounding is the correct one.
            let power = POWERS_OF_TEN[self.exponent.unsigned_abs() as usize] as f64;
            let mantissa = self.mantissa as u64 as f64;
            let value = if self.exponent < 0 { mantissa / power } else { mantissa * power };
            return Some(if self.negative { -value } else { value });
        }
        self.nearest().filter(|value: &f64| self.is_printed_by(value))
    }

    /// Also takes a fraction of 17 digits, whose last digit printers choose in different ways.
    pub fn to_printed_double(self) -> Option<f64> {
        let printed = (self.digits == 17 && self.exponent < 0).then(|| self.nearest()).flatten();
        printed.filter(|value: &f64| value.is_normal()).or_else(|| self.to_double())
    }

    pub fn to_float(self) -> Option<f32> {
        self.nearest().filter(|value: &f32| {
            (self.digits <= 6 && value.is_normal()) || self.is_printed_by(value)
        })
    }

    fn nearest<F: std::str::FromStr>(self) -> Option<F> {
        let sign = if self.negative { "-" } else { "" };
        let text = format!("{sign}{}e{}", self.mantissa, self.exponent);
        text.parse().ok().filter(|_| self.digits <= MAX_DIGITS)
    }

    fn is_printed_by(self, value: &impl std::fmt::LowerExp) -> bool {
        let same = |text: String| {
            Self::parse(text.as_bytes(), NumberFormat::Plain).is_some_and(|printed| {
                (printed.mantissa, printed.exponent) == (self.mantissa, self.exponent)
            })
        };
        let places = (self.digits - 1).max(0) as usize;
        same(format!("{value:e}")) || same(format!("{value:.places$e}"))
    }
}

/// Appends `unscaled` divided by ten to the power of `places`, with all those places.
pub(crate) fn write_decimal(out: &mut String, unscaled: i128, places: usize) {
    out.push_str(if unscaled < 0 { "-" } else { "" });
    // Writing to a string cannot fail.
    let _ = write!(out, "{:01$}", unscaled.unsigned_abs(), places + 1);
    if places > 0 {
        out.insert(out.len() - places, '.');
    }
}

fn split_sign(text: &[u8]) -> (Option<u8>, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (Some(*sign), rest),
        // Unicode's minus, which spreadsheets write in some languages.
        [0xe2, 0x88, 0x92, rest @ ..] => (Some(b'-'), rest),
        _ => (None, text),
    }
}

pub(crate) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}
