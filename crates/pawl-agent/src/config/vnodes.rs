//! The files in `mom_priv/config.d` that define vnodes, which OpenPBS calls version 2 configuration files.

use pawl_model::attribute::Edit;
use pawl_model::id::is_vnode_name;
use pawl_model::node::VnodeDefinition;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Files whose names start so are the system's own. They are read first, so that a site's files override them.
pub const RESERVED_PREFIX: &str = "PBS";

/// In the order in which they are read.
pub fn file_names(folder: &Path) -> std::io::Result<Vec<String>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut names = Vec::new();
    for entry in entries {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with('.'));
    names.sort_unstable();
    names.sort_by_key(|name| !name.starts_with(RESERVED_PREFIX));
    Ok(names)
}

/// One definition for each line. The error says which line is wrong.
pub fn parse(text: &str) -> Result<Vec<VnodeDefinition>, String> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or(line).trim());
    let mut lines = lines.zip(1..).filter(|(line, _)| !line.is_empty());
    if !lines.next().is_some_and(|(line, _)| line.split_whitespace().eq(["$configversion", "2"])) {
        return Err("it must begin with `$configversion 2`".into());
    }
    let wrong = |number: u32| format!("line {number} is not of the form VNODE: ATTRIBUTE = VALUE");
    lines.map(|(line, number)| parse_line(line).ok_or_else(|| wrong(number))).collect()
}

fn parse_line(line: &str) -> Option<VnodeDefinition> {
    let (name, setting) = line.split_once(':')?;
    let (attribute, value) = setting.split_once('=')?;
    let [name, attribute, value] = [name, attribute, value].map(str::trim);
    let value = value.trim_matches('"');
    let is_valid =
        is_vnode_name(name) && !attribute.is_empty() && !attribute.contains(char::is_whitespace) && !value.is_empty();
    is_valid.then(|| VnodeDefinition { name: name.into(), edits: vec![Edit::set(attribute, value)] })
}

/// One definition for each vnode, in the order in which they are first named.
pub fn read(folders: &[PathBuf]) -> Result<Vec<VnodeDefinition>, String> {
    let mut all: Vec<VnodeDefinition> = Vec::new();
    let mut positions = HashMap::new();
    for folder in folders {
        for name in file_names(folder).map_err(|error| format!("cannot list {}: {error}", folder.display()))? {
            let path = folder.join(name);
            let text = std::fs::read_to_string(&path).map_err(|error| error.to_string());
            for line in text.and_then(|text| parse(&text)).map_err(|why| format!("{}: {why}", path.display()))? {
                let position = *positions.entry(line.name.clone()).or_insert(all.len());
                match all.get_mut(position) {
                    Some(known) => known.edits.extend(line.edits),
                    None => all.push(line),
                }
            }
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_a_vnode_an_attribute_and_a_value() {
        let found =
            parse("# two\n$configversion  2\nn1[0] : resources_available.mem=1gb\n\nn1: comment = \"a: b\" # c");
        let expected =
            [("n1[0]", "resources_available.mem", "1gb"), ("n1", "comment", "a: b")].map(|(name, attribute, value)| {
                VnodeDefinition { name: name.into(), edits: vec![Edit::set(attribute, value)] }
            });
        assert_eq!(found.unwrap(), expected);
    }

    #[test]
    fn a_wrong_file_is_refused_with_the_number_of_its_line() {
        assert!(parse("n1: sharing = force_excl").unwrap_err().contains("$configversion 2"));
        for line in ["n1 sharing = force_excl", "n1: sharing", "n1: sharing =", "../n1: sharing = force_excl"] {
            assert!(parse(&format!("$configversion 2\n\n{line}")).unwrap_err().starts_with("line 3 "), "{line}");
        }
    }
}
