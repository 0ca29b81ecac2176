//! Attributes as TORQUE's XML, on one line.

use super::{Field, Shown, Status};

/// XML has no way to write most control characters, so those read as `^X`.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in quick_xml::escape::escape(text).chars() {
        match c {
            '\n' | '\r' | '\t' | '\x7f'..='\u{9f}' => safe += &format!("&#{};", u32::from(c)),
            '\0'..='\x1f' => safe += &crate::printable(&c.to_string()),
            '\u{fffe}' | '\u{ffff}' => safe.push(char::REPLACEMENT_CHARACTER),
            _ => safe.push(c),
        }
    }
    safe
}

fn element(tag: &str, inside: &str) -> String {
    format!("<{tag}>{inside}</{tag}>")
}

fn content(field: &Field) -> String {
    let text = match field.shown {
        Shown::Date(time) => time.to_string(),
        _ => escaped(&field.text()),
    };
    field.resource.as_ref().map_or(text.clone(), |resource| element(resource, &text))
}

pub fn object(status: &Status, tag: &str, name_tag: &str) -> String {
    let mut inside = element(name_tag, &escaped(&status.name));
    for group in status.fields.chunk_by(|one, next| one.attribute == next.attribute) {
        inside += &element(group[0].attribute, &group.iter().map(content).collect::<String>());
    }
    element(tag, &inside)
}
