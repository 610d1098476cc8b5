//! The tests' module. `../go` has the same functions, and `../declare.sql` declares them.

use sluice_udf::{Date, Decimal, Time, Timestamp};
use std::collections::BTreeMap;
use std::hint::black_box;

type Plain = (Option<bool>, Option<i32>, Option<i64>, Option<f64>, Option<String>, Option<Vec<u8>>, Option<Decimal>);
type Times = (Option<Date>, Option<Time>, Option<Timestamp>);
type Arrays = Vec<Option<Vec<Option<i32>>>>;
type Everything = (Option<Plain>, Option<Times>, Option<Arrays>, Option<BTreeMap<String, Option<Vec<String>>>>);

/// `black_box` keeps the compiler from making a loop of either call.
fn fibonacci(n: u64) -> u64 {
    if n < 2 {
        n
    } else {
        black_box(fibonacci(n - 1)) + black_box(fibonacci(n - 2))
    }
}

fn misbehave(how: String) -> Result<String, &'static str> {
    match how.as_str() {
        "error" => return Err("not this one"),
        "panic" => panic!("lost my head"),
        "exit" => std::process::abort(),
        "loop" => while black_box(true) {},
        "recurse" => drop(black_box(fibonacci(black_box(100)))),
        "memory" => drop(black_box(vec![0u8; 200 << 20])),
        "leak" => std::mem::forget(black_box(Vec::<u8>::with_capacity(20 << 20))),
        "large" => return Ok("x".repeat(2 << 20)),
        "look around" if std::fs::metadata(".").is_ok() => return Ok("found something".to_string()),
        _ => {}
    }
    Ok(how)
}

sluice_udf::export!(|module| {
    module
        .function("magnitude", |n: i64| n.abs())
        .function("echo", |everything: Option<Everything>| everything)
        .function("cents", Decimal)
        .function("misbehave", misbehave)
        .function("total", |numbers: Vec<i32>, start: Option<i32>| start.unwrap_or(0) + numbers.iter().sum::<i32>())
        .aggregate(
            "joined",
            String::new,
            |state: String, text: String| misbehave(text).map(|text| state + &text),
            |a: String, b: String| a + &b,
            |state: String| state,
        )
});
