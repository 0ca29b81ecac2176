//! A script as it was saved: undoing what editors do to it, and finding its directives.

fn lines(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    script.split_inclusive(|byte| *byte == b'\n')
}

fn is_binary(line: &[u8]) -> bool {
    line.iter().any(|byte| matches!(byte, 0..=6 | 0x0e..=0x19 | 0x1c..=0x1f))
}

/// Whether a line is neither blank nor a comment. A lone colon is the old way to ask for `sh`.
fn is_command(line: &[u8]) -> bool {
    !matches!(line.trim_ascii(), [] | [b'#', ..] | [b':'])
}

/// Removes a byte-order mark and Windows line ends. Binary data after the text is left as it is.
pub fn clean(mut script: Vec<u8>, warnings: &mut Vec<String>) -> Result<Vec<u8>, &'static str> {
    if script.starts_with(b"\xff\xfe") || script.starts_with(b"\xfe\xff") {
        return Err("the script is saved as UTF-16, which no shell reads; save it as UTF-8");
    }
    if script.starts_with("\u{feff}".as_bytes()) {
        script.drain(..3);
        warnings.push("the script starts with a byte-order mark, which was removed".into());
    }
    if script.contains(&b'\r') && !script.contains(&b'\n') && !is_binary(&script) {
        warnings.push("the script's lines end in CR, which was converted".into());
        return Ok(script.into_iter().map(|byte| if byte == b'\r' { b'\n' } else { byte }).collect());
    }
    // A script whose opening lines are clean may hold carriage returns on purpose.
    let opening = lines(&script).position(is_command).map_or(usize::MAX, |position| position + 1);
    if !lines(&script).take(opening).any(|line| line.ends_with(b"\r\n") && !is_binary(line)) {
        return Ok(script);
    }
    warnings.push("the script's lines end in CR LF, which was converted".into());
    let mut clean = Vec::with_capacity(script.len());
    let mut is_text = true;
    for line in lines(&script) {
        is_text &= !is_binary(line);
        match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\r")).filter(|_| is_text) {
            Some(text) => clean.extend(text.iter().chain(b"\n")),
            None => clean.extend(line),
        }
    }
    Ok(clean)
}

pub struct Directive {
    /// Counted from 1.
    pub line: usize,
    /// What follows the prefix.
    pub text: String,
    /// It follows the first command, and so does not count.
    pub is_late: bool,
}

pub fn directives(script: &[u8], prefix: &str) -> Vec<Directive> {
    let mut found = Vec::new();
    let mut is_late = false;
    let mut document_end = None::<String>;
    // Binary data after the text is not searched, but a stray NUL in a comment hides nothing.
    let is_data = |line: &[u8]| line.contains(&0) && is_command(line);
    let is_text = |line: &&[u8]| !prefix.is_empty() && !is_data(line);
    let mut lines = lines(script).take_while(is_text).map(String::from_utf8_lossy).zip(1..);
    while let Some((text, line)) = lines.next() {
        let text = text.trim();
        if let Some(end) = &document_end {
            if text == end {
                document_end = None;
            }
            continue;
        }
        // `#PBS_O_WORKDIR is set` is a comment.
        match text.strip_prefix(prefix).filter(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_')) {
            Some(rest) => {
                let mut text = rest.to_owned();
                while text.ends_with('\\') {
                    text.pop();
                    let next = lines.next().map(|(next, _)| next).unwrap_or_default();
                    text += next.trim_start().strip_prefix(prefix).unwrap_or(&next).trim_end();
                }
                found.push(Directive { line, text, is_late });
            }
            None if is_command(text.as_bytes()) => {
                is_late = true;
                document_end = here_document(text);
            }
            None => {}
        }
    }
    found
}

/// The word that ends a here-document opened on this line.
fn here_document(line: &str) -> Option<String> {
    let rest = line.split_once("<<")?.1.trim_start_matches(['-', ' ', '\t', '\'', '"', '\\']);
    let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
    (!word.is_empty()).then(|| word.into())
}
