//! Tables, bars and CSV for Pawl's own verbs. Control characters in users' text are escaped in each.

use pawl_dialect::printable;
use serde::Serialize;
use std::io::{self, Write};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The text, padded or cut to exactly `width` columns. A `~` marks a cut.
pub fn fit(text: &str, width: usize) -> String {
    let text = printable(text);
    let is_cut = text.width() > width;
    let mut taken = 0;
    let fits = |c: &char| {
        taken += c.width().unwrap_or(0);
        taken + usize::from(is_cut) <= width
    };
    let mut shown: String = text.chars().take_while(fits).collect();
    if is_cut && width > 0 {
        shown.push('~');
    }
    let padding = " ".repeat(width.saturating_sub(shown.width()));
    shown + &padding
}

/// The bar is empty only at 0, and full only at 1.
pub fn bar(share: f64, width: usize) -> String {
    let filled = (share * width as f64).round() as usize;
    let filled =
        if share > 0.0 && share < 1.0 { filled.min(width.saturating_sub(1)).max(1) } else { filled }.min(width);
    format!("[{}{}]", "#".repeat(filled), ".".repeat(width - filled))
}

/// Each column is as wide as its widest cell.
pub fn format<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| printable(&row[column]).width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        Vec::from_iter(row.iter().zip(widths).map(|(cell, width)| fit(cell, width))).join("  ").trim_end().to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// Writes flat records to standard output, with the names of their fields as the header.
pub struct Csv(csv::Writer<io::Stdout>);

fn fields(record: &impl Serialize) -> io::Result<serde_json::Map<String, serde_json::Value>> {
    Ok(serde_json::from_value(serde_json::to_value(record)?)?)
}

impl Csv {
    pub fn begin<T: Serialize + Default>() -> io::Result<Self> {
        let mut csv = Self(csv::Writer::from_writer(io::stdout()));
        csv.write(fields(&T::default())?.into_iter().map(|(name, _)| name))?;
        Ok(csv)
    }

    fn write(&mut self, cells: impl Iterator<Item = String>) -> io::Result<()> {
        self.0.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    /// Text that a spreadsheet would take for a formula gets an apostrophe.
    pub fn add(&mut self, record: &impl Serialize) -> io::Result<()> {
        self.write(fields(record)?.into_iter().map(|(_, value)| match value {
            serde_json::Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                format!("'{}", printable(&text))
            }
            serde_json::Value::String(text) => printable(&text).into(),
            serde_json::Value::Null => String::new(),
            other => other.to_string(),
        }))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_takes_its_columns_whatever_it_holds() {
        assert_eq!(
            [fit("ab", 4), fit("abcde", 4), fit("数据集", 4), fit("\x1b[m", 5), fit("ab", 0)],
            ["ab  ", "abc~", "数~ ", "^[[m ", ""]
        );
        assert_eq!([0.0, 0.001, 0.999, 1.0].map(|share| bar(share, 4)), ["[....]", "[#...]", "[###.]", "[####]"]);
    }
}
