//! One suite for both databases. Those on PostgreSQL need it installed, and run with `--include-ignored`.

use pawl_model::access::Identity;
use pawl_model::attribute::JobKey;
use pawl_model::id::JobId;
use pawl_model::index_set::IndexSet;
use pawl_model::job::{
    Array, Condition, Dependency, End, Holds, Job, JobSpec, Outcome, Payer, Payload, Program, Progress, Review,
    SpecParts, State,
};
use pawl_model::message::{Change, Notification, Receipt, Reply, Token, Topic};
use pawl_model::node::Head;
use pawl_model::request::{Chunk, Demand};
use pawl_model::site::Balance;
use pawl_store::{Archive, HeadRegistry, Migration, OutboxEntry, Place, Store, StoreError};
use pawl_testing::Postgres;
use std::sync::Arc;

struct Bench {
    place: Place,
    folder: tempfile::TempDir,
    postgres: Option<Postgres>,
}

impl Bench {
    fn new(postgres: Option<Postgres>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = Place::File(folder.path().join("pawl.db"));
        Self { place: postgres.as_ref().map_or(file, |server| Place::Postgres(server.address())), folder, postgres }
    }

    fn leader(&self) -> Store {
        lead(Store::open(&self.place).unwrap())
    }

    fn archive(&self) -> Archive {
        Archive::open(&self.place).unwrap()
    }

    /// Behind the store's back.
    fn tamper(&self, on_sqlite: &str, on_postgres: &str) {
        match (&self.postgres, &self.place) {
            (Some(server), _) => {
                server.query(on_postgres);
            }
            (_, place) => rusqlite::Connection::open(place.to_string()).unwrap().execute_batch(on_sqlite).unwrap(),
        }
    }
}

macro_rules! on_both {
    ($($name:ident,)*) => {
        mod sqlite {
            $(#[test] fn $name() { super::$name(&super::Bench::new(None)) })*
        }
        mod postgres {
            $(#[test] #[ignore = "needs PostgreSQL"] fn $name() {
                super::$name(&super::Bench::new(Some(super::Postgres::start())))
            })*
        }
    };
}

on_both! {
    live_jobs_are_loaded_and_ended_ones_are_looked_up,
    a_review_is_kept_until_it_is_removed,
    a_search_of_a_long_history_misses_nothing,
    a_commit_that_fails_stores_nothing,
    a_search_pages_through_the_history_and_takes_text_as_text,
    the_changes_of_a_large_commit_keep_their_order,
    elements_expire_with_their_array_and_not_before,
    much_history_expires_over_several_commits,
    expiry_spares_the_jobs_between_expired_ones,
    expiry_outruns_a_busy_server_without_a_burst,
    each_job_is_in_one_of_several_parts_of_about_one_size,
    waiting_jobs_come_back_whole_and_share_what_is_equal,
    a_wide_job_is_stored_by_its_changes_and_comes_back_whole,
    receipts_expire_and_long_names_are_stored,
    only_the_latest_leader_can_commit,
    a_letter_stays_until_every_head_has_written_it,
    notifications_are_read_a_page_at_a_time_and_leave_only_when_delivered,
    a_newer_format_is_refused,
    a_changed_byte_is_reported_and_never_backed_up,
    a_backup_holds_everything,
    a_migration_takes_a_backup_first_and_is_all_or_nothing,
}

fn lead(mut store: Store) -> Store {
    store.take_lead(&store.lease().unwrap(), "test", 0).unwrap().unwrap();
    store
}

fn line(text: &str) -> OutboxEntry {
    OutboxEntry::Accounting { file: "day".into(), lines: text.into() }
}

fn receipt(at: i64) -> Change {
    Change::Receipt(Receipt { token: Token(0, at as u64), user: "anna".into(), at, reply: Reply::DONE })
}

fn receipts(store: &Store) -> Vec<i64> {
    let mut times = Vec::new();
    store.each_receipt(|receipt| times.push(receipt.at)).unwrap();
    times
}

fn job(id: JobId, ended: Option<i64>) -> Change {
    let end = |at| {
        State::Ended(Box::new(End {
            at,
            outcome: Outcome::Exited(0),
            run: None,
            deleted_by: None,
            is_from_restore: false,
        }))
    };
    let owner = Arc::new(Identity { user: "anna".into(), host: "head".into(), groups: Vec::new(), is_root: false });
    Change::Job(Arc::new(Job {
        id,
        state: ended.map_or(State::Waiting, end),
        ..Job::blank(id.number, owner, "workq".into(), 0)
    }))
}

#[expect(clippy::disallowed_methods, reason = "the store does not care whether a job was admitted")]
fn spec(name: &str, demand: Demand) -> Arc<JobSpec> {
    let mut parts = SpecParts { demand: Arc::new(demand), ..SpecParts::default() };
    parts.as_written.set(JobKey::JOB_NAME, name.into());
    Arc::new(JobSpec::assemble(&Identity::default(), parts))
}

fn payload(number: u64) -> Change {
    let program = Program { script: Some(Arc::new(b"\xff\0 not text".to_vec().into())), arguments: Vec::new() };
    Change::Payload(number, Arc::new(Payload { program, ..Payload::default() }))
}

fn live(store: &Store) -> Vec<JobId> {
    let mut ids = Vec::new();
    (0..3).for_each(|part| store.each_job_of_part(part, 3, |job| ids.push(job.id)).unwrap());
    ids.sort();
    ids
}

fn live_jobs_are_loaded_and_ended_ones_are_looked_up(bench: &Bench) {
    let [one, two] = [1, 2].map(JobId::whole);
    bench.leader().commit(&[payload(1), job(one, None), job(two, None), job(two, Some(5))], &[], &[]).unwrap();
    let archive = bench.archive();
    assert_eq!(live(&bench.leader()), [one]);
    assert_eq!([one, two].map(|id| archive.ended(id).unwrap().is_some()), [false, true]);
    assert_eq!(archive.payload(1).unwrap().unwrap().program.script.unwrap().as_slice(), b"\xff\0 not text");
    let owners = [None, Some("anna"), Some("' OR ''='"), Some("a\0"), Some("")];
    assert_eq!(owners.map(|owner| archive.ended_since(5, owner).unwrap().len()), [1, 1, 0, 0, 0]);
    assert_eq!([5, 6].map(|since| archive.count_ended("workq", since).unwrap()), [1, 0]);
}

fn a_review_is_kept_until_it_is_removed(bench: &Bench) {
    let array = JobId::whole(1);
    let review = Review {
        progress: Some(Progress { total: 9, ..Progress::default() }),
        deleted: IndexSet::single(3),
        runone: Some(pawl_model::job::GroupChange::Decided),
    };
    let kept = |id| Change::Review(id, Some(Arc::new(review.clone())));
    let changes = [kept(array), kept(array.element(1)), Change::Review(array.element(1), None), Change::Purge(array)];
    bench.leader().commit(&changes, &[], &[]).unwrap();
    assert_eq!(bench.leader().load().unwrap().reviews, [(array, review)]);
}

fn a_search_pages_through_the_history_and_takes_text_as_text(bench: &Bench) {
    use pawl_model::message::Cursor;
    use pawl_model::message::Search;
    use pawl_model::message::Situation;
    let named = |(number, name): (u64, &str)| {
        let Change::Job(mut job) = job(JobId::whole(number), Some(number as i64 / 2)) else { unreachable!() };
        Arc::make_mut(&mut job).spec = spec(name, Demand::default());
        Change::Job(job)
    };
    let jobs: Vec<_> = (1..).zip(["Fit_1", "fitx1", "100%", "it's", "FIT_1!"]).map(named).collect();
    bench.leader().commit(&jobs, &[], &[]).unwrap();
    let archive = Archive::open(&bench.place).unwrap();
    let found = |search: Search| Vec::from_iter(archive.search(&search).unwrap().iter().map(|job| job.id.number));
    let all = || Search { most: 9, ..Search::default() };
    for (name, numbers) in [("fit_", &[5, 1][..]), ("%", &[3]), ("'", &[4]), ("!", &[5]), ("\0", &[])] {
        assert_eq!(found(Search { name: Some(name.into()), ..all() }), numbers, "{name}");
    }
    assert_eq!(found(Search { most: 2, after: Some(Cursor { time: 2, job: JobId::whole(5) }), ..all() }), [4, 3]);
    assert_eq!(found(Search { since: Some(1), until: Some(2), ..all() }), [3, 2]);
    assert_eq!(found(Search { situations: vec![Situation::Failed, Situation::Succeeded], ..all() }).len(), 5);
    assert_eq!(found(Search { situations: vec![Situation::Failed], ..all() }), [0; 0]);
    assert_eq!(found(Search { node: Some("n1".into()), ..all() }), [0; 0]);
}

fn a_search_of_a_long_history_misses_nothing(bench: &Bench) {
    use pawl_model::message::Cursor;
    use pawl_model::message::Search;
    let named = |number: u64, ended: i64| {
        let Change::Job(mut job) = job(JobId::whole(number), Some(ended)) else { unreachable!() };
        let name = if number.is_multiple_of(2500) { "Rare" } else { "usual" };
        Arc::make_mut(&mut job).spec = spec(name, Demand::default());
        Change::Job(job)
    };
    let mut store = bench.leader();
    let archive = bench.archive();
    let found = |search: &Search| Vec::from_iter(archive.search(search).unwrap().iter().map(|job| job.id.number));
    let mut check = |changes: &[Change], expected: &[u64]| {
        let rare = Search { most: 9, name: Some("ARE".into()), user: Some("anna".into()), ..Search::default() };
        store.commit(changes, &[], &[]).unwrap();
        assert!(found(&rare).starts_with(expected));
        while store.has_upkeep() {
            store.commit(&[], &[], &[]).unwrap();
        }
        assert_eq!(found(&rare), expected);
    };
    check(&Vec::from_iter((1..9000).map(|number| named(number, number as i64 / 10))), &[7500, 5000, 2500]);
    // An imported job ends in a stretch that had no such name.
    check(&[named(10_000, 3)], &[7500, 5000, 2500, 10_000]);
    let after = Some(Cursor { time: 500, job: JobId::whole(5005) });
    assert_eq!(found(&Search { most: 1000, after, ..Search::default() }), Vec::from_iter((4005..5005).rev()));
    assert_eq!(found(&Search { most: 9000, since: Some(100), ..Search::default() }).len(), 8000);
    check(&[Change::ExpireHistory(400)], &[7500, 5000]);
}

fn a_commit_that_fails_stores_nothing(bench: &Bench) {
    let mut store = bench.leader();
    assert!(store.commit(&[job(JobId::whole(1), None), payload(1), payload(1)], &[line("Q")], &[]).is_err());
    assert!(live(&store).is_empty() && store.outbox().unwrap().is_empty());
}

fn the_changes_of_a_large_commit_keep_their_order(bench: &Bench) {
    let story = |number| [payload(number), job(JobId::whole(number), Some(5)), Change::Purge(JobId::whole(number))];
    bench.leader().commit(&Vec::from_iter((1..1000).flat_map(story)), &[], &[]).unwrap();
    assert_eq!(bench.archive().ended_since(0, None).unwrap(), Vec::<u64>::new());
}

fn elements_expire_with_their_array_and_not_before(bench: &Bench) {
    let mut store = bench.leader();
    let archive = bench.archive();
    let array = JobId::whole(1);
    let elements = (0..1200).map(|index| job(array.element(index), Some(5)));
    store.commit(&Vec::from_iter(elements.chain([payload(1), job(array, None)])), &[], &[]).unwrap();
    store.commit(&[Change::ExpireHistory(100)], &[], &[]).unwrap();
    assert_eq!(archive.ended_elements(array, 2000).unwrap().len(), 1200);
    store.commit(&[job(array, Some(99))], &[], &[]).unwrap();
    store.commit(&[Change::ExpireHistory(100)], &[], &[]).unwrap();
    while store.has_upkeep() {
        assert!(archive.ended(array).unwrap().is_some() && archive.payload(1).unwrap().is_some());
        store.commit(&[], &[], &[]).unwrap();
    }
    assert!(archive.ended_elements(array, 10).unwrap().is_empty() && archive.payload(1).unwrap().is_none());
}

fn much_history_expires_over_several_commits(bench: &Bench) {
    let mut store = bench.leader();
    let archive = bench.archive();
    let ended = |number| job(JobId::whole(number), Some(if number == 7 { 200 } else { 5 }));
    store.commit(&Vec::from_iter((1..=2000).map(ended)), &[], &[]).unwrap();
    store.commit(&[Change::ExpireHistory(100)], &[], &[]).unwrap();
    assert!((1000..2000).contains(&archive.ended_since(0, None).unwrap().len()));
    while store.has_upkeep() {
        store.commit(&[], &[], &[]).unwrap();
    }
    assert_eq!(archive.ended_since(0, None).unwrap(), [7]);
}

fn expiry_spares_the_jobs_between_expired_ones(bench: &Bench) {
    let mut store = bench.leader();
    let archive = bench.archive();
    let ends = [Some(5), Some(5), None, Some(5), Some(200), Some(6), Some(5), Some(5), None];
    let stories = (1..).zip(ends).flat_map(|(number, end)| [payload(number), job(JobId::whole(number), end)]);
    store.commit(&Vec::from_iter(stories.chain([job(JobId::whole(3).element(0), Some(5))])), &[], &[]).unwrap();
    store.commit(&[Change::ExpireHistory(100)], &[], &[]).unwrap();
    assert_eq!(Vec::from_iter((1..=9).filter(|number| archive.payload(*number).unwrap().is_some())), [3, 5, 9]);
    assert_eq!(archive.ended_since(0, None).unwrap(), [5]);
    assert_eq!(archive.ended_elements(JobId::whole(3), 9).unwrap().len(), 1);
}

fn expiry_outruns_a_busy_server_without_a_burst(bench: &Bench) {
    let mut store = bench.leader();
    let archive = bench.archive();
    let ends = |numbers: std::ops::Range<u64>, at| numbers.map(move |number| job(JobId::whole(number), Some(at)));
    store.commit(&Vec::from_iter(ends(1..2001, 5)), &[], &[]).unwrap();
    store.commit(&Vec::from_iter(ends(3000..3200, 200).chain([Change::ExpireHistory(100)])), &[], &[]).unwrap();
    assert!((1900..2000).contains(&archive.ended_since(0, None).unwrap().len()));
}

fn waiting_jobs_come_back_whole_and_share_what_is_equal(bench: &Bench) {
    let stored =
        [("anna", 1), ("anna", 2), ("bert", 1), ("anna", 1)].into_iter().zip(1..).map(|((user, count), number)| {
            let Change::Job(plain) = job(JobId::whole(number), None) else { unreachable!() };
            let owner = Arc::new(Identity { user: user.into(), ..Identity::clone(&plain.owner) });
            let chunks = vec![Chunk { count, ..Chunk::default() }];
            let spec = spec("a", Demand { chunks, exclusive: true, ..Demand::default() });
            Job { owner, spec, attempts: count - 1, ..Job::clone(&plain) }
        });
    let stored = Vec::from_iter(stored);
    let mut loaded = Vec::new();
    let mut store = bench.leader();
    store.commit(&Vec::from_iter(stored.iter().cloned().map(Arc::new).map(Change::Job)), &[], &[]).unwrap();
    store.each_job_of_part(0, 1, |job| loaded.push(job)).unwrap();
    loaded.sort_by_key(|job| job.id);
    assert_eq!(loaded, stored);
    assert!(Arc::ptr_eq(&loaded[0].owner, &loaded[1].owner) && Arc::ptr_eq(&loaded[0].spec, &loaded[2].spec));
}

/// An array that has so many dependencies, and about as many ranges.
fn wide_job(width: u32) -> Job {
    let Change::Job(plain) = job(JobId::whole(1), None) else { unreachable!() };
    let on = |number| JobId::whole(u64::from(number));
    let dependency =
        |number| Dependency { condition: Condition::Ended, on: on(number), on_array: false, count: None, met: false };
    let array = Array::new((0..4 * width).filter(|index| index % 4 != 3).collect());
    Job { dependencies: (0..width).map(dependency).collect(), array: Some(Box::new(array)), ..Job::clone(&plain) }
}

fn change_a_little(job: &mut Job, step: u32) -> Change {
    let position = step as usize;
    job.modified += 1;
    job.dependencies.set(position, Dependency { met: true, ..*job.dependencies.get(position).unwrap() });
    let array = job.array.as_mut().unwrap();
    array.take(Some(&IndexSet::single(4 * step)));
    array.purged.add(&IndexSet::single(4 * step));
    array.change_holds(Some(&IndexSet::single(4 * step + 2)), |holds| holds.with(Holds::USER));
    Change::Job(Arc::new(job.clone()))
}

fn a_wide_job_is_stored_by_its_changes_and_comes_back_whole(bench: &Bench) {
    // Equal sets may be grouped into other ranges.
    let facts = |job: &Job| {
        let array = job.array.as_ref().unwrap();
        let elements = array.indices.iter().map(|index| (index, array.holds(index), array.purged.contains(index)));
        (Job { array: None, ..job.clone() }, Vec::from_iter(elements), array.pending_count())
    };
    let assert_holds = |store: &Store, expected: &Job| {
        let mut loaded = Vec::new();
        (0..2).for_each(|part| store.each_job_of_part(part, 2, |job| loaded.push(facts(&job))).unwrap());
        assert!(loaded == [facts(expected)], "version {} is not what was stored", expected.modified);
    };
    let mut wide = wide_job(100);
    let mut store = bench.leader();
    store.commit(&[payload(1)], &[], &[]).unwrap();
    for step in 0..60 {
        let change = change_a_little(&mut wide, step);
        match step {
            20 => store = bench.leader(),
            30 => assert!(store.commit(&[change.clone(), payload(1)], &[], &[]).is_err()),
            _ => {}
        }
        store.commit(&[change], &[], &[]).unwrap();
        assert_holds(&store, &wide);
    }
    let backup = bench.folder.path().join("wide.db");
    store.back_up(&backup).unwrap();
    assert_holds(&Store::open_to_read(&Place::File(backup)).unwrap(), &wide);
    wide.dependencies.clear();
    wide.array = Some(Box::new(Array::new(IndexSet::single(7))));
    store.commit(&[Change::Job(Arc::new(wide.clone()))], &[], &[]).unwrap();
    assert_holds(&store, &wide);
}

#[test]
fn a_change_of_a_job_that_is_ten_times_as_wide_writes_no_more() {
    let written_by_this_thread = || -> u64 {
        let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap()
    };
    let [small, large] = [1000, 10_000].map(|width| {
        let bench = Bench::new(None);
        let mut store = bench.leader();
        let mut wide = wide_job(width);
        store.commit(&[change_a_little(&mut wide, 0)], &[], &[]).unwrap();
        let before = written_by_this_thread();
        for step in 1..30 {
            store.commit(&[change_a_little(&mut wide, step)], &[], &[]).unwrap();
        }
        written_by_this_thread() - before
    });
    assert!(small > 0 && large <= 2 * small, "{small} bytes, and then {large}");
}

fn each_job_is_in_one_of_several_parts_of_about_one_size(bench: &Bench) {
    let mut store = bench.leader();
    let sizes = |store: &Store| {
        [0, 1, 2].map(|part| {
            let mut count = 0;
            store.each_job_of_part(part, 3, |_| count += 1).map(|()| count).unwrap()
        })
    };
    assert_eq!(sizes(&store), [0, 0, 0]);
    let ids = [1].into_iter().chain(1_000_000..1_000_029).map(JobId::whole);
    store.commit(&Vec::from_iter(ids.map(|id| job(id, None))), &[], &[]).unwrap();
    assert_eq!(sizes(&store), [10, 10, 10]);
    let elements = (0..30).map(|index| job(JobId::whole(1).element(index), None));
    store.commit(&Vec::from_iter(elements), &[], &[]).unwrap();
    assert_eq!(sizes(&store), [0, 40, 20]);
}

fn receipts_expire_and_long_names_are_stored(bench: &Bench) {
    let account: String = (0..10_000_u64).map(|number| (number * number).to_string()).collect();
    let payer = Payer { account: account.into(), ..Payer::default() };
    bench.leader().commit(&[receipt(1), Change::Balance(payer.clone(), Some(Balance::default()))], &[], &[]).unwrap();
    let mut store = bench.leader();
    store.commit(&[receipt(8), receipt(9), Change::ExpireReceipts(5)], &[], &[]).unwrap();
    assert_eq!((receipts(&store), &store.load().unwrap().balances[0].0), (vec![8, 9], &payer));
}

fn only_the_latest_leader_can_commit(bench: &Bench) {
    let mut old = bench.leader();
    let registry = HeadRegistry::open(&bench.place).unwrap();
    let mut new = Store::open(&bench.place).unwrap();
    let seen = old.lease().unwrap();
    assert!(matches!(new.commit(&[payload(1)], &[], &[]), Err(StoreError::Deposed)));
    registry.renew(seen.epoch).unwrap();
    assert_eq!(new.take_lead(&seen, "new", 0).unwrap(), None);
    assert_eq!(new.take_lead(&new.lease().unwrap(), "new", 77).unwrap(), Some(77));
    assert!(old.commit(&[job(JobId::whole(1), None)], &[], &[]).is_err());
    assert!(matches!(registry.renew(seen.epoch), Err(StoreError::Deposed)));
    registry.release(seen.epoch).unwrap();
    assert_eq!((live(&new), new.lease().unwrap().holder), (Vec::new(), "new".into()));

    // The epoch alone stops a leader whose connection nobody has ended.
    bench.tamper("UPDATE lease SET epoch = 78", "UPDATE pawl.lease SET epoch = 78");
    assert!(matches!(new.commit(&[payload(1)], &[], &[]), Err(StoreError::Deposed)));
}

fn a_letter_stays_until_every_head_has_written_it(bench: &Bench) {
    let mut store = bench.leader();
    let registry = HeadRegistry::open(&bench.place).unwrap();
    for id in ["a", "b"] {
        registry.check_in(id, &Head::default(), 0).unwrap();
    }
    let ids = store.commit(&[receipt(1)], &[line("one"), line("two")], &[]).unwrap();
    registry.note_written("a", ids[1]).unwrap();
    assert_eq!(["a", "b"].map(|id| registry.unwritten(id).unwrap().len()), [0, 2]);
    registry.note_written("b", ids[1]).unwrap();
    assert!(store.outbox().unwrap().is_empty());
    let later = bench.leader().commit(&[], &[line("three")], &[]).unwrap();
    assert_eq!(registry.unwritten("a").unwrap(), [(later[0], line("three"))]);
}

fn notifications_are_read_a_page_at_a_time_and_leave_only_when_delivered(bench: &Bench) {
    let mut store = bench.leader();
    let job = Arc::new(Job::blank(1, Arc::default(), "workq".into(), 0));
    let obit = |at| Notification::JobObit { job: job.clone(), at };
    let entry = |at| OutboxEntry::Notification(obit(at));
    let ids = store.commit(&[], &[entry(1), line("one"), entry(2), entry(3)], &[]).unwrap();
    let page = |topic, after| {
        let found = bench.archive().notifications(topic, after, 2).unwrap();
        Vec::from_iter(found.into_iter().map(|(_, notification)| notification.unwrap()))
    };
    assert_eq!((page(Topic::Jobs, 0), page(Topic::Jobs, ids[2])), (vec![obit(1), obit(2)], vec![obit(3)]));
    assert_eq!(page(Topic::Nodes, 0), []);
    assert_eq!((store.outbox().unwrap().len(), store.pending_topics().unwrap()), (1, vec![Topic::Jobs]));
    store.commit(&[], &[], &ids).unwrap();
    assert_eq!(store.pending_topics().unwrap(), []);
}

fn a_newer_format_is_refused(bench: &Bench) {
    drop(bench.leader());
    bench.tamper("PRAGMA user_version = 999", "UPDATE pawl.format SET version = 999");
    assert!(matches!(Store::open(&bench.place), Err(StoreError::Newer(999))));
}

fn a_changed_byte_is_reported_and_never_backed_up(bench: &Bench) {
    let mut store = bench.leader();
    let backup = bench.folder.path().join("backup");
    store.commit(&[payload(1)], &[], &[]).unwrap();
    bench.tamper(
        "UPDATE payloads SET script = unhex('00' || substr(hex(script), 3))",
        "UPDATE pawl.payloads SET script = set_byte(script, 0, 0)",
    );
    assert!(matches!(bench.archive().payload(1), Err(StoreError::Damaged(_))));
    assert!(matches!(store.back_up(&backup), Err(StoreError::Damaged(_))) && !backup.exists());
}

fn a_backup_holds_everything(bench: &Bench) {
    let mut store = bench.leader();
    let backup = bench.folder.path().join("backup");
    let [one, two] = [1, 2].map(JobId::whole);
    let bare = Change::Payload(2, Arc::default());
    let changes = [payload(1), bare, job(one, None), job(two, Some(5)), receipt(3), Change::NextNumber(3)];
    store.commit(&changes, &[line("Q")], &[]).unwrap();
    let state = |store: &Store| {
        let archive = bench.archive();
        let outbox = store.outbox().unwrap();
        let archived = (archive.ended(two).unwrap(), [1, 2].map(|number| archive.payload(number).unwrap()));
        (live(store), receipts(store), outbox, store.next_number().unwrap(), archived)
    };
    let before = state(&store);
    Store::open_to_read(&bench.place).unwrap().back_up(&backup).unwrap();
    store.commit(&[job(one, Some(6)), Change::Purge(two), receipt(4), Change::NextNumber(9)], &[], &[1]).unwrap();
    assert_ne!(state(&store), before);
    store.fill_from(&Store::open_to_read(&Place::File(backup)).unwrap()).unwrap();
    assert_eq!(state(&store), before);
}

fn a_migration_takes_a_backup_first_and_is_all_or_nothing(bench: &Bench) {
    const FAILING: Migration = Migration::of_sql("DELETE FROM nothing");
    const DONE: Migration = Migration::of_sql("");
    const EMPTYING: Migration = Migration::of_sql("DELETE FROM jobs");
    bench.leader().commit(&[job(JobId::whole(1), None)], &[], &[]).unwrap();
    let backup = bench.folder.path().join("backup");
    let nowhere = bench.folder.path().join("no/folder");
    let migrate = |steps, backup| lead(Store::open_with(&bench.place, steps).unwrap()).migrate(backup);
    assert!(migrate(&[DONE, EMPTYING], &nowhere).is_err());
    assert!(migrate(&[DONE, EMPTYING, FAILING], &backup).is_err());
    assert_eq!(live(&bench.leader()).len(), 1);
    migrate(&[DONE, EMPTYING], &backup).unwrap();
    assert!(matches!(Store::open(&bench.place), Err(StoreError::Newer(3))));
    assert_eq!(live(&Store::open_with(&bench.place, &[DONE, EMPTYING]).unwrap()).len(), 0);
    assert_eq!(live(&Store::open_to_read(&Place::File(backup)).unwrap()).len(), 1);
}

#[test]
fn a_foreign_file_is_refused_untouched() {
    let bench = Bench::new(None);
    bench.tamper("CREATE TABLE theirs (x)", "");
    let before = std::fs::read(bench.place.to_string()).unwrap();
    assert!(matches!(Store::open(&bench.place), Err(StoreError::Foreign)));
    assert_eq!(std::fs::read(bench.place.to_string()).unwrap(), before);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_without_fsync_is_refused() {
    let bench = Bench::new(Some(Postgres::start()));
    bench.tamper("", "ALTER SYSTEM SET fsync = off");
    bench.postgres.as_ref().unwrap().control("restart");
    assert!(Store::open(&bench.place).err().unwrap().to_string().contains("fsync = off"));
}
