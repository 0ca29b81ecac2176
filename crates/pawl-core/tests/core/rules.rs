//! On a site with random rules, no commands or hook edits give a job more than `qsub` would.
//!
//! The oracle knows only the numbers that it gave the site. `PAWL_SEEDS=N` tries more than the usual seeds.

use crate::world::{World, caller, edits, submission};
use fastrand::Rng;
use pawl_core::Input;
use pawl_model::attribute::{Edit, Object, Resource};
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::{Holds, Job};
use pawl_model::message::{Action, Command, Reply, ReservationRequest, Verb};
use pawl_model::site::HookContent;
use std::collections::{BTreeMap, BTreeSet};

const USERS: [&str; 2] = ["anna", "bert"];
/// `routed` takes jobs only from `route`.
const QUEUES: [&str; 4] = ["workq", "other", "routed", "route"];
const KILL_DELAY: u64 = 10;
const GB: u64 = 1 << 30;

/// Of a queue or a QoS.
struct Rules {
    walltime: Option<u64>,
    ncpus: Option<u64>,
    mem: Option<u64>,
    only_user: Option<&'static str>,
}

impl Rules {
    fn random(rng: &mut Rng) -> Self {
        Self {
            walltime: rng.choice([None, Some(60), Some(300)]).unwrap(),
            ncpus: rng.choice([None, Some(2), Some(4)]).unwrap(),
            mem: rng.choice([None, None, Some(GB), Some(4 * GB)]).unwrap(),
            only_user: rng.choice([None, None, Some("anna")]).unwrap(),
        }
    }

    fn words(&self) -> String {
        let maxima = [("walltime", self.walltime), ("ncpus", self.ncpus), ("mem", self.mem)];
        let maxima = maxima.into_iter().filter_map(|(name, most)| Some(format!("resources_max.{name}={} ", most?)));
        maxima.chain(self.only_user.map(|user| format!("acl_users={user}"))).collect()
    }

    fn check(&self, job: &Job) {
        let is_within = |held: Option<u64>, most: Option<u64>| held.unwrap_or(u64::MAX) <= most.unwrap_or(u64::MAX);
        assert!(is_within(job.limits().walltime, self.walltime), "too much time: {job:?}");
        assert!(is_within(job.spec.demand.totals().amount(Resource::Ncpus), self.ncpus), "too many CPUs: {job:?}");
        assert!(is_within(usable_memory(job), self.mem), "too much memory: {job:?}");
        assert!(self.only_user.is_none_or(|user| *job.owner.user == *user), "not on the list: {job:?}");
    }
}

/// Less a byte for each chunk, since their shares are rounded up.
fn usable_memory(job: &Job) -> Option<u64> {
    let mut bytes = 0;
    for chunk in job.spec.demand.chunks.iter() {
        let each = chunk.amount(Resource::Mem).filter(|bytes| *bytes > 0).or(job.spec.execution.memory_per_chunk)?;
        bytes += (each - 1) * u64::from(chunk.count);
    }
    Some(bytes)
}

struct Trial {
    rng: Rng,
    world: World,
    queues: BTreeMap<&'static str, Rules>,
    qos: Rules,
    slot_limit: u64,
    /// The server's maximum, which is all that binds a job in a reservation.
    most_cpus: u64,
    /// With the owner, and whether it is an array.
    submitted: Vec<(JobId, &'static str, bool)>,
    held_by_admin: BTreeSet<JobId>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::new();
        let queues = BTreeMap::from(QUEUES.map(|name| (name, Rules::random(&mut rng))));
        for (&name, rules) in &queues {
            let kind = match name {
                "route" => "queue_type=r route_destinations=routed,other".into(),
                "routed" => format!("queue_type=e kill_delay={KILL_DELAY} from_route_only=t"),
                _ => format!("queue_type=e kill_delay={KILL_DELAY}"),
            };
            let verb = if name == "workq" { Verb::Set } else { Verb::Create };
            let has_list = rules.only_user.is_some();
            let words = format!("{kind} enabled=t started=t acl_user_enable={has_list} {}", rules.words());
            world.manage(verb, Object::Queue, name, &words);
        }
        let qos = Rules::random(&mut rng);
        world.manage(Verb::Create, Object::Qos, "fast", &format!("Priority=5 {}", qos.words()));
        let slot_limit = rng.u64(1..3);
        let most_cpus = rng.choice([2, 100]).unwrap();
        let words = format!("max_slot_limit={slot_limit} max_run=[p:small=1] resources_max.ncpus={most_cpus}");
        world.manage(Verb::Set, Object::Server, "", &words);
        if rng.bool() {
            world.manage(Verb::Create, Object::Hook, "gate", "event=runjob");
            world.ask("admin", Command::ImportHook("gate".into(), HookContent::Script(b"pass".to_vec().into())));
        }
        Self { rng, world, queues, qos, slot_limit, most_cpus, submitted: Vec::new(), held_by_admin: BTreeSet::new() }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn some_time(&mut self) -> &'static str {
        self.pick(&["", "walltime=0", "walltime=50", "walltime=50", "walltime=200", "walltime=9000", "min_walltime=10"])
    }

    fn some_shape(&mut self) -> &'static str {
        if self.rng.u8(..3) == 0 {
            return "";
        }
        self.pick(&[
            "ncpus=3",
            "select=2:ncpus=3",
            "nodes=1:ppn=2",
            "select=2",
            "mem=0",
            "mem=2gb",
            "nodes=1:mem=0 mem=9gb",
        ])
    }

    fn some_extra(&mut self) -> &'static str {
        self.pick(&["", "qos=fast", "qos=fast", "kill_delay=9000", "project=small", "Hold_Types=u"])
    }

    fn some_edits(&mut self) -> Vec<Edit> {
        let words = match self.rng.u8(..4) {
            0 => self.some_time(),
            1 => self.some_shape(),
            2 => self.some_extra(),
            _ => self.pick(&["max_run_subjobs=50", "Hold_Types=n", "project=small", "max_walltime=9000"]),
        };
        edits(Object::Job, words)
    }

    /// A hook may lift any hold, as a manager may.
    fn some_hook_edits(&mut self) -> Vec<Edit> {
        let mut edits = if self.rng.u8(..3) == 0 { self.some_edits() } else { Vec::new() };
        edits.retain(|edit| edit.attribute != "Hold_Types");
        edits
    }

    fn ask(&mut self, user: &str, command: Command) -> Reply {
        let mut caller = caller(user);
        if matches!(command, Command::Submit(_) | Command::Act { action: Action::Alter(_), .. }) {
            caller.hook_edits = self.some_hook_edits();
        }
        let token = self.world.token();
        self.world.apply(Input::Command(caller, token, command)).unwrap()
    }

    fn submit(&mut self) {
        let user = self.pick(&USERS);
        let array = self.pick(&["", "", "", "array=1-4", "array=1-4", "array=1-4 max_run_subjobs=4"]);
        let queue = self.pick(&QUEUES);
        let words = format!("queue={queue} {array} {} {} {}", self.some_time(), self.some_shape(), self.some_extra());
        if let Reply::Submitted { id, .. } = self.ask(user, submission(&words)) {
            self.submitted.push((id, user, !array.is_empty()));
        }
    }

    fn step(&mut self) {
        if self.submitted.is_empty() {
            return self.submit();
        }
        let recent = self.submitted.len().saturating_sub(6)..self.submitted.len();
        let (whole, owner, is_array) = self.submitted[self.rng.usize(recent.clone())];
        let single = if is_array { JobId { index: Some(self.rng.u32(1..5)), ..whole } } else { whole };
        let jobs = vec![JobRef::from(self.pick(&[whole, whole, single]))];
        let action = match self.rng.u8(..21) {
            0..6 => return self.submit(),
            6..11 => Action::Alter(self.some_edits()),
            11 | 12 => Action::Move(Some(self.pick(&QUEUES).into())),
            13 => Action::Release(self.pick(&[Holds::USER, Holds::USER, Holds::SYSTEM])),
            14 => Action::Rerun { force: false },
            15 => {
                let (other, ..) = self.submitted[self.rng.usize(recent)];
                self.ask(owner, Command::Swap(whole.into(), other.into()));
                return;
            }
            16 => return self.hold_as_admin(single),
            17 => return self.reserve(owner, whole),
            _ => return self.let_time_pass(),
        };
        self.ask(owner, Command::Act { jobs, action });
    }

    /// Makes a reservation from the job, or makes one and moves the job into it.
    fn reserve(&mut self, owner: &str, id: JobId) {
        let now = self.world.now.unix;
        let mut request = ReservationRequest { times: vec![(now, now + 60)], ..ReservationRequest::default() };
        if self.rng.bool() {
            request.for_job = Some(id.into());
        } else {
            request.edits = edits(Object::Reservation, "select=1:ncpus=4");
        }
        if let Reply::Reserved { name, denied: None } = self.ask(owner, Command::Reserve(Box::new(request))) {
            self.ask(owner, Command::Act { jobs: vec![id.into()], action: Action::Move(Some(name.to_string())) });
            self.ask(owner, submission(&format!("queue={name} ncpus=3 walltime=20")));
        }
    }

    fn hold_as_admin(&mut self, id: JobId) {
        let command = Command::Act { jobs: vec![id.into()], action: Action::Hold(Holds::SYSTEM) };
        if self.world.ask("admin", command) == Reply::Acted(Vec::new()) && self.world.job(id).running().is_none() {
            self.held_by_admin.insert(id);
        }
    }

    fn let_time_pass(&mut self) {
        for run in self.world.scripts() {
            if self.rng.bool() {
                self.world.end_run(run, 0);
            }
        }
        self.world.pass(11);
    }

    fn answer_hooks(&mut self) {
        for run in std::mem::take(&mut self.world.awaiting_hooks) {
            let edits = self.some_hook_edits();
            self.world.apply(Input::RunjobAnswer { run, edits, refusal: None });
        }
    }

    fn check(&self) {
        let mut elements: BTreeMap<u64, u64> = BTreeMap::new();
        let mut of_small_project = 0;
        for job in self.world.disk.jobs.values().filter(|job| job.running().is_some_and(|run| !run.awaits_hooks)) {
            match self.queues.get(&*job.queue) {
                Some(rules) => rules.check(job),
                None => assert!(job.spec.demand.cpus() <= self.most_cpus, "too large for the server: {job:?}"),
            }
            if *job.queue == *"routed" {
                // A job that leaves something out passes a routing queue's maximum, and gets its destination's.
                let route = &self.queues["route"];
                Rules { walltime: None, mem: None, ..*route }.check(job);
            }
            if job.spec.qos().is_some() {
                self.qos.check(job);
            }
            let delay = self.world.core.cluster().kill_delay_at_limit(job);
            assert!(delay <= KILL_DELAY, "too long a delay: {job:?}");
            assert!(!self.held_by_admin.contains(&job.id), "the admin's hold is gone: {job:?}");
            if job.id.index.is_some() {
                *elements.entry(job.id.number).or_default() += 1;
            }
            of_small_project += u64::from(*job.spec.payer.project == *"small");
        }
        assert!(elements.values().all(|running| *running <= self.slot_limit), "too many slots: {elements:?}");
        assert!(of_small_project <= 1, "too many jobs of a project");
    }
}

#[test]
fn no_job_holds_more_than_it_could_be_submitted_with() {
    let seeds = std::env::var("PAWL_SEEDS").map_or(100, |seeds| seeds.parse().unwrap());
    let mut launched = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut trial = Trial::new(seed);
        for _ in 0..120 {
            trial.step();
            trial.check();
            trial.answer_hooks();
            trial.check();
        }
        launched += trial.world.launched.len() as u64;
    }
    assert!(launched >= 5 * seeds, "only {launched} jobs ran, which proves little");
}
