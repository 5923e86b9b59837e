//! Recognises the columns of a forecast file that hold quantiles or the bounds of intervals.

/// Maps the number in a column's name to a probability.
type ToProbability = fn(f64) -> f64;

/// The words that precede the number in such a name. Longer words precede their suffixes.
const MARKERS: [(&[&str], ToProbability); 3] = [
    (&["lower", "low", "lo"], |level| (100.0 - level) / 200.0),
    (&["upper", "high", "hi"], |level| (100.0 + level) / 200.0),
    (&["quantile", "q", "p"], |number| if number < 1.0 { number } else { number / 100.0 }),
];
const SEPARATORS: [char; 3] = ['-', '_', ' '];

/// Parses a name such as `0.1`, `q10`, `low_80` or `ETS-hi-95`. Returns the lower-case name of the
/// forecast column that it refers to, which is empty if there is none, and its probability.
pub(super) fn parse_quantile_column(name: &str) -> Option<(String, f64)> {
    let name = name.trim().trim_end_matches('%').to_lowercase();
    let label = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let number: f64 = name[label.len()..].parse().ok()?;
    let label = label.trim_end_matches(SEPARATORS);
    let parse_marker = |&(words, to_probability): &(&[&str], ToProbability)| {
        let mut prefixes = words.iter().filter_map(|word| label.strip_suffix(word));
        let prefix = prefixes.find(|prefix| prefix.is_empty() || prefix.ends_with(SEPARATORS))?;
        Some((prefix.trim_end_matches(SEPARATORS), to_probability(number)))
    };
    let (prefix, probability) =
        if label.is_empty() { ("", number) } else { MARKERS.iter().find_map(parse_marker)? };
    (probability > 0.0 && probability < 1.0).then(|| (prefix.to_owned(), probability))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_spellings_of_a_quantile_are_recognised() {
        for (name, prefix, probability) in [
            ("0.1", "", 0.1),
            ("q0.025", "", 0.025),
            ("P90", "", 0.9),
            ("quantile_97.5", "", 0.975),
            ("low_80", "", 0.1),
            ("Hi 95", "", 0.975),
            ("AutoETS-lo-95", "autoets", 0.025),
            ("my_model-q-10", "my_model", 0.1),
        ] {
            assert_eq!(parse_quantile_column(name), Some((prefix.into(), probability)), "{name}");
        }
        for name in ["forecast", "2024", "gdp10", "arima_2", "q100", "low"] {
            assert_eq!(parse_quantile_column(name), None, "{name}");
        }
    }
}
