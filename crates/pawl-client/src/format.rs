//! Amounts as people read them.

/// `812 MB`, `1.5 GB`, in powers of 1024 as PBS counts.
pub fn size(bytes: u64) -> String {
    let unit = (bytes.max(1024).ilog(1024) as usize).min(5);
    let amount = bytes as f64 / 1024f64.powi(unit as i32);
    format!(
        "{amount:.*} {}",
        usize::from(amount < 10.0 && amount.fract() > 0.0),
        ["", "kB", "MB", "GB", "TB", "PB"][unit]
    )
}

/// `45s`, `12m 05s`, `3h 20m`, `2d 04h`
pub fn span(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d {:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn date(time: pawl_model::Time) -> String {
    pawl_dialect::clock::format(time, "%Y-%m-%d %H:%M")
}
