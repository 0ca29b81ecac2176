//! Random requests, crashes and repeats. `PAWL_SEEDS=N` tries more than the usual seeds.

use crate::world::{CPUS, NODES, World, edits, submission};
use fastrand::Rng;
use pawl_model::attribute::Object;
use pawl_model::id::{JobId, JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::job::{Holds, Phase};
use pawl_model::message::{Action, Command, Deletion, Reply, ReservationChange, ReservationRequest, Token, Verb};
use std::collections::BTreeSet;

struct Trial {
    rng: Rng,
    world: World,
    /// Commands that were carried out, with when and with their replies.
    answered: Vec<(i64, &'static str, Token, Command, Reply)>,
    acknowledged: Vec<JobId>,
    /// The jobs that a command asked to have purged or rerun.
    excused: BTreeSet<u64>,
}

impl Trial {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn some_number(&mut self) -> u64 {
        let latest = self.acknowledged.last().map_or(1, |id| id.number + 1);
        latest.saturating_sub(self.rng.u64(..12))
    }

    fn some_job(&mut self) -> JobRef {
        let part = match self.rng.u8(..8) {
            0 => Part::Element(self.rng.u32(..6)),
            1 => Part::Elements(IndexSet::parse(self.pick(&["1-2", "2-9", "1-5:2"])).unwrap()),
            _ => Part::Plain,
        };
        JobRef { number: self.some_number(), part, server: None }
    }

    fn some_dependency(&mut self) -> String {
        let kind = self.pick(&["after", "afterok", "afternotok", "afterany", "beforeok", "beforeany", "runone"]);
        format!("depend={kind}:{}{}", self.some_number(), self.pick(&["", "", "", "[2]"]))
    }

    fn some_submission(&mut self) -> Command {
        let shape = self.pick(&[
            "",
            "ncpus=2",
            "ncpus=4",
            "select=2:ncpus=2 place=scatter",
            "nodes=1:ppn=3",
            "select=1 place=excl",
            "ncpus=9",
        ]);
        let kind = self.pick(&[
            "",
            "",
            "Rerunable=false",
            "array=1-5",
            "array=1-5 max_run_subjobs=2",
            "Hold_Types=u",
            "depend=on:1",
        ]);
        let extra = match self.rng.u8(..8) {
            0 | 1 => self.some_dependency(),
            2 => format!("Execution_Time={}", self.world.now.unix + 100),
            3 => format!("queue={}", self.pick(&["express", "route"])),
            4 => format!("queue=R{}", self.some_number()),
            _ => "walltime=200".into(),
        };
        submission(&format!("{shape} {kind} {extra}"))
    }

    fn some_action(&mut self) -> Action {
        match self.rng.u8(..14) {
            0 | 1 => {
                Action::Delete(Deletion { force: self.rng.bool(), purge: self.rng.u8(..4) == 0, ..Deletion::default() })
            }
            2 => Action::Hold(Holds::USER),
            3 | 4 => Action::Release(self.pick(&[Holds::USER, Holds::SYSTEM])),
            5 => {
                let words = if self.rng.bool() {
                    self.some_dependency()
                } else {
                    self.pick(&["ncpus=1", "Priority=5", "walltime=50", "max_run_subjobs=1"]).into()
                };
                Action::Alter(edits(Object::Job, &words))
            }
            6 => Action::Move(Some(self.pick(&["workq", "express", "route"]).into())),
            7 => Action::Rerun { force: self.rng.bool() },
            8 => Action::Suspend,
            9 => Action::Resume,
            10 => Action::AdminSuspend,
            11 => Action::AdminResume,
            12 => Action::ReleaseNodes(pawl_model::job::NodesToRelease::All),
            _ => Action::Run(Vec::new()),
        }
    }

    fn some_command(&mut self) -> Command {
        let start = self.world.now.unix + self.rng.i64(0..300);
        match self.rng.u8(..20) {
            0..9 => self.some_submission(),
            9..15 => Command::Act { jobs: vec![self.some_job(), self.some_job()], action: self.some_action() },
            15 => Command::Swap(self.some_job(), self.some_job()),
            16 => Command::Reserve(Box::new(ReservationRequest {
                times: vec![(start, start + 200), (start + 400, start + 600)],
                edits: edits(Object::Reservation, "select=1:ncpus=2"),
                ..ReservationRequest::default()
            })),
            17 if self.rng.bool() => Command::DeleteReservation(format!("R{}", self.some_number())),
            17 => Command::AlterReservation(Box::new(ReservationChange {
                name: format!("R{}", self.some_number()),
                end: Some(start),
                ..ReservationChange::default()
            })),
            _ => {
                let (object, name, words) = self.pick(&[
                    (Object::Queue, "workq", "started=false"),
                    (Object::Queue, "workq", "started=true"),
                    (Object::Queue, "workq", "started=true max_queuable=8"),
                    (Object::Queue, "workq", "max_queuable=1000"),
                    (Object::Server, "", "max_run=[u:PBS_GENERIC=2]"),
                    (Object::Server, "", "max_run=[u:PBS_GENERIC=20]"),
                    (Object::Node, "n1", "state=offline"),
                    (Object::Node, "n1", "state=free"),
                ]);
                Command::Manage { verb: Verb::Set, object, name: name.into(), edits: edits(object, words) }
            }
        }
    }

    fn request(&mut self) {
        let user = self.pick(&["anna", "anna", "admin", "admin", "bert"]);
        let token = self.world.token();
        let command = self.some_command();
        if let Command::Act {
            jobs,
            action: Action::Rerun { force: true } | Action::Delete(Deletion { purge: true, .. }),
        } = &command
        {
            self.excused.extend(jobs.iter().map(|job| job.number));
        }
        let before = self.world.disk.jobs.clone();
        match self.world.send(user, token, command.clone()) {
            Reply::Refused(_) => assert_eq!(self.world.disk.jobs, before, "a refusal changed something: {command:?}"),
            reply => {
                if let Reply::Submitted { id, .. } = reply {
                    assert!(self.acknowledged.last() < Some(&id));
                    self.acknowledged.push(id);
                }
                self.answered.push((self.world.now.unix, user, token, command, reply));
            }
        }
    }

    fn repeat(&mut self) {
        let now = self.world.now.unix;
        self.answered.retain(|(at, ..)| now - at < 300);
        let Some((_, user, token, command, reply)) = self.rng.choice(&self.answered).cloned() else { return };
        let before = self.world.disk.jobs.clone();
        assert_eq!(self.world.send(user, token, command), reply);
        assert_eq!(self.world.disk.jobs, before, "a repeat changed something");
    }

    fn step(&mut self) {
        let node = self.pick(&NODES);
        match self.rng.u8(..40) {
            0..18 => self.request(),
            18..20 => self.repeat(),
            20..29 => self
                .rng
                .choice(self.world.scripts())
                .into_iter()
                .for_each(|run| self.world.end_run(run, self.rng.i32(0..2))),
            29..32 => self.world.pass(self.rng.u64(..200)),
            32 => self.world.disconnect(node),
            33 if self.rng.bool() => self.world.reboot(node),
            33 | 34 => {
                self.world.loses_orders = true;
                self.request();
                self.world.crash();
            }
            _ => self.world.connect(node),
        }
    }

    fn check(&self) {
        let world = &self.world;
        let cluster = self.world.core.cluster();
        let stored: Vec<_> = world.disk.jobs.values().filter(|job| job.end().is_none()).collect();
        let live: Vec<_> = cluster.jobs(JobId::FIRST..=JobId::LAST).collect();
        assert_eq!(live, stored, "memory and disk differ");
        for id in self.acknowledged.iter().filter(|id| !self.excused.contains(&id.number)) {
            assert!(world.disk.jobs.contains_key(id), "job {id} is lost");
            let launches = world.launched.iter().filter(|run| run.job == *id).count();
            assert!(world.job(*id).spec.is_rerunnable() || launches <= 1, "job {id} ran again");
        }
        for job in stored.iter().filter(|job| job.is_eligible()) {
            assert!(world.wait(job.id).is_some(), "job {} waits for no reason", job.id);
        }
        for view in world.read(|reader| reader.nodes()) {
            // A suspended job that is told to end is woken for that, whoever has its CPUs by then.
            let cpus: Vec<u32> = view
                .tenants
                .iter()
                .filter(|tenant| tenant.phase == Phase::Active)
                .flat_map(|tenant| tenant.cpus.clone())
                .collect();
            assert!(
                cpus.len() as u64 <= CPUS && cpus.len() == BTreeSet::from_iter(&cpus).len(),
                "{} has CPUs {cpus:?}",
                view.node.name
            );
        }
    }

    /// With every obstacle gone, each job ends, unless no node could hold it or it waits on such a one.
    fn drain(&mut self) {
        let world = &mut self.world;
        NODES.iter().for_each(|node| world.connect(node));
        world.manage(Verb::Set, Object::Queue, "workq", "started=true max_queuable=1000");
        world.manage(Verb::Set, Object::Node, "n1", "state=free");
        (0..3).for_each(|_| world.pass(1000));
        for _ in 0..10_000 {
            let live: Vec<JobRef> =
                world.core.cluster().jobs(JobId::FIRST..=JobId::LAST).map(|job| job.id.into()).collect();
            world.ask("admin", Command::Act { jobs: live, action: Action::Release(Holds::USER.with(Holds::SYSTEM)) });
            if world.scripts().is_empty() {
                break;
            }
            world.scripts().into_iter().for_each(|run| {
                if world.scripts().contains(&run) {
                    world.end_run(run, 0)
                }
            });
        }
        for job in world.core.cluster().jobs(JobId::FIRST..=JobId::LAST) {
            assert_eq!(job.spec.demand.cpus(), 9, "job {} is stuck: {:?}", job.id, world.wait(job.id));
        }
        assert!(world.agents.values().all(|agent| agent.runs.is_empty()), "an agent is left with a record");
    }
}

#[test]
fn no_job_is_lost_run_twice_or_left_waiting_for_nothing() {
    for seed in 0..std::env::var("PAWL_SEEDS").map_or(60, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let mut world = World::new();
        world.manage(
            Verb::Create,
            Object::Queue,
            "express",
            "queue_type=e Priority=200 max_queuable=3 enabled=t started=t",
        );
        world.manage(
            Verb::Create,
            Object::Queue,
            "route",
            "queue_type=r route_destinations=express,workq enabled=t started=t",
        );
        let mut trial = Trial {
            rng: Rng::with_seed(seed),
            world,
            answered: Vec::new(),
            acknowledged: Vec::new(),
            excused: BTreeSet::new(),
        };
        for _ in 0..300 {
            trial.step();
            trial.check();
        }
        trial.drain();
        trial.check();
    }
}
