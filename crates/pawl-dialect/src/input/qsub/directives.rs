//! The options on one `#PBS` line, as people type them.

use super::words;
use crate::manuals::QSUB;
use crate::options::Given;
use crate::refusal::Complaint;
use pawl_model::Dialect;

const DASHES: [char; 5] = ['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'];

pub fn options(text: &str, dialect: Dialect, warnings: &mut Vec<String>) -> Result<Vec<Given>, Complaint> {
    let error = |hint: String| {
        Complaint::new(format!("qsub: directive error: {}", crate::printable(&format!("{:.200}", text.trim()))), 2)
            .hint(hint)
    };
    let straight = text.replace(['\u{201c}', '\u{201d}'], "\"").replace(['\u{2018}', '\u{2019}'], "'");
    let mut words = words::split(&straight, true).map_err(error)?;
    if words.iter().any(|word| word.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(error("the line is not UTF-8; type it again, or save the script as UTF-8".into()));
    }
    for word in words.iter_mut().filter(|word| word.starts_with(DASHES)) {
        *word = word.replacen(DASHES, "-", 1);
        warnings.push(format!("a word processor's dash was read as a hyphen in {word}"));
    }
    let arguments = QSUB.parse(dialect, words.into_iter().map(Into::into))?;
    let mut options: Vec<Given> = Vec::new();
    let rest = arguments.rest.into_iter().map(|value| Given { option: None, value });
    for given in arguments.given.into_iter().chain(rest) {
        let word = given.text();
        match options.last_mut() {
            _ if given.option.is_some() => options.push(given),
            Some(last) if continues(last, &word) => last.value.push(word),
            Some(last) if word.contains('=') && is_list(last) => {
                return Err(error(format!(
                    "{word} belongs to no option; write: -{} {},{word}",
                    last.key(),
                    last.text()
                )));
            }
            // TORQUE passes over stray words, so scripts written for it have them.
            _ if dialect == Dialect::Torque => warnings.push(format!("{word} belongs to no option, so it is ignored")),
            Some(last) if !last.value.is_empty() => {
                return Err(error(format!(
                    "{word} belongs to no option; if it is part of the value, write: -{} \"{} {word}\"",
                    last.key(),
                    last.text()
                )));
            }
            _ => return Err(error(format!("{word} belongs to no option; a comment starts with #"))),
        }
    }
    let is_unfilled = |given: &&Given| {
        let text = given.text();
        given.key() != "v"
            && ((text.starts_with('<') && text.contains('>')) || (text.contains("{{") && text.contains("}}")))
    };
    match options.iter().find(is_unfilled).and_then(|given| Some((given.option?, given.text()))) {
        Some((option, text)) => Err(QSUB.illegal(
            dialect,
            option.flag,
            &text,
            &format!("the template to be filled in with {}", option.value),
        )),
        None => Ok(options),
    }
}

fn is_list(given: &Given) -> bool {
    matches!(given.key(), "l" | "v" | "W" | "M" | "S" | "u" | "t" | "J")
}

/// Whether a word after a blank can only be more of the value before it.
fn continues(last: &Given, word: &str) -> bool {
    let value = last.text();
    let is_unit = || {
        let unit = word.split([',', ':', '+']).next().unwrap_or(word).to_ascii_lowercase();
        let is_size = value.rsplit_once('=').is_some_and(|(name, number)| {
            (name.ends_with("mem") || name.ends_with("file")) && number.parse::<f64>().is_ok()
        });
        is_size
            && pawl_model::value::Size::parse(&format!("1{unit}")).is_some()
            && unit.starts_with(char::is_alphabetic)
    };
    // In `A= B=2`, B could be a second item or A's value.
    let is_value = value.ends_with('=')
        && (!word.contains('=') || !word.starts_with(char::is_alphabetic) || word.contains([':', ',']));
    let joiners: &[char] = if last.key() == "v" { &[','] } else { &[',', ':', '+'] };
    is_list(last)
        && (value.ends_with(joiners) || word.starts_with(joiners) || word.starts_with('=') || is_value || is_unit())
}
