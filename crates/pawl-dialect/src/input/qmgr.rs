//! qmgr's language: `VERB OBJECT [NAMES] [ATTRIBUTES]`.

pub mod show;

use pawl_model::attribute::{Edit, Object, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Active,
    Create,
    Delete,
    Set,
    Unset,
    List,
    Print,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Directive {
    Quit,
    Help(Option<Object>),
    Request(Request),
    Import(Transfer),
    Export(Transfer),
}

/// A hook's script or configuration, on its way in or out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub hook: String,
    pub is_config: bool,
    pub is_base64: bool,
    /// None for the standard streams.
    pub file: Option<String>,
}

fn transfer(text: &str) -> Result<Transfer, String> {
    let (hook, rest) = word(text);
    let (kind, rest) = word(rest);
    let (encoding, file) = word(rest);
    if !matches!(kind, "application/x-python" | "application/x-config") || !matches!(encoding, "default" | "base64") {
        return Err(
            "Syntax error: expected hook NAME application/x-python|application/x-config default|base64 FILE".into()
        );
    }
    let file = Some(file.trim_matches(['"', '\''])).filter(|file| !matches!(*file, "" | "-")).map(String::from);
    Ok(Transfer { hook: hook.into(), is_config: kind.ends_with("config"), is_base64: encoding == "base64", file })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub verb: Verb,
    pub object: Object,
    /// Each may end in `@SERVER`, or be only that.
    pub names: Vec<String>,
    /// For `list` and `print`, only the attributes' names count.
    pub edits: Vec<Edit>,
}

const VERBS: [(&str, Verb); 7] = [
    ("active", Verb::Active),
    ("create", Verb::Create),
    ("delete", Verb::Delete),
    ("set", Verb::Set),
    ("unset", Verb::Unset),
    ("list", Verb::List),
    ("print", Verb::Print),
];

const OBJECTS: [(&str, Object); 8] = [
    ("server", Object::Server),
    ("queues", Object::Queue),
    ("nodes", Object::Node),
    ("resources", Object::Resource),
    ("scheduler", Object::Scheduler),
    ("vnodes", Object::Node),
    ("hooks", Object::Hook),
    ("qos", Object::Qos),
];

fn abbreviates(word: &str, full: &str) -> bool {
    !word.is_empty() && full.starts_with(&word.to_ascii_lowercase())
}

fn look_up<T: Copy>(word: &str, table: &[(&str, T)]) -> Option<T> {
    table.iter().find(|(full, _)| abbreviates(word, full)).map(|(_, meaning)| *meaning)
}

/// The directives of one line, without its comment.
pub fn split(line: &str) -> Vec<&str> {
    let mut quote = None;
    let mut start = 0;
    let mut end = line.len();
    let mut directives = Vec::new();
    for (position, c) in line.char_indices() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, ';') => {
                directives.push(&line[start..position]);
                start = position + 1;
            }
            (None, '#') if position == start || line[..position].ends_with(char::is_whitespace) => {
                end = position;
                break;
            }
            _ => {}
        }
    }
    directives.push(&line[start..end]);
    directives.into_iter().map(str::trim).filter(|directive| !directive.is_empty()).collect()
}

fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// Words joined by commas, with or without blanks around those, and what follows them.
fn comma_list(mut text: &str) -> (Vec<String>, &str) {
    let mut items = Vec::new();
    loop {
        let (next, rest) = word(text);
        items.extend(next.split(',').filter(|item| !item.is_empty()).map(String::from));
        text = rest;
        if rest.is_empty() || !(next.ends_with(',') || rest.starts_with(',')) {
            return (items, rest);
        }
    }
}

/// The name and operator that text starts with, and what follows them.
fn assignment(text: &str) -> Option<(&str, Operation, &str)> {
    let (left, rest) =
        text.split_at(text.find(|c: char| !(c.is_alphanumeric() || c.is_whitespace() || "_.-+".contains(c)))?);
    let (name, operation) = match (left.strip_suffix('+'), left.strip_suffix('-')) {
        (Some(name), _) => (name, Operation::Add),
        (_, Some(name)) => (name, Operation::Remove),
        _ => (left, Operation::Set),
    };
    let name = Some(name.trim()).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))?;
    Some((name, operation, rest.strip_prefix('=')?.trim_start()))
}

fn assignments(mut text: &str) -> Result<Vec<Edit>, String> {
    let mut edits = Vec::new();
    while !text.is_empty() {
        let (name, operation, mut rest) =
            assignment(text).ok_or_else(|| format!("Syntax error: expected NAME = VALUE at: {text}"))?;
        if rest.is_empty() {
            return Err(format!("Syntax error: {name} has no value"));
        }
        let mut value = String::new();
        while let Some(c) = rest.chars().next().filter(|c| !c.is_whitespace()) {
            rest = &rest[c.len_utf8()..];
            match c {
                '"' | '\'' => {
                    let (quoted, after) = rest
                        .split_once(c)
                        .ok_or_else(|| format!("Syntax error: the value of {name} lacks its closing {c}"))?;
                    value += quoted;
                    rest = after;
                }
                ',' if rest.trim().is_empty() || assignment(rest).is_some() => break,
                ',' => {
                    value.push(',');
                    rest = rest.trim_start();
                }
                _ => value.push(c),
            }
        }
        edits.push(Edit::new(name, operation, value));
        text = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
    }
    Ok(edits)
}

/// An error is the message that follows `qmgr: `.
pub fn parse(text: &str) -> Result<Directive, String> {
    let (first, rest) = word(text);
    let (second, rest) = word(rest);
    if abbreviates(second, "hook") && abbreviates(first, "import") {
        return transfer(rest).map(Directive::Import);
    } else if abbreviates(second, "hook") && abbreviates(first, "export") {
        return transfer(rest).map(Directive::Export);
    } else if abbreviates(first, "quit") || abbreviates(first, "exit") {
        return Ok(Directive::Quit);
    } else if abbreviates(first, "help") || first == "?" {
        return Ok(Directive::Help(look_up(second, &OBJECTS)));
    } else if second == "pbshook" {
        return Err("Pawl has no built-in hooks but pbs_cgroups, which is a hook".into());
    }
    let verb = look_up(first, &VERBS)
        .ok_or_else(|| format!("Illegal operation: {first}\nTry 'help' if you are having trouble."))?;
    let object = look_up(second, &OBJECTS).ok_or_else(|| match second {
        "" => "No object type given".into(),
        _ => format!("Illegal object type: {second}."),
    })?;
    let (listed, after) = comma_list(rest);
    let is_attribute = |name: &String| object.attribute(name.split('.').next().unwrap_or(name)).is_ok();
    let has_names = match verb {
        Verb::Create | Verb::Set => assignment(rest).is_none(),
        Verb::Unset => !after.is_empty(),
        Verb::List | Verb::Print => !after.is_empty() || !listed.first().is_some_and(is_attribute),
        Verb::Active | Verb::Delete => true,
    };
    let (names, rest) = if has_names { (listed, after) } else { (Vec::new(), rest) };
    let edits = match verb {
        Verb::Create | Verb::Set => assignments(rest)?,
        Verb::Active | Verb::Delete if !rest.is_empty() => {
            return Err(format!("Syntax error: nothing may follow the names: {rest}"));
        }
        _ if rest.contains('=') => return Err(format!("Syntax error: {first} takes no values: {rest}")),
        _ => rest.split([',', ' ', '\t']).filter(|name| !name.is_empty()).map(Edit::unset).collect(),
    };
    if edits.is_empty() && matches!(verb, Verb::Set | Verb::Unset) {
        return Err("Syntax error: no attribute is given".into());
    }
    Ok(Directive::Request(Request { verb, object, names, edits }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> String {
        let describe = |text| match parse(text) {
            Ok(Directive::Request(Request { verb, object, names, edits })) => {
                let edits: String =
                    edits.iter().map(|edit| format!(" {:?}:{}<{}>", edit.operation, edit.name(), edit.value)).collect();
                format!("{verb:?} {} [{}]{edits}", object.word(), names.join(" "))
            }
            other => format!("{other:?}"),
        };
        split(line).into_iter().map(describe).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn directives_as_sites_write_them() {
        for (line, meaning) in [
            ("s q a, b enabled=t,Priority += 5 # why", "Set queue [a b] Set:enabled<t> Add:Priority<5>"),
            (
                "s s acl_hosts-=a,b, comment='x; #y'; p s",
                "Set server [] Remove:acl_hosts<a,b> Set:comment<x; #y>; Print server []",
            ),
            ("c n n-3 np=4 properties=ib", "Create node [n-3] Set:np<4> Set:properties<ib>"),
            ("set server max_run=[u:a=1],[g:b=2]", "Set server [] Set:max_run<[u:a=1],[g:b=2]>"),
            ("unset server acl_users, comment", "Unset server [] Unset:acl_users<> Unset:comment<>"),
            ("l s resources_max.mem", "List server [] Unset:resources_max.mem<>"),
            ("list node @default comment", "List node [@default] Unset:comment<>"),
            ("set sched scheduling = 1", "Set sched [] Set:scheduling<1>"),
        ] {
            assert_eq!(read(line), meaning);
        }
    }

    #[test]
    fn nothing_is_dropped_in_silence() {
        for line in [
            "set server comment = two words",
            "set server comment='open",
            "set queue a",
            "delete queue a b",
            "s s comment=",
        ] {
            assert!(read(line).starts_with("Err"), "{line}");
        }
    }

    #[test]
    fn any_printed_value_reads_back() {
        for value in ["plain", "a b", "a,b=c", "it's", r#"it's "both""#, "#x", "a;b", r"ends\", "[u:a=1]"] {
            assert_eq!(
                read(&format!("set server comment = {}", show::quoted(value))),
                format!("Set server [] Set:comment<{value}>")
            );
        }
    }
}
