//! Numbers as people read them, the same in a terminal and on a page.

/// A number with its thousands set apart, such as `1,200`.
pub fn grouped(number: impl TryInto<u64>) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        number @ ..1000 => number.to_string(),
        number => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A number of things, such as `1 session` or `1,200 memories`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match (number.try_into().unwrap_or(u64::MAX), noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) if !stem.ends_with(['a', 'e']) => {
            format!("{} {stem}ies", grouped(number))
        }
        (number, _) => format!("{} {noun}s", grouped(number)),
    }
}

/// A count in at most six characters, such as `35.7k`.
pub fn compact(count: u64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|(unit, _)| count as f64 >= unit * 0.99995) {
        Some((unit, letter)) => format!("{:.1}{letter}", count as f64 / unit),
        None => count.to_string(),
    }
}

/// Dollars and cents. An amount that is not nothing never reads as nothing.
pub fn dollars(amount: f64) -> String {
    // The last digits depend on the order of adding, and must not tip half a cent either way.
    match ((amount.abs() * 1e8).round() / 1e6).round() as u64 {
        0 if amount > 0.0 => "<$0.01".into(),
        cents => {
            let sign = if cents > 0 && amount < 0.0 { "-" } else { "" };
            format!("{sign}${}.{:02}", grouped(cents / 100), cents % 100)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_is_rounded_to_the_cent_but_not_away() {
        let shown = [0.0, 0.004, 1_002_003.456, -0.5, -0.001].map(dollars);
        assert_eq!(shown, ["$0.00", "<$0.01", "$1,002,003.46", "-$0.50", "$0.00"]);
        assert_eq!([0.044_999_999_999_99, 0.045].map(dollars), ["$0.05", "$0.05"]);
    }
}
