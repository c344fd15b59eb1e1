//! Numbers as spreadsheets write them, with either decimal mark and with thousands apart.

/// What R, pandas, databases and spreadsheets write in an empty cell.
const EMPTY: [&str; 12] =
    ["NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "<Null>", "\\N"];
/// Those that are no number, but may well be a name.
const NO_NUMBER: [&str; 8] = ["na", "n.a.", "nan", "none", "null", "-", "--", "."];
/// What parts thousands, and never decimals.
const SPACES: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// Whether it spells an empty cell, even among names.
pub(crate) fn is_empty(text: &str) -> bool {
    text.is_empty() || EMPTY.contains(&text)
}

/// Whether it spells an empty cell among numbers.
pub(crate) fn is_empty_number(text: &str) -> bool {
    is_empty(text) || NO_NUMBER.iter().any(|known| known.eq_ignore_ascii_case(text))
}

/// What a text can mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    NoNumber,
    /// With the decimal mark that this takes, if it takes one.
    One(f64, Option<char>),
    /// Such as `1,200`: its one mark, and its value if that parts decimals or thousands.
    Two {
        mark: char,
        decimal: f64,
        thousands: f64,
    },
}

impl Reading {
    pub(crate) fn of(text: &str) -> Self {
        match (with_mark(text, '.', ','), with_mark(text, ',', '.')) {
            (None, None) => Self::NoNumber,
            (Some(number), None) => Self::One(number, Some('.')),
            (None, Some(number)) => Self::One(number, Some(',')),
            (Some(decimal), Some(thousands)) if text.contains('.') => {
                Self::Two { mark: '.', decimal, thousands }
            }
            (Some(thousands), Some(decimal)) if text.contains(',') => {
                Self::Two { mark: ',', decimal, thousands }
            }
            (Some(number), Some(_)) => Self::One(number, None),
        }
    }
}

fn with_mark(text: &str, decimal: char, thousands: char) -> Option<f64> {
    let finite = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
    let unsigned = text.strip_prefix(['-', '+', '−']).unwrap_or(text);
    let sign = if text.starts_with(['-', '−']) { -1.0 } else { 1.0 };
    let (whole, fraction) = unsigned.split_once(decimal).unwrap_or((unsigned, ""));
    let parts = whole.chars().find(|c| *c == thousands || SPACES.contains(c)).unwrap_or(thousands);
    let number = match whole.split_once(parts) {
        _ if unsigned.starts_with(['-', '+']) => None,
        None if decimal == '.' => finite(unsigned),
        None => finite(&unsigned.replace(decimal, ".")),
        Some((first, rest)) => {
            let digits = |group: &str, least: usize| {
                (least..=3).contains(&group.len()) && group.bytes().all(|it| it.is_ascii_digit())
            };
            // In India, all groups but the last have two digits.
            let mut groups = rest.rsplit(parts).enumerate();
            let is_grouped = digits(first, 1)
                && !first.starts_with('0')
                && groups.all(|(back, group)| digits(group, if back == 0 { 3 } else { 2 }));
            is_grouped.then(|| finite(&format!("{}.{fraction}", whole.replace(parts, ""))))?
        }
    };
    number.map(|number| sign * number)
}

/// What the cells of a column show of its marks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    points: bool,
    commas: bool,
    /// It has both the likes of `950` and of `1.200`, which no program writes with decimal points.
    uneven: [bool; 2],
    /// Whether any cell is neither a number nor empty.
    pub has_text: bool,
}

impl Marks {
    pub(crate) fn of<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut marks = Self::default();
        for cell in cells {
            match Reading::of(cell) {
                Reading::NoNumber => marks.has_text |= !is_empty_number(cell),
                Reading::One(_, None) => marks.uneven[0] = true,
                Reading::One(_, Some('.')) => marks.points = true,
                Reading::One(..) => marks.commas = true,
                Reading::Two { .. } => marks.uneven[1] |= cell.ends_with('0'),
            }
        }
        marks
    }

    /// What two columns show together.
    pub(crate) fn and(self, other: Self) -> Self {
        Self { points: self.points || other.points, commas: self.commas || other.commas, ..self }
    }

    /// The decimal mark, if they show just one.
    pub(crate) fn decimal(self) -> Option<char> {
        (self.points != self.commas).then_some(if self.points { '.' } else { ',' })
    }

    /// Whether nothing in them speaks against decimal points.
    pub(crate) fn allow_points(self) -> bool {
        !self.commas && self.uneven != [true; 2]
    }
}

#[cfg(test)]
mod tests {
    use super::Reading;

    #[test]
    fn a_mark_is_ambiguous_only_before_one_group_of_three() {
        for (text, number) in [
            ("0,125", 0.125),
            ("1234,567", 1234.567),
            ("1.234,5", 1234.5),
            ("−1\u{202f}234,5", -1234.5),
            ("1,234,567", 1_234_567.0),
            ("12,34,567.5", 1_234_567.5),
            ("1'200", 1200.0),
            ("1,5E+03", 1500.0),
        ] {
            assert!(matches!(Reading::of(text), Reading::One(own, _) if own == number), "{text}");
        }
        let both = Reading::Two { mark: ',', decimal: -1.2, thousands: -1200.0 };
        assert_eq!(Reading::of("-1,200"), both);
        for text in ["1,2,3", "1 2", "--1", "1.2.3", "inf", "1,234.5,6", ""] {
            assert_eq!(Reading::of(text), Reading::NoNumber, "{text}");
        }
    }
}
