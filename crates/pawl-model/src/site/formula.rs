//! Arithmetic over a job's resources, priorities and waiting time, written as in Python.

use crate::Name;
use crate::value::Size;

const MOST_BYTES: usize = crate::bounds::FORMULA_BYTES;
const MOST_DEPTH: usize = 50;

/// A sum, kept as its terms so that each can be shown.
#[derive(Clone, Debug, Default)]
pub struct Formula {
    terms: Vec<(String, Expression)>,
    pub names: Vec<Name>,
    /// Some divisor is zero for every job.
    pub divides_by_zero: bool,
}

#[derive(Clone, Debug)]
enum Expression {
    Number(f64),
    Name(Name),
    Unary(fn(f64) -> f64, Box<Self>),
    Negative(Box<Self>),
    Binary(Kind, Operator, Box<[Self; 2]>),
    /// The condition, and the two results.
    Choice(Box<[Self; 3]>),
}

type Operator = fn(f64, f64) -> f64;

/// What an operator does to a linear expression.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Sum,
    Product,
    Quotient,
    Other,
}

fn truth(holds: bool) -> f64 {
    u8::from(holds).into()
}

/// From the loosest binding to the tightest. A sign comes before any that it starts with.
const LEVELS: [&[(&str, Kind, Operator)]; 5] = [
    &[("or", Kind::Other, |a, b| if a != 0.0 { a } else { b })],
    &[("and", Kind::Other, |a, b| if a != 0.0 { b } else { a })],
    &[
        ("<=", Kind::Other, |a, b| truth(a <= b)),
        (">=", Kind::Other, |a, b| truth(a >= b)),
        ("==", Kind::Other, |a, b| truth(a == b)),
        ("!=", Kind::Other, |a, b| truth(a != b)),
        ("<", Kind::Other, |a, b| truth(a < b)),
        (">", Kind::Other, |a, b| truth(a > b)),
    ],
    &[("+", Kind::Sum, |a, b| a + b), ("-", Kind::Sum, |a, b| a - b)],
    &[
        ("*", Kind::Product, |a, b| a * b),
        ("//", Kind::Other, |a, b| (a / b).floor()),
        ("/", Kind::Quotient, |a, b| a / b),
        ("%", Kind::Other, |a, b| a - b * (a / b).floor()),
    ],
];
const COMPARISON: usize = 2;
const PRODUCT: usize = 4;

impl Expression {
    fn value(&self, of: &dyn Fn(&str) -> f64) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Name(name) => of(name),
            Self::Unary(apply, inner) => apply(inner.value(of)),
            Self::Negative(inner) => -inner.value(of),
            Self::Binary(_, apply, both) => apply(both[0].value(of), both[1].value(of)),
            Self::Choice(parts) => parts[if parts[0].value(of) != 0.0 { 1 } else { 2 }].value(of),
        }
    }

    fn names(&self) -> Vec<Name> {
        match self {
            Self::Number(_) => Vec::new(),
            Self::Name(name) => vec![name.clone()],
            Self::Unary(_, inner) | Self::Negative(inner) => inner.names(),
            Self::Binary(_, _, both) => both.iter().flat_map(Self::names).collect(),
            Self::Choice(parts) => parts.iter().flat_map(Self::names).collect(),
        }
    }

    /// As a polynomial in its names. None if it is not written as one.
    fn degree(&self) -> Option<u32> {
        let of_constant = |inner: &Self| inner.degree().filter(|degree| *degree == 0);
        match self {
            Self::Number(_) => Some(0),
            Self::Name(_) => Some(1),
            Self::Negative(inner) => inner.degree(),
            Self::Unary(_, inner) => of_constant(inner),
            Self::Binary(Kind::Sum, _, both) => Some(both[0].degree()?.max(both[1].degree()?)),
            Self::Binary(Kind::Product, _, both) => Some(both[0].degree()? + both[1].degree()?),
            Self::Binary(Kind::Quotient, _, both) => Some(both[0].degree()? + of_constant(&both[1])?),
            Self::Binary(Kind::Other, _, both) => both.iter().map(of_constant).sum(),
            Self::Choice(parts) => parts.iter().map(of_constant).sum(),
        }
    }
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.".contains(c)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    names: Vec<Name>,
    divides_by_zero: bool,
}

impl Parser<'_> {
    fn eat(&mut self, sign: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(sign);
        let after = after.filter(|after| !(sign.starts_with(is_word_part) && after.starts_with(is_word_part)));
        let Some(after) = after else { return false };
        self.rest = after;
        true
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("{what} at its end"),
            rest => format!("{what} at {rest:.20}"),
        }
    }

    fn require(&mut self, sign: &str) -> Result<(), String> {
        if self.eat(sign) { Ok(()) } else { Err(self.expected(sign)) }
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Expression, String>) -> Result<Expression, String> {
        self.depth += 1;
        let inner = if self.depth > MOST_DEPTH { Err(format!("at most {MOST_DEPTH} levels")) } else { read(self) };
        self.depth -= 1;
        inner
    }

    fn whole(&mut self) -> Result<Expression, String> {
        let first = self.level(0)?;
        if !self.eat("if") {
            return Ok(first);
        }
        let condition = self.level(0)?;
        self.require("else")?;
        Ok(Expression::Choice(Box::new([condition, first, self.nested(Self::whole)?])))
    }

    fn level(&mut self, level: usize) -> Result<Expression, String> {
        let Some(operators) = LEVELS.get(level) else { return self.signed() };
        if level == COMPARISON && self.eat("not") {
            return Ok(Expression::Unary(|a| truth(a == 0.0), Box::new(self.nested(|parser| parser.level(level))?)));
        }
        let mut left = self.level(level + 1)?;
        let mut count = 0;
        while let Some((sign, kind, apply)) = operators.iter().find(|(sign, ..)| self.eat(sign)) {
            count += 1;
            if level == COMPARISON && count > 1 {
                return Err(self.expected("`and` between two comparisons"));
            }
            let right = self.level(level + 1)?;
            self.divides_by_zero |=
                sign.starts_with(['/', '%']) && right.names().is_empty() && right.value(&|_| 0.0) == 0.0;
            left = Expression::Binary(*kind, *apply, Box::new([left, right]));
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<Expression, String> {
        if self.eat("-") {
            return Ok(Expression::Negative(Box::new(self.nested(Self::signed)?)));
        }
        self.eat("+");
        let base = self.atom()?;
        Ok(if self.eat("**") {
            Expression::Binary(Kind::Other, libm::pow, Box::new([base, self.nested(Self::signed)?]))
        } else {
            base
        })
    }

    fn atom(&mut self) -> Result<Expression, String> {
        if self.eat("(") {
            let inner = self.nested(Self::whole)?;
            self.require(")")?;
            return Ok(inner);
        }
        let text = self.rest.trim_start();
        let end = |from: usize| text[from..].find(|c| !is_word_part(c)).map_or(text.len(), |length| from + length);
        let is_number = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let has_signed_exponent =
            is_number && text[..end(0)].ends_with(['e', 'E']) && text[end(0)..].starts_with(['-', '+']);
        let (word, rest) = text.split_at(if has_signed_exponent { end(end(0) + 1) } else { end(0) });
        if word.is_empty() {
            return Err(self.expected("a number or a name"));
        }
        if is_number {
            let number = word.parse().ok().or_else(|| Some(Size::parse(word)?.bytes as f64 / 1024.0));
            let number = number.ok_or_else(|| self.expected("a number or a size"))?;
            self.rest = rest;
            return Ok(Expression::Number(number));
        }
        self.rest = rest;
        if self.eat("(") {
            return self.call(word.trim_start_matches("math."));
        }
        self.names.push(word.into());
        Ok(Expression::Name(word.into()))
    }

    fn call(&mut self, function: &str) -> Result<Expression, String> {
        let mut arguments = vec![self.nested(Self::whole)?];
        while self.eat(",") {
            arguments.push(self.nested(Self::whole)?);
        }
        self.require(")")?;
        let first = arguments.remove(0);
        let count = arguments.len() + 1;
        let binary: Operator = match (function, count) {
            ("min", 2..) => f64::min,
            ("max", 2..) => f64::max,
            ("pow", 2) => libm::pow,
            ("log", 2) => |value, base| libm::log(value) / libm::log(base),
            _ => {
                let unary: fn(f64) -> f64 = match (function, count) {
                    ("abs" | "fabs", 1) => f64::abs,
                    ("sqrt", 1) => f64::sqrt,
                    ("log", 1) => libm::log,
                    ("log10", 1) => libm::log10,
                    ("exp", 1) => libm::exp,
                    ("ceil", 1) => f64::ceil,
                    ("floor", 1) => f64::floor,
                    ("int", 1) => f64::trunc,
                    ("float", 1) => |a| a,
                    _ => return Err(format!("a known function, not {function:.20} of {count} values")),
                };
                return Ok(Expression::Unary(unary, Box::new(first)));
            }
        };
        Ok(arguments
            .into_iter()
            .fold(first, |left, right| Expression::Binary(Kind::Other, binary, Box::new([left, right]))))
    }

    /// None unless all that is left is a plain sum.
    fn sum(&mut self) -> Option<Vec<(String, Expression)>> {
        let mut terms = Vec::new();
        while !self.rest.trim().is_empty() {
            let before = self.rest;
            let is_negative = !terms.is_empty() && self.eat("-");
            if !terms.is_empty() && !is_negative && !self.eat("+") {
                return None;
            }
            let term = self.level(PRODUCT).ok()?;
            let text = before[..before.len() - self.rest.len()].trim_start_matches([' ', '+']).trim().into();
            terms.push((text, if is_negative { Expression::Negative(Box::new(term)) } else { term }));
        }
        Some(terms)
    }
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        self.terms.iter().map(|(text, _)| text).eq(other.terms.iter().map(|(text, _)| text))
    }
}

impl Formula {
    /// The error says what was expected.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("at most {MOST_BYTES} characters"));
        }
        let start = || Parser { rest: text, depth: 0, names: Vec::new(), divides_by_zero: false };
        let mut parser = start();
        let whole = parser.whole()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator"));
        }
        let terms = start().sum().unwrap_or_else(|| vec![(text.into(), whole)]);
        Ok(Self { terms, names: parser.names, divides_by_zero: parser.divides_by_zero })
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.names.iter().any(|own| **own == *name)
    }

    /// Each term as a formula of its own.
    pub fn terms(&self) -> impl Iterator<Item = Self> {
        self.terms.iter().map(|term| Self { names: term.1.names(), terms: vec![term.clone()], ..Self::default() })
    }

    /// Whether it is a constant plus constant multiples of its names.
    pub fn is_linear(&self) -> bool {
        self.terms.iter().all(|(_, term)| term.degree().is_some_and(|degree| degree <= 1))
    }

    /// A term with no finite value, as after a division by zero, counts as zero.
    pub fn parts<'a>(&'a self, of: &'a dyn Fn(&str) -> f64) -> impl Iterator<Item = (&'a str, f64)> {
        self.terms.iter().map(move |(text, term)| {
            (text.as_str(), Some(term.value(of)).filter(|value| value.is_finite()).unwrap_or(0.0))
        })
    }

    pub fn value(&self, of: &dyn Fn(&str) -> f64) -> f64 {
        self.parts(of).map(|(_, value)| value).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn four(_: &str) -> f64 {
        4.0
    }

    #[test]
    fn a_formula_has_the_value_that_python_gives_it() {
        let cases = [
            ("1 + 2 * 3 - 4 - 1", 2.0),
            ("-x ** 2", -16.0),
            ("2 ** -1", 0.5),
            ("-7 // 2 + -7 % 3", -2.0),
            ("1e-1 * 10", 1.0),
            ("max(1, x, 3) / pow(2, 3)", 0.5),
            ("10 if x > 3 and not x == 5 else 20", 10.0),
            ("notable + order", 8.0),
            ("1gb / 1024", 1024.0),
            ("1 / 0 + x", 4.0),
        ];
        for (text, value) in cases {
            assert_eq!(Formula::parse(text).unwrap().value(&four), value, "{text}");
        }
    }

    #[test]
    fn a_sum_is_shown_term_by_term() {
        let formula = Formula::parse("2*x - (x + 1) + 3").unwrap();
        assert_eq!(formula.parts(&four).collect::<Vec<_>>(), [("2*x", 8.0), ("- (x + 1)", -5.0), ("3", 3.0)]);
    }

    #[test]
    fn a_formula_is_linear_only_if_constants_alone_scale_its_names() {
        let is_linear = |text| Formula::parse(text).unwrap().is_linear();
        assert!(["3", "-x / 60", "2 ** 3 * (x - y + 1) - x * sqrt(2)"].into_iter().all(is_linear));
        assert!(
            !["x * y", "1 / x", "x // 2", "x ** 2", "abs(x)", "min(x, 1)", "1 if x else 0"].into_iter().any(is_linear)
        );
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "1 +", "(1", "1 2", "1 < 2 < 3", "open(1)", "1x", "é", &"(".repeat(1000), &"-".repeat(1000)] {
            assert!(Formula::parse(text).is_err(), "{text}");
        }
    }
}
