//! The output of `qmgr`, and `resourcedef`.

use crate::{ConfigLine, LineResult, carried_over, not_needed, unsupported};
use pawl_dialect::qmgr::{self, Directive, Verb};
use pawl_model::attribute::{Object, Support};
use pawl_model::id::is_object_name;

const HOOKS: &str = "hooks run as root, so they are not imported: review this one, then load it with qmgr";

fn is_banner(text: &str) -> bool {
    text.starts_with("Max open servers")
}

/// TORQUE and older servers print a value with blanks in it, and no quotes around it.
fn with_quotes(text: &str) -> String {
    let is_set = text.split_whitespace().next().is_some_and(|verb| verb.eq_ignore_ascii_case("set"));
    match text.split_once('=') {
        Some((left, value)) if is_set && !value.trim().starts_with(['"', '\'']) && qmgr::parse(text).is_err() => {
            format!("{left}= {}", crate::quoted(value.trim()))
        }
        _ => text.into(),
    }
}

/// The values that the lines give to an attribute of one kind of object, or of the one named, in their order.
pub fn values(lines: &[ConfigLine], object: Object, name: Option<&str>, attribute: &str) -> Vec<String> {
    let mut values = Vec::new();
    for text in lines.iter().flat_map(|line| qmgr::split(&line.text)) {
        if let Ok(Directive::Request(request)) = qmgr::parse(text)
            && request.object == object
            && name.is_none_or(|name| request.names.iter().any(|named| named == name))
        {
            let edits = request.edits.into_iter().filter(|edit| edit.name().eq_ignore_ascii_case(attribute));
            values.extend(edits.map(|edit| edit.value));
        }
    }
    values
}

pub fn is_directive(text: &str) -> bool {
    is_banner(text)
        || (text.split(' ').next().is_some_and(|verb| ["create", "set"].contains(&&*verb.to_ascii_lowercase()))
            && qmgr::parse(&with_quotes(text)).is_ok())
}

fn directive(text: &str) -> Result<crate::Mapping, String> {
    let words: Vec<String> = text.split_whitespace().take(4).map(str::to_ascii_lowercase).collect();
    // What a node reports need not be quoted, and so need not parse.
    if matches!(&words[..], [_, object, _, name] if object == "node" && matches!(&**name, "status" | "jobs" | "gpu_status"))
    {
        return Ok(not_needed("the node reports it"));
    } else if words.get(1).is_some_and(|object| object == "pbshook") {
        return Ok(not_needed("Pawl has none of the built-in hooks"));
    }
    let request = match qmgr::parse(text)? {
        Directive::Request(request) if request.object == Object::Hook => return Ok(unsupported(HOOKS)),
        Directive::Request(request) if matches!(request.verb, Verb::Create | Verb::Set | Verb::Unset) => request,
        Directive::Import(_) => return Ok(unsupported(HOOKS)),
        _ => return Ok(not_needed("it sets nothing")),
    };
    if request.object == Object::Node && request.names.iter().any(|name| name.contains('[') && !is_object_name(name)) {
        return Ok(not_needed("each agent finds the parts of its node; num_node_boards splits one"));
    }
    let [edit] = &request.edits[..] else { return Ok(carried_over([text.into()])) };
    let known = request.object.attribute(&edit.attribute).ok().filter(|_| request.verb != Verb::Create);
    let is_detected = request.object == Object::Node
        && (matches!(edit.resource.as_deref(), Some("host" | "vnode" | "arch"))
            || (edit.attribute.eq_ignore_ascii_case("state") && !edit.value.contains("offline")));
    Ok(match known.map(|known| (known.support, known.setter)) {
        _ if is_detected => not_needed("the node reports it"),
        Some((Support::Kept(why), _)) => not_needed(why),
        Some((Support::Works, None)) => not_needed("it is only reported"),
        _ => carried_over([text.into()]),
    })
}

pub fn directives(lines: &[ConfigLine]) -> Vec<LineResult> {
    let mut is_in_hook = false;
    let read = |line: &ConfigLine| {
        // The encoded script that follows `import hook` has no blanks.
        is_in_hook &= !line.text.contains(' ');
        if is_in_hook || is_banner(&line.text) {
            return Ok(Vec::new());
        }
        is_in_hook = matches!(qmgr::parse(&line.text), Ok(Directive::Import(_)));
        qmgr::split(&line.text).into_iter().map(|text| Ok((text.into(), directive(&with_quotes(text))?))).collect()
    };
    lines.iter().map(read).collect()
}

pub fn resource(line: &ConfigLine) -> LineResult {
    let words = line.words();
    let is_term = |word: &&str| {
        word.split_once('=').is_some_and(|(name, _)| ["type", "flag"].contains(&&*name.to_ascii_lowercase()))
    };
    if !words[1..].iter().all(is_term) {
        return Err("expected NAME [type=TYPE] [flag=FLAGS]".into());
    }
    line.maps_to(carried_over([format!("create resource {} {}", words[0], words[1..].join(",").to_ascii_lowercase())]))
}
