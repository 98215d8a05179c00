//! Numbers: binary floating point whose precision belongs to each value, with a fast path for integers.
//!
//! Text gives 512 bits, a machine integer 64 and a machine float 53. A result has its operands' greater precision.

mod decimal;
mod float;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashu_int::{IBig, UBig};

pub use decimal::Notation;
use float::Float;

const TEXT_PRECISION: u32 = 512;
const INTEGER_PRECISION: u32 = 64;
const DOUBLE_PRECISION: u32 = 53;

/// Numbers lie between ten to this power and its inverse. Each is written out in full, so far larger ones are useless.
const MAX_DECIMAL_EXPONENT: i64 = 20_000;

#[derive(Clone)]
pub struct Number(Repr);

#[derive(Clone)]
enum Repr {
    /// The value fits in `precision` bits.
    Int {
        value: i64,
        precision: u32,
    },
    /// Any other finite number, negative zero included.
    Float(Arc<Float>),
    Infinite {
        negative: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberError {
    Malformed,
    OutOfRange,
    /// Such as zero divided by zero.
    Undefined,
}

impl fmt::Display for NumberError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            NumberError::Malformed => f.write_str("this is not a decimal number"),
            NumberError::OutOfRange => {
                write!(f, "the number's size is outside the limits of 1e-{0} and 1e{0}", MAX_DECIMAL_EXPONENT)
            }
            NumberError::Undefined => f.write_str("the result is not defined"),
        }
    }
}

impl std::error::Error for NumberError {}

type Outcome = Result<Number, NumberError>;

impl Number {
    pub fn infinity(negative: bool) -> Number {
        Number(Repr::Infinite { negative })
    }

    /// Decimal text with an optional sign, fraction and exponent, or `Inf`.
    pub fn parse(text: &str) -> Outcome {
        match text.parse::<i64>() {
            Ok(value) if value != 0 || !text.starts_with('-') => {
                Ok(Number(Repr::Int { value, precision: TEXT_PRECISION }))
            }
            _ => decimal::parse(text),
        }
    }

    /// `None` for NaN.
    pub fn from_f64(value: f64) -> Option<Number> {
        match value {
            _ if value.is_nan() => None,
            _ if value.is_infinite() => Some(Number::infinity(value < 0.0)),
            _ => Some(Number::from_float(Float::from_f64(value))),
        }
    }

    /// Exact, with as much precision as that takes.
    pub fn from_integer(value: IBig) -> Outcome {
        let precision = float::bits(&float::magnitude(&value)).clamp(INTEGER_PRECISION.into(), u32::MAX.into());
        Number::checked(Float::from_signed(value, 0, precision as u32))
    }

    fn from_float(float: Float) -> Number {
        match float.as_small_integer() {
            Some(value) => Number(Repr::Int { value, precision: float.precision }),
            None => Number(Repr::Float(Arc::new(float))),
        }
    }

    fn checked(float: Float) -> Outcome {
        let in_range = float.magnitude_exponent().abs() <= MAX_DECIMAL_EXPONENT * 3322 / 1000 + 1;
        if in_range { Ok(Number::from_float(float)) } else { Err(NumberError::OutOfRange) }
    }

    /// `None` for an infinity.
    fn float(&self) -> Option<Arc<Float>> {
        match &self.0 {
            Repr::Int { value, precision } => Some(Arc::new(Float::from_signed(IBig::from(*value), 0, *precision))),
            Repr::Float(float) => Some(float.clone()),
            Repr::Infinite { .. } => None,
        }
    }

    pub(crate) fn precision(&self) -> u32 {
        match &self.0 {
            Repr::Int { precision, .. } => *precision,
            Repr::Float(float) => float.precision,
            Repr::Infinite { .. } => DOUBLE_PRECISION,
        }
    }

    pub(crate) fn has_double_precision(&self) -> bool {
        self.precision() == DOUBLE_PRECISION
    }

    /// The value, if it is whole and fits.
    pub fn as_i64(&self) -> Option<i64> {
        match &self.0 {
            Repr::Int { value, .. } => Some(*value),
            Repr::Float(float) if float.is_integer() => i64::try_from(float.truncated()).ok(),
            _ => None,
        }
    }

    /// The whole part. `None` for an infinity.
    pub fn to_integer(&self) -> Option<IBig> {
        Some(self.float()?.truncated())
    }

    /// The nearest machine float.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Repr::Int { value, .. } => *value as f64,
            Repr::Float(float) => float.to_f64(),
            Repr::Infinite { negative: true } => f64::NEG_INFINITY,
            Repr::Infinite { negative: false } => f64::INFINITY,
        }
    }

    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Repr::Int { .. } => true,
            Repr::Float(float) => float.is_integer(),
            Repr::Infinite { .. } => false,
        }
    }

    /// The approximate distance between the decimal point and the first significant digit; 0 for a machine integer.
    pub(crate) fn estimate_magnitude_digits(&self) -> u64 {
        match &self.0 {
            Repr::Float(float) => (float::bits(&float.mantissa) + float.exponent).unsigned_abs() * 3 / 10,
            _ => 0,
        }
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Repr::Infinite { .. })
    }

    pub fn is_zero(&self) -> bool {
        self.as_i64() == Some(0)
    }

    /// Below zero, which negative zero is not.
    pub fn is_negative(&self) -> bool {
        self.has_minus_sign() && !self.is_zero()
    }

    pub(crate) fn has_minus_sign(&self) -> bool {
        match &self.0 {
            Repr::Int { value, .. } => *value < 0,
            Repr::Float(float) => float.negative,
            Repr::Infinite { negative } => *negative,
        }
    }

    pub fn negate(&self) -> Number {
        match self.float() {
            Some(float) => Number::from_float(Float { negative: !float.negative, ..Float::clone(&float) }),
            None => Number::infinity(!self.has_minus_sign()),
        }
    }

    pub fn abs(&self) -> Number {
        if self.has_minus_sign() { self.negate() } else { self.clone() }
    }

    /// Keeps the precision.
    pub fn floor(&self) -> Number {
        self.round_towards(true)
    }

    /// Keeps the precision.
    pub fn ceil(&self) -> Number {
        self.round_towards(false)
    }

    fn round_towards(&self, negative: bool) -> Number {
        let Repr::Float(float) = &self.0 else { return self.clone() };
        let away = !float.is_integer() && float.negative == negative;
        let step = IBig::from(i8::from(away) * if negative { -1 } else { 1 });
        Number::from_float(Float::from_signed(float.truncated() + step, 0, float.precision))
    }

    /// Applies `operation` if both operands and its result are small integers.
    fn small(&self, other: &Number, operation: impl Fn(i64, i64) -> Option<i64>) -> Option<Number> {
        let (Repr::Int { value: a, .. }, Repr::Int { value: b, .. }) = (&self.0, &other.0) else { return None };
        let precision = self.precision().max(other.precision());
        operation(*a, *b).filter(|_| precision >= INTEGER_PRECISION).map(|value| Number(Repr::Int { value, precision }))
    }

    pub fn add(&self, other: &Number) -> Outcome {
        if let Some(sum) = self.small(other, i64::checked_add) {
            return Ok(sum);
        }
        match (self.float(), other.float()) {
            (Some(a), Some(b)) => Number::checked(a.add(&b, a.precision.max(b.precision))),
            (None, None) if self != other => Err(NumberError::Undefined),
            (None, _) => Ok(self.clone()),
            (_, None) => Ok(other.clone()),
        }
    }

    pub fn subtract(&self, other: &Number) -> Outcome {
        self.small(other, i64::checked_sub).map_or_else(|| self.add(&other.negate()), Ok)
    }

    /// The product gains whatever precision it needs, up to that of text.
    pub fn multiply(&self, other: &Number) -> Outcome {
        if let Some(product) = self.small(other, |a, b| a.checked_mul(b).filter(|p| *p != 0 || (a | b) >= 0)) {
            return Ok(product);
        }
        match (self.float(), other.float()) {
            (Some(a), Some(b)) => {
                let product = a.multiply(&b, TEXT_PRECISION);
                let precision = a.precision.max(b.precision).max(float::bits(&product.mantissa) as u32);
                Number::checked(Float { precision, ..product })
            }
            _ if self.is_zero() || other.is_zero() => Err(NumberError::Undefined),
            _ => Ok(Number::infinity(self.has_minus_sign() != other.has_minus_sign())),
        }
    }

    /// Anything but zero divided by zero is infinite.
    pub fn divide(&self, other: &Number) -> Outcome {
        let exact = |a: i64, b| a.checked_div(b).filter(|quotient| *quotient != 0 && a % b == 0);
        if let Some(quotient) = self.small(other, exact) {
            return Ok(quotient);
        }
        let negative = self.has_minus_sign() != other.has_minus_sign();
        match (self.float(), other.float()) {
            (None, None) => Err(NumberError::Undefined),
            _ if self.is_zero() && other.is_zero() => Err(NumberError::Undefined),
            (Some(a), None) => Number::checked(Float::new(negative, UBig::ZERO, 0, a.precision)),
            (Some(a), Some(b)) if !other.is_zero() => Number::checked(a.divide(&b, a.precision.max(b.precision))),
            _ => Ok(Number::infinity(negative)),
        }
    }

    /// Has the sign of `self`, and is `self` if `other` is zero.
    pub fn remainder(&self, other: &Number) -> Outcome {
        if other.is_zero() {
            return Ok(self.clone());
        }
        if let (Repr::Int { value, precision }, Repr::Int { value: divisor, .. }) = (&self.0, &other.0) {
            return Ok(Number(Repr::Int { value: value.wrapping_rem(*divisor), precision: *precision }));
        }
        let (a, b) = self.float().zip(other.float()).ok_or(NumberError::Undefined)?;
        let times = Float::from_signed(a.divide(&b, a.precision.max(b.precision)).truncated(), 0, a.precision);
        self.subtract(&Number::from_float(times.multiply(&b, a.precision)))
    }

    /// The exact order. Numbers of different precision can be `==` and yet differ here.
    pub fn compare(&self, other: &Number) -> Ordering {
        if let (Repr::Int { value: a, .. }, Repr::Int { value: b, .. }) = (&self.0, &other.0) {
            return a.cmp(b);
        }
        let side = |number: &Number| i8::from(number.is_infinite()) * if number.has_minus_sign() { -1 } else { 1 };
        match (self.float(), other.float()) {
            (Some(a), Some(b)) => a.compare(&b),
            _ => side(self).cmp(&side(other)),
        }
    }
}

/// Fractions are equal when they are written the same, so a provider's 0.1 equals the configuration's.
impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        let same_value = self.compare(other).is_eq();
        if self.precision() == other.precision() || self.is_integer() || other.is_integer() {
            return same_value;
        }
        self.to_string() == other.to_string()
    }
}

impl Eq for Number {}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(if self == other { Ordering::Equal } else { self.compare(other) })
    }
}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.as_i64() {
            Some(value) => value.hash(state),
            None if self.is_integer() => self.to_integer().hash(state),
            None => self.to_string().hash(state),
        }
    }
}

/// The fewest digits that identify the number at its precision, without an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Int { value, .. } => value.fmt(f),
            _ => f.write_str(&self.format(Notation::Fixed, None)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Number {
        Number(Repr::Int { value, precision: INTEGER_PRECISION })
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Number {
        let large = |_| Number::from_float(Float::from_signed(IBig::from(value), 0, INTEGER_PRECISION));
        i64::try_from(value).map_or_else(large, Number::from)
    }
}

impl std::str::FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Outcome {
        Number::parse(text)
    }
}
