//! A module with a function of each kind. `functions.sql` declares them.

/// Whether a card's number has the right check digit.
fn luhn(number: String) -> Result<bool, &'static str> {
    let mut sum = 0;
    for (i, c) in number.chars().rev().enumerate() {
        let digit = c.to_digit(10).ok_or("the number has more than digits")? * (1 + i as u32 % 2);
        sum += digit / 10 + digit % 10;
    }
    Ok(sum % 10 == 0)
}

/// The words that start with #, without it.
fn hashtags(text: String) -> Vec<String> {
    text.split_whitespace().filter_map(|word| word.strip_prefix('#')).map(String::from).collect()
}

/// The state of a weighted mean: the sums of the weighted values and of the weights.
type Sums = (f64, f64);

fn add(sums: Sums, value: f64, weight: f64) -> Sums {
    (sums.0 + value * weight, sums.1 + weight)
}

fn remove(sums: Sums, value: f64, weight: f64) -> Sums {
    add(sums, value, -weight)
}

fn merge(a: Sums, b: Sums) -> Sums {
    (a.0 + b.0, a.1 + b.1)
}

fn mean(sums: Sums) -> Option<f64> {
    (sums.1 != 0.0).then(|| sums.0 / sums.1)
}

sluice_udf::export!(|module| {
    module
        .function("luhn", luhn)
        .function("hashtags", hashtags)
        .aggregate("weighted_avg", || (0.0, 0.0), add, merge, mean)
        .undo("weighted_avg", remove)
});
