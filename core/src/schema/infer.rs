//! Finds the type that holds all of a column's values: a first one, or a widening of its own.

use super::Type;
use super::number::{Number, plain_integer};
use super::value::{Parser, Value};

/// A double holds every number of up to this many digits.
const DOUBLE_DIGITS: usize = 15;

/// What a file's format says about a value, beyond its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    /// Nothing, as in CSV.
    None,
    /// It is a string, in a format that has no dates.
    StringOrTime,
    String,
    Nested,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    Exact,
    /// Digits finer than a microsecond will be dropped.
    Cut,
    /// The value has made a string of a new column, which had this type or none.
    BecameString {
        from: Option<Type>,
    },
    Misfit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Inference {
    /// The type that the result must be, or widen from. Without one, the text alone decides.
    base: Option<Type>,
    /// What holds the values so far. While text alone decides, `Long` stands for any number.
    current: Option<Type>,
    numbers: Numbers,
    /// No stored value has the type yet, so a conflict can make it a string without a rewrite.
    fresh: bool,
}

/// What the numbers so far need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Numbers {
    whole_digits: i64,
    places: i64,
    beyond_int: bool,
    beyond_long: bool,
    fractional: bool,
    scientific: bool,
    beyond_double: bool,
}

impl Inference {
    pub fn stored(ty: Type) -> Self {
        Self { base: Some(ty), current: Some(ty), ..Self::default() }
    }

    /// `None` until there has been a value.
    pub fn ty(&self) -> Option<Type> {
        match self.current {
            Some(Type::Long) if self.base.is_none() => Some(self.numbers.first_type()),
            current => current,
        }
    }

    /// The type that it was given, by the table or by a file that has types.
    #[inline]
    pub fn base(&self) -> Option<Type> {
        self.base
    }

    /// Whether the type is `string`, and no value can change that.
    pub fn is_string(&self) -> bool {
        self.current == Some(Type::String)
    }

    /// Takes in values of a type that holds all those before them.
    pub fn adopt(&mut self, ty: Type) {
        *self = Self { fresh: self.fresh || self.base.is_none(), ..Self::stored(ty) };
    }

    /// Takes in one value. A misfit does not change the type.
    pub fn observe(&mut self, text: &[u8], hint: Hint, parser: &Parser) -> Fit {
        let (Some(base), Some(current)) = (self.base, self.current) else {
            return self.observe_first(text, hint, parser);
        };
        let mut value = parser.parse(text, current);
        let may_become_double = base.may_become_double() && !parser.declared && !parser.exact;
        if may_become_double && text.len() > DOUBLE_DIGITS {
            // Seventeen digits with an exponent are how a double is printed.
            let is_double = |it: Number| {
                it.fits_double() || (it.scientific && it.to_printed_double().is_some())
            };
            self.numbers.beyond_double |= !parser.number_for(text, base).is_none_or(is_double);
        }
        if value.is_none() || current != base {
            let mut numbers = self.numbers;
            let wider = match base {
                Type::Float => Some(Type::Double),
                Type::LocalDate => Some(Type::LocalDateTime),
                _ => parser.number_for(text, base).and_then(|number| {
                    numbers.add(number);
                    let fits = may_become_double && numbers.fractional && !numbers.beyond_double;
                    let exact =
                        numbers.widening(base).or_else(|| numbers.more_places(base, parser));
                    exact.or(fits.then_some(Type::Double))
                }),
            };
            value = wider.and_then(|wider| parser.parse(text, wider));
            if value.is_some() {
                (self.current, self.numbers) = (wider, numbers);
            }
        }
        match value {
            Some(Value::Cut(_)) => Fit::Cut,
            Some(_) => Fit::Exact,
            None if self.fresh && base != Type::Binary => {
                self.adopt(Type::String);
                Fit::BecameString { from: Some(current) }
            }
            None => Fit::Misfit,
        }
    }

    fn observe_first(&mut self, text: &[u8], hint: Hint, parser: &Parser) -> Fit {
        if self.current == Some(Type::String) {
            return Fit::Exact;
        }
        let time = || parser.time(text).filter(|time| !(time.cut && parser.exact));
        let mut fit = Fit::Exact;
        let ty = if hint == Hint::Nested {
            Type::Json
        } else if hint == Hint::String {
            Type::String
        } else if let Some(time) = time() {
            fit = if time.cut { Fit::Cut } else { fit };
            match (time.zoned, time.timed) {
                (true, _) => Type::Instant,
                (_, true) => Type::LocalDateTime,
                _ => Type::LocalDate,
            }
        } else if hint == Hint::StringOrTime {
            Type::String
        } else if self.add_number(text, parser) {
            Type::Long
        } else if parser.boolean(text).is_some() {
            Type::Boolean
        } else {
            Type::String
        };
        let from = self.current;
        self.current = Some(match from {
            None => ty,
            Some(current) if current == ty || ty.widens_to(current) => current,
            Some(current) if current.widens_to(ty) => ty,
            Some(_) => Type::String,
        });
        if self.current == Some(Type::String) { Fit::BecameString { from } } else { fit }
    }

    fn add_number(&mut self, text: &[u8], parser: &Parser) -> bool {
        if text.len() <= 15
            && let Some(integer) = plain_integer(text)
        {
            let digits = text.len() as i64 - i64::from(integer <= 0);
            self.numbers.whole_digits = self.numbers.whole_digits.max(digits);
            return true;
        }
        let number = parser.number_for(text, Type::Long).filter(|_| text.trim_ascii() == text);
        let Some(number) = number else { return false };
        self.numbers.add(number);
        self.numbers.beyond_double = self.numbers.beyond_double || !number.fits_double();
        true
    }
}

impl Type {
    /// Whether a column of this inferred type may hold floating-point numbers that so far happened
    /// to have few places. If it becomes a `double`, the rewrite checks each stored value.
    fn may_become_double(self) -> bool {
        self == Self::Long || self.is_big_decimal()
    }
}

impl Numbers {
    fn add(&mut self, number: Number) {
        let long = number.to_long();
        self.whole_digits = self.whole_digits.max(number.whole_digits());
        self.places = self.places.max(number.places());
        self.beyond_int |= long.is_none_or(|long| i32::try_from(long).is_err());
        self.beyond_long |= long.is_none();
        self.fractional |= number.fractional;
        self.scientific |= number.scientific;
    }

    fn first_type(&self) -> Type {
        if !self.fractional && !self.beyond_long {
            return Type::Long;
        }
        let double = self.scientific && !self.beyond_double;
        big_decimal(self.whole_digits, self.places, self.fractional).unwrap_or(if double {
            Type::Double
        } else {
            Type::String
        })
    }

    fn widening(&self, base: Type) -> Option<Type> {
        let (whole_digits, places) = base.digits()?;
        let whole_digits = self.whole_digits.max(whole_digits.into());
        let places = self.places.max(places.into());
        match base {
            Type::Decimal { .. } => {
                let precision = u8::try_from(whole_digits + places).ok()?;
                (precision <= Type::MAX_PRECISION)
                    .then_some(Type::Decimal { precision, scale: places as u8 })
            }
            _ if self.beyond_long => big_decimal(whole_digits, places, places > 0),
            Type::Short | Type::Int if !self.beyond_int => Some(Type::Int),
            _ => Some(Type::Long),
        }
    }

    /// An inferred `bigdecimal` has room for more places only at the cost of whole digits that its
    /// stored values hardly ever use. The rewrite of the files checks each one.
    fn more_places(&self, base: Type, parser: &Parser) -> Option<Type> {
        const KEPT_WHOLE_DIGITS: i64 = 16;
        let (_, places) = base.digits().filter(|_| base.is_big_decimal() && !parser.declared)?;
        let places = self.places.max(places.into());
        big_decimal(self.whole_digits.max(KEPT_WHOLE_DIGITS), places, true)
    }
}

/// The decimal of 38 digits, with ten places for fractions unless the values need more or fewer.
fn big_decimal(whole_digits: i64, places: i64, fractional: bool) -> Option<Type> {
    let room = i64::from(Type::MAX_PRECISION) - whole_digits;
    let scale = if fractional { places.max(room.min(10)) } else { 0 };
    (scale <= room).then_some(Type::Decimal { precision: Type::MAX_PRECISION, scale: scale as u8 })
}
