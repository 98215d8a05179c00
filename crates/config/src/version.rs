//! Version numbers, and the constraints on them that providers, modules and `required_version` use.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use terrane_diagnostics::{Diagnostic, Span};
use terrane_value::{Type, Value, convert};

/// Missing parts of the number are zero. Printed with all three.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version {
    number: [u64; 3],
    prerelease: String,
    build: String,
}

impl Version {
    pub const fn new(major: u64, minor: u64, patch: u64) -> Version {
        Version { number: [major, minor, patch], prerelease: String::new(), build: String::new() }
    }

    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    /// Also says how many parts of the number were written.
    fn parse(text: &str) -> Option<(Version, usize)> {
        let (text, build) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (text, prerelease) = split_suffix(text, '-')?;
        let mut number = [0; 3];
        for (index, part) in text.split('.').enumerate() {
            *number.get_mut(index)? = part.parse().ok()?;
        }
        Some((Version { number, prerelease: prerelease.into(), build: build.into() }, text.split('.').count()))
    }

    /// The order of Semantic Versioning, in which the build does not count.
    fn precedence(&self, other: &Version) -> Ordering {
        fn words(text: &str) -> impl Iterator<Item = Result<u64, &str>> {
            text.split('.').map(|word| word.parse().map_err(|_| word))
        }
        let by_number = self.number.cmp(&other.number).then(other.is_prerelease().cmp(&self.is_prerelease()));
        by_number.then_with(|| words(&self.prerelease).cmp(words(&other.prerelease)))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, parts: usize) -> fmt::Result {
        write!(f, "{}", self.number[0])?;
        self.number[1..parts].iter().try_for_each(|part| write!(f, ".{part}"))?;
        let mut suffixes =
            [('-', &self.prerelease), ('+', &self.build)].into_iter().filter(|(_, text)| !text.is_empty());
        suffixes.try_for_each(|(marker, text)| write!(f, "{marker}{text}"))
    }
}

fn split_suffix(text: &str, marker: char) -> Option<(&str, &str)> {
    let Some((start, suffix)) = text.split_once(marker) else { return Some((text, "")) };
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
    suffix.split('.').all(is_word).then_some((start, suffix))
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Version, String> {
        let parsed = Version::parse(text).map(|(version, _)| version);
        parsed.ok_or_else(|| format!("\"{text}\" is not a version number such as 1.2.3."))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Version) -> Ordering {
        self.precedence(other).then_with(|| (&self.prerelease, &self.build).cmp(&(&other.prerelease, &other.build)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Version) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 3)
    }
}

/// In the order in which a lock file lists constraints on one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Greater,
    AtLeast,
    Equal,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    /// `~> 1`, which has an upper bound for providers only.
    MajorAlone,
    AtMost,
    Less,
    NotEqual,
}

/// A symbol comes before any that it starts with.
const SYMBOLS: [(&str, Operator); 8] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::SameMinor),
    (">", Operator::Greater),
    ("<", Operator::Less),
    ("=", Operator::Equal),
    ("", Operator::Equal),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Constraint {
    bound: Version,
    operator: Operator,
}

impl Constraint {
    fn parse(text: &str) -> Option<Constraint> {
        let (rest, operator) =
            SYMBOLS.iter().find_map(|(symbol, operator)| Some((text.strip_prefix(symbol)?, *operator)))?;
        let (bound, parts) = Version::parse(rest.trim_start())?;
        let operator = match (operator, parts) {
            (Operator::SameMinor, 1) => Operator::MajorAlone,
            (Operator::SameMinor, 2) => Operator::SameMajor,
            _ => operator,
        };
        Some(Constraint { bound, operator })
    }

    fn holds(&self, version: &Version) -> bool {
        let order = version.precedence(&self.bound);
        let shares = |parts: usize| order.is_ge() && version.number[..parts] == self.bound.number[..parts];
        match self.operator {
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Equal => order.is_eq() && (self.bound.build.is_empty() || self.bound.build == version.build),
            Operator::SameMinor => shares(2),
            Operator::SameMajor | Operator::MajorAlone => shares(1),
            Operator::AtMost => order.is_le(),
            Operator::Less => order.is_lt(),
            Operator::NotEqual => order.is_ne(),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (symbol, parts) = match self.operator {
            Operator::Equal => return self.bound.fmt(f),
            Operator::SameMajor | Operator::MajorAlone => ("~>", 2),
            operator => (SYMBOLS.iter().find(|(_, listed)| *listed == operator).map_or("", |(symbol, _)| symbol), 3),
        };
        write!(f, "{symbol} ")?;
        self.bound.write(f, parts)
    }
}

/// All must hold. Printed as a lock file has them: complete, sorted, and each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints(Vec<Constraint>);

impl Constraints {
    /// Reads the value of a `version` argument. Null allows every version.
    pub fn from_value(value: &Value, span: Span) -> Result<Constraints, Diagnostic> {
        let invalid = |detail: String| Diagnostic::error("Invalid version constraint").at(span).detail(detail);
        let text = convert(value, &Type::String).map_err(|_| invalid("This must be a string.".to_owned()))?;
        text.as_str().map_or(Ok(Constraints::default()), str::parse).map_err(invalid)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, more: &Constraints) {
        self.0.extend_from_slice(&more.0);
    }

    /// The version that one of them names exactly.
    pub fn exact(&self) -> Option<&Version> {
        self.0.iter().find(|constraint| constraint.operator == Operator::Equal).map(|constraint| &constraint.bound)
    }

    /// The rule for providers. A prerelease must be named exactly.
    pub fn allows(&self, version: &Version) -> bool {
        self.allows_by(version, |constraint| constraint.holds(version))
    }

    /// The rule for modules and `required_version`, where `~> 1` allows 2.0 too.
    pub fn allows_loosely(&self, version: &Version) -> bool {
        self.allows_by(version, |constraint| match constraint.operator {
            Operator::MajorAlone => *version >= constraint.bound,
            _ => constraint.holds(version),
        })
    }

    fn allows_by(&self, version: &Version, holds: impl Fn(&Constraint) -> bool) -> bool {
        self.0.iter().all(holds) && (!version.is_prerelease() || self.exact().is_some())
    }
}

impl FromStr for Constraints {
    type Err = String;

    fn from_str(text: &str) -> Result<Constraints, String> {
        let parts = text.split(',').map(str::trim).filter(|_| !text.trim().is_empty());
        let invalid = |part| format!("\"{part}\" is not a version constraint such as \">= 1.2\" or \"~> 1.2.3\".");
        parts
            .map(|part| Constraint::parse(part).ok_or_else(|| invalid(part)))
            .collect::<Result<_, _>>()
            .map(Constraints)
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sorted: Vec<&Constraint> = self.0.iter().collect();
        sorted.sort();
        let mut texts: Vec<String> = sorted.iter().map(ToString::to_string).collect();
        texts.dedup();
        f.write_str(&texts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn newest(constraints: &str) -> Option<String> {
        let constraints: Constraints = constraints.parse().unwrap();
        let all = ["1.0.0", "1.2.0", "1.2.9", "1.10.0", "2.0.0", "2.1.0-beta1"].map(|text| text.parse().unwrap());
        all.into_iter().filter(|version| constraints.allows(version)).max().map(|version| version.to_string())
    }

    #[test]
    fn each_operator_selects_as_the_peers_do() {
        let cases = [("", "2.0.0"), ("= 1.2", "1.2.0"), ("~> 1", "1.10.0"), ("~>1.2.0", "1.2.9"), ("< 1.10", "1.2.9")];
        for (constraints, expected) in cases.into_iter().chain([("2.1.0-beta1", "2.1.0-beta1")]) {
            assert_eq!(newest(constraints).as_deref(), Some(expected), "{constraints}");
        }
        assert_eq!(newest(">= 2.0.1"), None);
        assert!("~> 1".parse::<Constraints>().unwrap().allows_loosely(&Version::new(2, 0, 0)));
    }

    #[test]
    fn constraints_print_as_in_a_lock_file() {
        let constraints: Constraints = "< 4, ~> 3.1, >= 3, != 3.2.0, >=3.0, ~> 3".parse().unwrap();
        assert_eq!(constraints.to_string(), ">= 3.0.0, ~> 3.0, ~> 3.1, != 3.2.0, < 4.0.0");
    }

    #[test]
    fn prereleases_order_by_their_words() {
        let ordered = ["1.0.0-2", "1.0.0-10", "1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-beta", "1.0.0"];
        assert!(ordered.map(|text| text.parse::<Version>().unwrap()).is_sorted());
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in ["latest", "1.2.3.4", ">= 1,", "=> 1", "1.x", "1.0-", "1.0-a/b", ">= 1 < 2", "99999999999999999999"]
        {
            assert!(text.parse::<Constraints>().is_err(), "{text}");
        }
    }
}
