//! Requests in few words.

use pawl_model::access::Identity;
use pawl_model::attribute::{Edit, Object};
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Payload, Program};
use pawl_model::message::{Caller, Command, Submission};
use pawl_model::node::Roles;
use std::sync::Arc;

pub fn caller(user: &str) -> Caller {
    let identity = Identity { user: user.into(), host: "head".into(), groups: vec![user.into()], is_root: false };
    Caller::new(identity, Roles::ALL, user == "admin")
}

/// `name=value` words. A name that is no attribute is a resource.
pub fn edits(object: Object, words: &str) -> Vec<Edit> {
    let edit = |(name, value): (&str, &str)| match object.attribute(name.split('.').next().unwrap()) {
        Ok(known) if name.starts_with(known.name) => Edit::set(name, value),
        _ => Edit::set(&format!("Resource_List.{name}"), value),
    };
    words.split_whitespace().map(|word| edit(word.split_once('=').unwrap())).collect()
}

/// Besides attributes and resources, the words may give `queue` and `array`.
pub fn submission(words: &str) -> Command {
    let mut edits = edits(Object::Job, words);
    let mut take = |name: &str| edits.extract_if(.., |edit| edit.attribute == name).next().map(|edit| edit.value);
    let queue = take("queue");
    let array = take("array").map(|indices| IndexSet::parse(&indices).unwrap());
    let payload = Arc::new(Payload {
        program: Program { script: Some(Arc::new(b"true".to_vec().into())), arguments: Vec::new() },
        ..Payload::default()
    });
    Command::Submit(Box::new(Submission {
        queue,
        array,
        edits,
        payload,
        folder: "/home".into(),
        ..Submission::default()
    }))
}
