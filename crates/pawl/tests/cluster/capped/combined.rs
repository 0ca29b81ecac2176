//! A seeded generator that takes each limit in turn to just under, at and just over its value, and puts the other limits
//! of the same request near theirs at random.

use super::server::{Capped, HELD, alter, answered, assert_names, delete, indices, job, parts, range};
use fastrand::Rng;
use pawl_model::attribute::{Edit, Object};
use pawl_model::id::{JobId, JobRef};
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Holds, Payload};
use pawl_model::message::{
    Action, Command, Ended, JobQuery, LogSource, Query, Reply, ReservationChange, ReservationRequest, Search,
    Submission, Target, TraceQuery, Verb,
};
use pawl_model::reservation::Recurrence;
use pawl_model::{Bytes, bounds};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Script,
    Variables,
    Name,
    Dependencies,
    Chunks,
    Parts,
    ChunkCpus,
    ChunkGpus,
    Ranks,
    Cpus,
    Gpus,
    Attributes,
    AttributeBytes,
}

use Limit::*;

/// A job has only one of these.
const SELECTS: [Limit; 7] = [Chunks, Parts, ChunkCpus, ChunkGpus, Ranks, Cpus, Gpus];
/// The attributes come last, since they fill up what the others leave.
const OTHERS: [Limit; 6] = [Script, Variables, Name, Dependencies, Attributes, AttributeBytes];

impl Limit {
    fn value(self) -> u64 {
        match self {
            Script => 16 << 20,
            Variables => 2 << 20,
            Name => 236,
            Dependencies | Attributes => 10_000,
            Chunks => 200_000,
            Parts => Parts.named() / 112,
            ChunkCpus | ChunkGpus => 65_536,
            Ranks | Cpus | Gpus => 4 << 20,
            AttributeBytes => 256 << 10,
        }
    }

    /// What a refusal says.
    fn named(self) -> u64 {
        if self == Parts { 4 << 20 } else { self.value() }
    }

    fn apply(self, amount: u64, submission: &mut Submission, earlier: JobId, rng: &mut Rng) {
        let count = amount as usize;
        let edits = &mut submission.edits;
        let payload = Arc::make_mut(&mut submission.payload);
        let select = |text: String| Edit::set("Resource_List.select", text);
        let in_full_chunks = |resource: &str| {
            let full = format!("{}:{resource}=65536", amount / 65_536);
            select(if amount.is_multiple_of(65_536) {
                full
            } else {
                format!("{full}+1:{resource}={}", amount % 65_536)
            })
        };
        match self {
            Script => payload.program.script = Some(Arc::new(Bytes::from(format!("exit\n{}", "#".repeat(count - 5))))),
            Variables => fill_variables(payload, count, [16, 1000, count][rng.usize(..3)]),
            Name => edits.push(Edit::set("Job_Name", "n".repeat(count))),
            Dependencies => edits.push(Edit::set("depend", format!("afterany{}", format!(":{earlier}").repeat(count)))),
            Chunks => edits.push(select(format!("{amount}:ncpus={}", rng.u8(0..2)))),
            Parts => edits.push(select(parts(amount))),
            ChunkCpus => edits.push(select(format!("1:ncpus={amount}"))),
            ChunkGpus => edits.push(select(format!("1:ngpus={amount}"))),
            Ranks => edits.push(in_full_chunks("ncpus=0:mpiprocs")),
            Cpus => edits.push(in_full_chunks("ncpus")),
            Gpus => edits.push(in_full_chunks("ngpus")),
            Attributes => edits.resize(count - 1, Edit::set("Priority", "1")),
            AttributeBytes => {
                let used = edits.iter().map(Edit::size).sum::<usize>() + "Account_Name".len();
                edits.push(Edit::set("Account_Name", "a".repeat(count - used)));
            }
        }
    }
}

/// `total` bytes, in variables of about `each`.
fn fill_variables(payload: &mut Payload, total: usize, each: usize) {
    let mut left = total;
    while left > 0 {
        let size = if left < 2 * each { left } else { each };
        let name = format!("V{}", payload.variables.len());
        payload.variables.push((Bytes::from(name.as_str()), Bytes::from("v".repeat(size - name.len() - 2))));
        left -= size;
    }
}

struct Generator {
    server: Capped,
    rng: Rng,
    /// A held job, for others to depend on.
    earlier: JobId,
}

impl Generator {
    fn near(&mut self, limit: u64) -> u64 {
        limit - self.rng.u64(..2)
    }

    fn submission(&mut self, chosen: Limit, amount: u64) -> Submission {
        let mut submission = job(if self.rng.bool() { &[HELD] } else { &[] });
        let select = if SELECTS.contains(&chosen) { chosen } else { self.rng.choice(SELECTS).unwrap() };
        let mut limits = vec![(select, if select == chosen { amount } else { self.near(select.value()) })];
        for limit in OTHERS {
            if limit == chosen {
                limits.push((limit, amount));
            } else if self.rng.u8(..3) == 0 {
                limits.push((limit, self.near(limit.value())));
            }
        }
        println!("{limits:?}");
        for (limit, amount) in &limits {
            limit.apply(*amount, &mut submission, self.earlier, &mut self.rng);
        }
        // The room for one more attribute was left for the one that fills up the bytes.
        if !limits.iter().any(|(limit, _)| *limit == AttributeBytes) {
            submission.edits.push(Edit::set("Priority", "1"));
        }
        submission
    }

    fn submissions(&mut self) {
        let mut limits = [&SELECTS[..], &OTHERS].concat();
        self.rng.shuffle(&mut limits);
        for (round, limit) in limits.into_iter().enumerate() {
            let over = self.submission(limit, limit.value() + 1);
            assert_names(self.server.read(Query::Check(over.clone().into())), limit.named());
            assert_names(self.server.submit(over), limit.named());
            let under = self.submission(limit, limit.value() - 1);
            self.server.read(Query::Check(under.into())).unwrap();
            let at = self.submission(limit, limit.value());
            let id = self.server.submit(at).unwrap();
            self.look_at(id);
            self.disturb(id);
            if round % 5 == 4 {
                self.server.restart();
            }
        }
    }

    fn look_at(&mut self, id: JobId) {
        self.server.read(Query::Why(id.into())).unwrap();
        let query = JobQuery {
            targets: vec![Target::Job(id.into())],
            ended: Ended::Kept,
            elements: true,
            details: true,
            as_rows: self.rng.bool().then(Default::default),
            ..JobQuery::default()
        };
        self.server.read(Query::Jobs(query)).unwrap();
    }

    /// The job may be in any state by now, so any answer will do.
    fn disturb(&mut self, id: JobId) {
        for _ in 0..2 {
            let text = self.near(bounds::VALUE_BYTES as u64) as usize;
            let action = match self.rng.u8(..9) {
                0 => Action::Hold(Holds::USER),
                1 => Action::Release(Holds::USER),
                2 => Action::Move(Some("other".into())),
                3 => Action::Move(Some("q".repeat(text))),
                4 => Action::Run(Vec::new()),
                5 => Action::Message { text: "m".repeat(text).into(), to_output: true, to_error: true },
                6 => alter("Resource_List.walltime", &u64::MAX.to_string()),
                7 => alter(&"x".repeat(text - 1), "1"),
                _ => delete(),
            };
            let times = self.rng.usize(1..4);
            let _ = self.server.act(vec![id.into(); times], action);
        }
    }

    fn arrays(&mut self) {
        assert!(IndexSet::parse("1-1000001").is_err());
        let size = self.near(1_000_000);
        let array = self.server.held_array(indices(&format!("1-{size}")));
        let mut holes = || (0..200_000).filter(|_| self.rng.bool()).collect::<IndexSet>();
        for (chosen, action) in [(holes(), delete()), (holes(), Action::Hold(Holds::SYSTEM))] {
            self.server.act(vec![range(array, chosen)], action).unwrap();
        }
        let rename = || alter("Job_Name", "new");
        let too_many = || vec![range(array, indices("300001-310001"))];
        assert_names(self.server.act(too_many(), rename()), 10_000);
        assert_names(self.server.act(too_many(), Action::Run(Vec::new())), 10_000);
        self.server.act(vec![range(array, indices("300001-310000"))], rename()).unwrap();
        self.look_at(array);
        self.server.restart();
        self.server.act(vec![array.into()], delete()).unwrap();
    }

    fn reservations(&mut self) {
        let start = pawl_host::now() + 86_400;
        let standing = |occurrences: i64, chunks: u64, rule: usize| {
            Command::Reserve(Box::new(ReservationRequest {
                times: (0..occurrences).map(|hour| (start + 3600 * hour, start + 3600 * hour + 60)).collect(),
                recurrence: Some(Recurrence { rule: "r".repeat(rule), zone: String::new() }),
                edits: vec![Edit::set("Resource_List.select", format!("{chunks}:ncpus=1"))],
                ..ReservationRequest::default()
            }))
        };
        assert_names(self.server.change(standing(4097, 1, 20)), 4096);
        assert_names(self.server.change(standing(1, 1, 4097)), 4096);
        let (occurrences, chunks) = self.rng.choice([(4096, 48), (400, 500), (4000, 50)]).unwrap();
        assert_names(self.server.change(standing(occurrences, chunks + 1, 20)), 200_000);
        let reply = self.server.change(standing(occurrences, chunks, 4096)).unwrap();
        let Reply::Reserved { name, denied: None } = reply else { panic!("{reply:?}") };
        assert_names(self.server.change(standing(4096, 1, 20)), 200_000);
        let change =
            |change| Command::AlterReservation(Box::new(ReservationChange { name: name.to_string(), ..change }));
        let edits = vec![Edit::set("Resource_List.select", format!("{}:ncpus=1", chunks + 1))];
        assert_names(self.server.change(change(ReservationChange { edits, ..Default::default() })), 200_000);
        for time in [i64::MIN, i64::MAX] {
            let extreme = ReservationChange { end: Some(time), duration: Some(u64::MAX), ..Default::default() };
            self.server.change(change(extreme)).unwrap_err();
        }
        self.server.change(change(ReservationChange { duration: Some(120), ..Default::default() })).unwrap();
        self.server.restart();
        let kept = self.server.client.reservations().unwrap();
        assert_eq!(kept[0].reservation.occurrences.len() as i64, occurrences);
        self.server.change(Command::DeleteReservation(name.to_string())).unwrap();
    }

    fn settings_and_queries(&mut self) {
        let create = |length| Command::Manage {
            verb: Verb::Create,
            object: Object::Queue,
            name: "q".repeat(length),
            edits: Vec::new(),
        };
        assert_names(self.server.change(create(65)), 64);
        self.server.change(create(64)).unwrap();
        let formula = |length: usize| {
            let edits =
                vec![Edit::set("job_sort_formula", format!("{}1", "1+".repeat(999)) + &"0".repeat(length - 1999))];
            Command::Manage { verb: Verb::Set, object: Object::Server, name: String::new(), edits }
        };
        assert_names(self.server.change(formula(2001)), 2000);
        self.server.change(formula(2000)).unwrap();
        for is_of_history in [false, true] {
            let search = |most| Search { most, is_of_history, explains: true, ..Search::default() };
            assert_names(answered(self.server.client.search(search(1001))), 1000);
            self.server.client.search(search(1000)).unwrap();
        }
        let trace = |count: u64| TraceQuery {
            jobs: (1..=count).map(|number| JobRef::from(JobId::whole(number))).collect(),
            days: u64::MAX,
            sources: vec![LogSource::Server, LogSource::Node],
        };
        assert_names(answered(self.server.client.trace(trace(1001))), 1000);
        assert!(!self.server.client.trace(trace(1000)).unwrap().lines.is_empty());
    }
}

fn for_each_seed(run: impl Fn(&mut Generator)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("PAWL_LIMIT_SEED").unwrap_or(0);
    for seed in first..first + number("PAWL_LIMIT_SEEDS").unwrap_or(1) {
        println!("seed {seed}");
        let mut server = Capped::up();
        let earlier = server.submit(job(&[HELD])).unwrap();
        let mut generator = Generator { server, rng: Rng::with_seed(seed), earlier };
        run(&mut generator);
        generator.server.restart();
    }
}

#[test]
fn jobs_at_the_limits_are_taken_and_those_past_them_refused() {
    for_each_seed(|generator| {
        generator.submissions();
        generator.settings_and_queries();
    });
}

#[test]
fn arrays_and_reservations_at_the_limits_are_taken_and_those_past_them_refused() {
    for_each_seed(|generator| {
        generator.arrays();
        generator.reservations();
    });
}
