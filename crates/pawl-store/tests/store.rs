use pawl_model::access::Identity;
use pawl_model::change::Change;
use pawl_model::id::JobId;
use pawl_model::job::{End, Job, Payload, Program, State};
use pawl_model::run::Outcome;
use pawl_store::{Archive, Letter, Store, StoreError};
use std::path::PathBuf;
use std::sync::Arc;
use tempfile::TempDir;

fn database() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pawl.db");
    (folder, path)
}

fn job(id: JobId, ended: Option<i64>) -> Change {
    let end = |at| State::Ended(Box::new(End { at, outcome: Outcome::Exited(0), run: None, deleted_by: None }));
    Change::Job(Arc::new(Job {
        id,
        turn: id.number,
        image: None,
        owner: Arc::new(Identity { user: "anna".into(), host: "head".into(), groups: Vec::new(), is_root: false }),
        group: "lab".into(),
        queue: "workq".into(),
        first_queue: "workq".into(),
        folder: "/".into(),
        conventions: Default::default(),
        settings: Default::default(),
        resources: Default::default(),
        demand: Default::default(),
        holds: Default::default(),
        not_before: None,
        dependencies: Vec::new(),
        awaited: 0,
        created: 0,
        modified: 0,
        queued: 0,
        eligible: None,
        attempts: 0,
        state: ended.map_or(State::Waiting, end),
        array: None,
        warnings: Vec::new(),
    }))
}

fn payload(number: u64) -> Change {
    let program = Program { script: Some(b"\xff\0 not text".to_vec().into()), arguments: Vec::new() };
    Change::Payload(number, Arc::new(Payload { program, ..Payload::default() }))
}

fn live(store: &Store) -> Vec<JobId> {
    let mut ids = Vec::new();
    store.each_job(|job| ids.push(job.id)).unwrap();
    ids
}

#[test]
fn live_jobs_are_loaded_and_ended_ones_are_looked_up() {
    let (_folder, path) = database();
    let [one, two] = [1, 2].map(JobId::whole);
    Store::open(&path)
        .unwrap()
        .commit(&[payload(1), job(one, None), job(two, None), job(two, Some(5))], &[], &[])
        .unwrap();
    let archive = Archive::open(&path).unwrap();
    assert_eq!(live(&Store::open(&path).unwrap()), [one]);
    assert_eq!([one, two].map(|id| archive.ended(id).unwrap().is_some()), [false, true]);
    assert_eq!(**archive.payload(1).unwrap().unwrap().program.script.as_ref().unwrap(), b"\xff\0 not text");
}

#[test]
fn a_commit_that_fails_stores_nothing() {
    let (_folder, path) = database();
    let mut store = Store::open(&path).unwrap();
    let letter = Letter::Accounting { file: "day".into(), line: "Q".into() };
    assert!(store.commit(&[job(JobId::whole(1), None), payload(1), payload(1)], &[letter], &[]).is_err());
    assert!(live(&store).is_empty() && store.outbox().unwrap().is_empty());
}

#[test]
fn elements_expire_with_their_array_and_not_before() {
    let (_folder, path) = database();
    let (mut store, array) = (Store::open(&path).unwrap(), JobId::whole(1));
    let archive = Archive::open(&path).unwrap();
    store
        .commit(&[payload(1), job(array, None), job(array.element(0), Some(5)), Change::ExpireHistory(100)], &[], &[])
        .unwrap();
    assert_eq!(archive.ended_elements(array, 10).unwrap().len(), 1);
    store.commit(&[job(array, Some(99)), Change::ExpireHistory(100)], &[], &[]).unwrap();
    assert!(archive.ended_elements(array, 10).unwrap().is_empty() && archive.payload(1).unwrap().is_none());
}

#[test]
fn a_newer_or_foreign_database_is_refused_untouched() {
    for (setup, is_newer) in [("PRAGMA user_version = 999", true), ("CREATE TABLE theirs (x)", false)] {
        let (_folder, path) = database();
        rusqlite::Connection::open(&path).unwrap().execute_batch(setup).unwrap();
        let (before, error) = (std::fs::read(&path).unwrap(), Store::open(&path).err().unwrap());
        assert!(if is_newer { matches!(error, StoreError::Newer(999)) } else { matches!(error, StoreError::Foreign) });
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[test]
fn much_history_expires_over_several_commits() {
    let (_folder, path) = database();
    let (mut store, archive) = (Store::open(&path).unwrap(), Archive::open(&path).unwrap());
    let ended = |number| job(JobId::whole(number), Some(if number == 7 { 200 } else { 5 }));
    store.commit(&Vec::from_iter((1..=2000).map(ended)), &[], &[]).unwrap();
    let kept = || Vec::from_iter((1..=2000).filter(|number| archive.ended(JobId::whole(*number)).unwrap().is_some()));
    store.commit(&[Change::ExpireHistory(100)], &[], &[]).unwrap();
    assert!((1000..2000).contains(&kept().len()));
    while store.has_chores() {
        store.commit(&[], &[], &[]).unwrap();
    }
    assert_eq!(kept(), [7]);
}
