//! Splitting text at blanks or commas, outside quotes.

/// Splits at blanks and removes quotes.
///
/// In a directive, a `#` that starts a word ends the text. There, too, quotes that open just after
/// an `=` are kept, so that `-v A="x,y",B=z` still has two items when [`split_list`] reads it.
pub fn split(text: &str, is_directive: bool) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    // The quote that is open, and whether it stays in the word.
    let mut quote = None::<(char, bool)>;
    let mut rest = text.chars().peekable();
    while let Some(c) = rest.next() {
        match (quote, c) {
            (Some((open, is_kept)), _) if c == open => {
                quote = None;
                let word = word.get_or_insert_default();
                if is_kept {
                    word.push(c);
                }
            }
            (None, '"' | '\'') => {
                let word = word.get_or_insert_default();
                let is_kept = is_directive && word.ends_with('=');
                if is_kept {
                    word.push(c);
                }
                quote = Some((c, is_kept));
            }
            (None, '#') if is_directive && word.is_none() => break,
            (None, _) if c.is_whitespace() => {
                if let Some(word) = word.take() {
                    words.push(word);
                }
            }
            (None | Some(('"', false)), '\\') => {
                let escaped =
                    rest.next_if(|next| *next == '"' || (quote.is_none() && matches!(next, '\'' | ' ' | '#')));
                word.get_or_insert_default().push(escaped.unwrap_or(c));
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    match quote {
        Some((open, _)) => Err(format!("a {open} is not closed")),
        None => Ok(words.into_iter().chain(word).collect()),
    }
}

/// Splits `A=1,B='x,y',C=p\,q` into its items. A quote counts only at the start of an item or a
/// value, so `A=it's` needs no care. None if one is not closed.
pub fn split_list(list: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut items = Vec::new();
    let mut item = Vec::new();
    let mut rest = list;
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'"' | b'\'' if item.last().is_none_or(|last| *last == b'=') => {
                let end = rest.iter().position(|other| *other == byte)?;
                item.extend(&rest[..end]);
                rest = &rest[end + 1..];
            }
            b'\\' if matches!(rest.first(), Some(b',' | b'"' | b'\'')) => {
                item.push(rest[0]);
                rest = &rest[1..];
            }
            b',' => items.push(std::mem::take(&mut item)),
            b' ' | b'\t' if item.is_empty() => {}
            _ => item.push(byte),
        }
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    Some(items)
}
