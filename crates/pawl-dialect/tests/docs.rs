//! The tables of `docs/compatibility.md` come from the tables in the code. `UPDATE_DOCS=1` rewrites them.

use pawl_dialect::manuals;
use pawl_model::Dialect;
use pawl_model::attribute::{Object, REFUSED_RESOURCES, Support};
use std::collections::BTreeMap;

const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p pawl-dialect -->\n";

fn table(title: &str, columns: [&str; 2], rows: impl IntoIterator<Item = [String; 2]>) -> String {
    let rows: String =
        rows.into_iter().map(|[left, right]| format!("| {left} | {} |\n", right.replace('|', r"\|"))).collect();
    format!("\n## {title}\n\n| {} | {} |\n|---|---|\n{rows}", columns[0], columns[1])
}

fn options(title: &str, only: Option<Dialect>) -> String {
    let all = manuals::ALL.iter().flat_map(|manual| manual.options().map(move |option| (manual.name, option)));
    let rows = all.filter(|(_, option)| option.only == only && (only.is_some() || option.is_refused)).map(
        |(command, option)| {
            [
                format!("`{command} -{}`", option.flag),
                format!("{}{}", if option.is_refused { "Refused: " } else { "" }, option.help),
            ]
        },
    );
    table(title, ["Option", "In Pawl"], rows)
}

fn attributes(title: &str, reason: fn(Support) -> Option<&'static str>) -> String {
    let mut names: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
    for (object, attribute) in
        Object::ALL.iter().flat_map(|object| object.attributes().iter().map(move |attribute| (object, attribute)))
    {
        if let Some(why) = reason(attribute.support) {
            names.entry((object.word(), why)).or_default().push(format!("`{}`", attribute.name));
        }
    }
    table(
        title,
        ["Attributes", "Why"],
        names.into_iter().map(|((object, why), names)| [format!("{object}: {}", names.join(", ")), why.into()]),
    )
}

#[test]
fn the_compatibility_page_lists_all_that_is_refused_or_without_effect() {
    let generated = [
        options("Options with a meaning of their own in OpenPBS", Some(Dialect::OpenPbs)),
        options("Options with a meaning of their own in TORQUE", Some(Dialect::Torque)),
        options("Options refused in both dialects", None),
        table(
            "Resources refused in both dialects",
            ["Resources", "Why"],
            REFUSED_RESOURCES.iter().map(|(names, why)| [format!("`{}`", names.join("`, `")), why.to_string()]),
        ),
        attributes("Attributes refused in both dialects", |support| {
            if let Support::Refused(why) = support { Some(why) } else { None }
        }),
        attributes("Attributes that may only be off, or as Pawl behaves", |support| {
            if let Support::Only(_, why) = support { Some(why) } else { None }
        }),
        attributes("Attributes kept and printed, but without effect", |support| {
            if let Support::Kept(why) = support { Some(why) } else { None }
        }),
    ];
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/compatibility.md");
    let page = std::fs::read_to_string(path).unwrap();
    let wanted = [page.split_once(MARK).unwrap().0, MARK, &generated.concat()].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &wanted).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == wanted, "docs/compatibility.md is out of date; {MARK}");
}
