//! What `list`, `print` and `help` write.

use crate::status::{Field, Shown, Status};
use base64::{Engine, engine::general_purpose::STANDARD};
use pawl_model::Dialect;
use pawl_model::attribute::{HookKey, Object, Support};
use pawl_model::site::Hook;
use pawl_model::value::Value;

pub fn quoted(value: &str) -> String {
    match value {
        r#""""# => value.into(),
        _ if !value.contains(|c: char| c.is_whitespace() || r#""',;#[\"#.contains(c)) => value.into(),
        _ if !value.contains('"') => format!("\"{value}\""),
        _ => format!("'{}'", value.replace('\'', r#"'"'"'"#)),
    }
}

pub fn listed(object: Object, status: &Status, dialect: Dialect) -> String {
    let word = object.word();
    let indent = dialect.pick("    ", "\t");
    let mut text = format!("{}{} {}\n", word[..1].to_uppercase(), &word[1..], status.name);
    for field in &status.fields {
        text.extend(field.lines().iter().map(|line| format!("{indent}{} = {line}\n", field.name())));
    }
    text + "\n"
}

/// The comment that opens the printing of a kind of object.
pub fn heading(object: Object) -> &'static str {
    match object {
        Object::Server => "#\n# Set server attributes.\n#\n",
        Object::Queue => "#\n# Create queues and set their attributes.\n#\n",
        Object::Node => "#\n# Create nodes and set their properties.\n#\n",
        Object::Hook => "#\n# Create hooks and set their properties.\n#\n",
        Object::Resource => "#\n# Create resources and set their properties.\n#\n",
        _ => "",
    }
}

/// The directives that make an object as it is. What is only reported is left out.
pub fn printed(object: Object, status: &Status) -> String {
    let word = object.word();
    let name = &status.name;
    let (mut text, target) = match object {
        Object::Server => (String::new(), word.to_owned()),
        Object::Scheduler => {
            let target =
                if *name == pawl_model::site::DEFAULT_SCHEDULER { word.to_owned() } else { format!("{word} {name}") };
            (format!("#\n# Create and define scheduler {name}\n#\ncreate sched {name}\n"), target)
        }
        _ => (format!("#\n# Create and define {word} {name}\n#\ncreate {word} {name}\n"), format!("{word} {name}")),
    };
    let is_settable =
        |field: &&Field| object.attribute(field.attribute).is_ok_and(|attribute| attribute.setter.is_some());
    for field in status.fields.iter().filter(is_settable) {
        let values = match &field.shown {
            Shown::Value(Value::List(items)) => items.iter().map(ToString::to_string).collect(),
            _ => field.lines(),
        };
        for (position, value) in values.iter().enumerate() {
            text += &format!(
                "set {target} {} {} {}\n",
                field.name(),
                if position == 0 { "=" } else { "+=" },
                quoted(value)
            );
        }
    }
    text
}

pub fn help(object: Option<Object>) -> String {
    let Some(object) = object else { return format!("{}\n", crate::manuals::QMGR.description) };
    let lines = object.attributes().iter().map(|attribute| {
        let note = match (attribute.setter, attribute.support) {
            (None, _) => "only reported".into(),
            (_, Support::Works) => attribute.kind.expected(),
            (_, Support::Kept(why)) => format!("no effect: {why}"),
            (_, Support::Only(value, why)) => format!("only {value}: {why}"),
            (_, Support::Refused(why)) => format!("refused: {why}"),
        };
        format!("{:36} {note}\n", attribute.name)
    });
    lines.collect()
}

/// Its flags are in lower case, and a list with nothing in it is shown.
pub fn hook(hook: &Hook) -> Status {
    let mut settings = hook.settings.clone();
    for flag in [HookKey::ENABLED, HookKey::DEBUG] {
        settings.set_by_name(flag.name, Value::text(hook.settings.is_on(flag).to_string()));
    }
    if !settings.has(HookKey::EVENT) {
        settings.set_by_name(HookKey::EVENT.name, Value::text(r#""""#));
    }
    Status::of(Object::Hook, &hook.name, &settings)
}

pub fn to_base64(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| STANDARD.encode(line) + "\n").collect()
}

pub fn from_base64(text: &[u8]) -> Result<Vec<u8>, String> {
    STANDARD
        .decode(Vec::from_iter(text.iter().copied().filter(|byte| !byte.is_ascii_whitespace())))
        .map_err(|error| format!("it is not base64: {error}"))
}

/// What follows a hook's attributes in `print`. A blank line ends each part.
pub fn imports(hook: &Hook) -> String {
    let part = |(kind, bytes): (&str, &[u8])| {
        format!("import hook {} application/x-{kind} base64 -\n{}\n", hook.name, to_base64(bytes))
    };
    [("python", &hook.script[..]), ("config", &hook.config[..])].map(part).concat()
}
