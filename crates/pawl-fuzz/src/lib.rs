//! What the fuzzer calls. The first byte of an input chooses the readers, and none may panic on the rest.

mod cluster;

use cluster::TestCluster;
use pawl_dialect::qsub::{Script, SubmitContext};
use pawl_dialect::{Audience, manuals};
use pawl_model::access::Rank;
use pawl_model::message::{Command, Request};
use pawl_model::{Dialect, Time};
use pawl_wire::{agent, frame};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ffi::OsString;

const NOW: Time = 1_800_000_000;
const DIALECTS: [Dialect; 2] = [Dialect::OpenPbs, Dialect::Torque];

pub fn feed(input: &[u8]) {
    let Some((kind, bytes)) = input.split_first() else { return };
    let text = &*String::from_utf8_lossy(bytes);
    match kind {
        b'v' => text.lines().for_each(value),
        b'o' => command_line(text),
        b's' => script(bytes),
        b'c' => TestCluster::new().follow(text),
        b'i' => site_file(text),
        b'l' => log(text),
        b'f' => message(bytes),
        b'j' => {
            if let Some(body) = in_messagepack(text) {
                message(&body);
            }
        }
        _ => {}
    }
}

/// The fuzzer mutates JSON into valid messages more easily than it does MessagePack.
pub fn in_messagepack(json: &str) -> Option<Vec<u8>> {
    Some(frame::encode(&serde_json::from_str::<serde_json::Value>(json).ok()?).ok()?.split_off(4))
}

fn value(text: &str) {
    use pawl_model::*;
    let _ = id::JobRef::parse(text);
    let _ = message::Cursor::parse(text);
    let _ = text.parse::<node::Key>();
    let _ = text.parse::<node::Roles>();
    let _ = message::Assignment::parse_list(text);
    let _ = job::parse_dependencies(text);
    let _ = job::Holds::parse(text);
    let _ = site::Formula::parse(text).map(|formula| formula.value(&|_| 2.0));
    let _ = node::Confinement::read(text.as_bytes(), "n1", &[]);
    let _ = pawl_dialect::clock::parse(text, NOW);
    let _ = pawl_dialect::maui::parse_time(text, NOW);
    let _ = pawl_dialect::recurrence::starts(text, "Europe/Oslo", NOW);
    let _ = pawl_client::times::parse(text, NOW);
    if let Ok(indices) = index_set::IndexSet::parse(text) {
        assert_eq!(index_set::IndexSet::parse(&indices.to_string()).map(|again| again.len()), Ok(indices.len()));
    }
}

fn draft(dialect: Dialect, typed: &[OsString], script: &[u8]) -> Option<Command> {
    let around = SubmitContext {
        dialect,
        rank: Rank::User,
        now: NOW,
        folder: "/home",
        variables: &[("HOME".into(), "/home".into())],
        default_arguments: "",
        redefined: &[],
        find_folder: &|folder| Some(folder.into()),
    };
    let arguments = manuals::QSUB.parse(dialect, typed.to_vec()).ok()?;
    let script = Script { name: None, contents: script.into() };
    let draft = pawl_dialect::qsub::draft(&around, typed, &arguments, Some(script));
    draft.errors.is_empty().then(|| Command::Submit(Box::new(draft.submission)))
}

fn words(text: &str) -> Vec<OsString> {
    text.split(' ').map(Into::into).collect()
}

fn audience(dialect: Dialect) -> Audience {
    Audience { dialect, server: "head".into(), rank: Rank::Manager, now: NOW }
}

fn command_line(text: &str) {
    for dialect in DIALECTS {
        for manual in manuals::ALL {
            let _ = manual.parse(dialect, words(text));
        }
        if let Ok(arguments) = manuals::QSELECT.parse(dialect, words(text)) {
            let _ = pawl_dialect::select::conditions(&arguments, &audience(dialect), &Default::default());
        }
    }
}

fn script(bytes: &[u8]) {
    let mut cluster = TestCluster::new();
    for dialect in DIALECTS {
        if let Some(command) = draft(dialect, &[], bytes) {
            cluster.send("anna", command);
        }
    }
}

/// The second byte chooses the kind of file.
fn site_file(text: &str) {
    let mut characters = text.chars();
    let places = pawl_import::PLACES;
    let (place, kind) = places[characters.next().map_or(0, |letter| letter as usize % places.len())];
    let text = characters.as_str();
    let named = pawl_import::SiteFile { path: place.into(), kind, text: text.into() };
    for file in [named].into_iter().chain(pawl_import::SiteFile::new("saved".into(), text.into())) {
        let destination = pawl_import::Destination { server: "head", year: 2027, dialect: pawl_model::Dialect::Torque };
        if let Ok(mut items) = pawl_import::read(&[file], &destination) {
            let _ =
                pawl_import::dry_run(&mut pawl_sim::Simulator::new(Default::default(), Default::default()), &mut items);
        }
    }
    if kind == pawl_import::FileKind::NodeConfig {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        pawl_agent::config::Config::read(&[file.path().into()]);
    }
}

fn log(text: &str) {
    let _ = pawl_sim::swf::read(text);
    let _ = pawl_sim::accounting::read(text);
    let mut history = pawl_import::history::History::default();
    history.add(text, 0);
    TestCluster::new().send("admin", Command::Import(history.into_jobs()));
}

fn decode<T: DeserializeOwned + Serialize>(body: &[u8]) -> Option<T> {
    let message = frame::decode_untrusted(body).ok()?;
    let _ = frame::encode(&message);
    Some(message)
}

fn message(body: &[u8]) {
    let _ = pawl_wire::Hello::read(body, "server");
    let _ = frame::read_all::<pawl_shepherd::record::Entry>(body);
    let _ = decode::<agent::ToAgent>(body);
    let _ = decode::<agent::Question>(body);
    let _ = decode::<agent::JobCall>(body);
    let _ = decode::<agent::PeerRequest>(body);
    let _ = decode::<pawl_wire::channel::Piece>(body);
    let _ = decode::<pawl_wire::broker::TmRequest>(body);
    let _ = decode::<agent::ToServer>(body);
    let _ = decode::<pawl_shepherd::file_server::FileRequest>(body);
    if let Some(Request::Change(_, command)) = decode(body) {
        let mut cluster = TestCluster::new();
        cluster.follow("qsub -l walltime=100\nqsub -h -J 1-4");
        cluster.send("anna", command.clone());
        cluster.send("admin", command);
        cluster.follow("wait 1000");
    }
}
