//! Working figures out, and printing them beside their goals.

use std::time::Instant;

pub fn sized(count: usize) -> usize {
    count / std::env::var("SHRINK").ok().and_then(|by| by.parse().ok()).unwrap_or(1)
}

pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn show(what: &str, value: f64, goal: Goal) {
    let verdict = |holds, sign, limit| format!("{sign} {limit:<7} {}", if holds { "met" } else { "MISSED" });
    let verdict = match goal {
        Goal::AtMost(most) => verdict(value <= most, "<=", most),
        Goal::AtLeast(least) => verdict(value >= least, ">=", least),
        Goal::None => String::new(),
    };
    println!("{what:66} {value:10.2}  {verdict}");
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

pub fn percentile(mut samples: Vec<f64>, per_cent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * per_cent).div_ceil(100) - 1]
}
