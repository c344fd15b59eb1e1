//! Units of quantities, as files spell them.

/// Each unit with its other spellings.
const SPELLINGS: [(&str, &str); 9] = [
    ("k", "kelvin degk degreek degreekelvin"),
    ("degc", "c °c celsius degreec degreecelsius degcelsius"),
    ("m", "meter metre"),
    ("mm", "millimeter millimetre"),
    ("s", "sec second"),
    ("d", "day"),
    ("h", "hr hour"),
    ("%", "percent"),
    ("1", "none unitless dimensionless fraction - ~ (0-1) 0-1"),
];

/// One spelling for `m/s`, `m s**-1` and `metres second^-1`.
pub(crate) fn plain(unit: &str) -> String {
    let unit = unit.to_lowercase().replace("**", "").replace('^', "").replace(" per ", "/");
    let joined = unit.replace([' ', '_'], "").replace("degrees", "degree");
    if let Some(known) = usual(&joined) {
        return known.into();
    }
    let mut factors = Vec::new();
    for (number, part) in unit.split('/').enumerate() {
        for factor in part.split([' ', '.', '*', '(', ')']).filter(|it| !it.is_empty()) {
            let name = factor.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
            let name = if name.is_empty() { factor } else { name };
            let power: i16 = factor[name.len()..].parse().unwrap_or(1);
            let power = if number > 0 { -i32::from(power) } else { power.into() };
            factors.push(format!("{}{power}", usual(name).unwrap_or(name)));
        }
    }
    factors.sort();
    factors.join(" ")
}

fn usual(name: &str) -> Option<&'static str> {
    let is_it =
        |known: &str| known == name || (known.len() > 2 && name.strip_suffix('s') == Some(known));
    let found = SPELLINGS.iter().find(|(unit, others)| is_it(unit) || others.split(' ').any(is_it));
    found.map(|(unit, _)| *unit)
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn spellings_of_one_unit_agree_and_others_differ() {
        let units = [
            &["K", "kelvin", "degrees K"][..],
            &["degC", "degrees_Celsius", "°C"],
            &["m/s", "m s**-1", "metres second^-1", "meters per second"],
            &["kg m-2 s-1", "kg/m2/s", "kg/(m^2 s)"],
            &["mm/day", "mm d-1"],
            &["m", "metres"],
            &["ms"],
        ];
        for (a, b) in (0..units.len()).flat_map(|a| (0..units.len()).map(move |b| (a, b))) {
            for (x, y) in units[a].iter().flat_map(|x| units[b].iter().map(move |y| (x, y))) {
                assert_eq!(plain(x) == plain(y), a == b, "{x} and {y}");
            }
        }
    }
}
