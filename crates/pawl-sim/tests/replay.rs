//! Whole workloads through the core.

use fastrand::Rng;
use pawl_model::attribute::{Edit, Object};
use pawl_model::message::Verb;
use pawl_sim::metrics::Metrics;
use pawl_sim::{Replayed, accounting, swf};

const MACHINE: i64 = 16;

#[derive(Clone, Copy)]
struct Row {
    arrival: i64,
    ran: i64,
    cpus: i64,
    request: i64,
    user: i64,
}

fn log(rows: &[Row]) -> swf::Log {
    widened_log(rows, 1)
}

fn widened_log(rows: &[Row], times: i64) -> swf::Log {
    let line = |(Row { arrival, ran, cpus, request, user }, id): (&Row, usize)| {
        let cpus = cpus * times;
        format!("{id} {arrival} 0 {ran} {cpus} -1 -1 {cpus} {request} -1 1 {user} 1 -1 1 -1 -1 -1\r\n")
    };
    swf::read(&format!("; MaxProcs: {}\n{}", MACHINE * times, rows.iter().zip(1..).map(line).collect::<String>()))
        .unwrap()
}

/// Each user asks for far too long, and keeps to a length of their own.
fn random_rows(seed: u64, count: usize) -> Vec<Row> {
    let mut rng = Rng::with_seed(seed);
    let mut arrival = 0;
    let row = |_| {
        let user = rng.i64(0..6);
        arrival += rng.i64(0..12) * 100;
        Row {
            arrival,
            ran: rng.i64(1..4) * 10 * 3i64.pow(user as u32),
            cpus: 1 << rng.u32(..5),
            request: 3600 * rng.i64(3..5),
            user,
        }
    };
    (0..count).map(row).collect()
}

fn starts(results: &[Replayed]) -> Vec<i64> {
    results
        .iter()
        .map(|result| if let Replayed::Ran { start, .. } = result { *start } else { panic!("{result:?}") })
        .collect()
}

/// The textbook algorithms, on one pool.
fn textbook(rows: &[Row], backfills: bool) -> Vec<i64> {
    let mut starts = vec![None::<i64>; rows.len()];
    let mut now = 0;
    while starts.contains(&None) {
        let mut head = None;
        let waiting = Vec::from_iter((0..rows.len()).filter(|job| starts[*job].is_none() && rows[*job].arrival <= now));
        for job in waiting {
            let running = || {
                rows.iter()
                    .zip(&starts)
                    .filter_map(|(row, start)| Some((row, (*start)?)))
                    .filter(|(row, start)| start + row.ran > now)
            };
            let free_at = |time: i64| {
                MACHINE
                    - running().filter(|(row, start)| start + row.request > time).map(|(row, _)| row.cpus).sum::<i64>()
            };
            let Row { cpus, request, .. } = rows[job];
            match head {
                None if cpus > free_at(now) => {
                    head = running()
                        .map(|(row, start)| start + row.request)
                        .filter(|end| free_at(*end) >= cpus)
                        .min()
                        .zip(Some(cpus))
                }
                Some((shadow, kept))
                    if !backfills
                        || cpus > free_at(now)
                        || (now + request > shadow && cpus > free_at(shadow) - kept) => {}
                _ => starts[job] = Some(now),
            }
        }
        let events = rows.iter().zip(&starts).map(|(row, start)| start.map_or(row.arrival, |start| start + row.ran));
        now = events.filter(|time| *time > now).min().unwrap_or(now);
    }
    starts.into_iter().flatten().collect()
}

#[test]
fn every_job_starts_when_the_textbook_says() {
    for (seed, (policy, backfills)) in (0..6).zip([("easy", true), ("easy", true), ("fcfs", false)].into_iter().cycle())
    {
        let rows = random_rows(seed, 300);
        let log = log(&rows);
        assert_eq!(
            starts(&log.simulator(policy).unwrap().replay(&log.jobs)),
            textbook(&rows, backfills),
            "{policy}, seed {seed}"
        );
    }
}

#[test]
fn a_machine_and_jobs_that_are_wider_than_any_node_are_scheduled_alike() {
    let rows = random_rows(7, 200);
    for times in [5832, 65_536] {
        let log = widened_log(&rows, times);
        assert_eq!(starts(&log.simulator("easy").unwrap().replay(&log.jobs)), textbook(&rows, true), "{times}");
    }
}

#[test]
fn learning_shortens_waits_where_each_users_jobs_run_alike() {
    let log = log(&random_rows(1, 1500));
    let [easy, learned] = ["easy", "learned"].map(|policy| {
        Metrics::of(log.jobs.iter().zip(&log.simulator(policy).unwrap().replay(&log.jobs)), log.processors)
    });
    assert!(
        learned.jobs == 1500 && learned.mean_bsld < 0.7 * easy.mean_bsld && learned.mean_wait < easy.mean_wait,
        "{easy:?} {learned:?}"
    );
}

#[test]
fn two_users_with_shares_of_three_to_one_get_that_within_five_per_cent() {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let log = log(&Vec::from_iter((0..1200).map(|job| Row {
            arrival: 0,
            ran: rng.i64(600..3000),
            cpus: rng.i64(1..4),
            request: 3000,
            user: job % 2,
        })));
        let mut simulator = log.simulator("easy").unwrap();
        simulator
            .manage(
                Verb::Set,
                Object::Scheduler,
                "",
                vec![Edit::set("fair_share", "true"), Edit::set("fairshare_shares", "[u:u0=3],[u:u1=1]")],
            )
            .unwrap();
        let results = simulator.replay(&log.jobs);
        let until = 150_000;
        let used = |user: &str| {
            let own = log.jobs.iter().zip(starts(&results)).filter(|(job, _)| *job.owner.user == *user);
            own.map(|(job, start)| job.cpus as i64 * (until - start).clamp(0, job.seconds as i64)).sum::<i64>() as f64
        };
        assert!((used("u0") / used("u1") / 3.0 - 1.0).abs() < 0.05, "seed {seed}: {} to {}", used("u0"), used("u1"));
    }
}

#[test]
fn a_log_is_filtered_as_its_format_says_and_a_broken_line_is_named() {
    let text = "; MaxProcs: 4 (2, 2)\n2 5 0 90 2 -1 -1 -1 60 -1 0 7\n1 5 0 10 1 -1 -1 3 60 -1 1 7\n3 6 0 0 1 -1 -1 1 60 -1 1 7\n4 6 0 9 5 -1 -1 5 60 -1 1 7\n";
    let kept: Vec<_> = swf::read(text).unwrap().jobs.into_iter().map(|job| (job.id, job.seconds, job.cpus)).collect();
    assert_eq!(kept, [("1".into(), 10, 3), ("2".into(), 60, 2)]);
    assert_eq!(
        swf::read(&format!("{text}5 6 0")).err().unwrap(),
        "line 6: field 4 is missing, or is not a number in range"
    );
}

#[test]
fn both_systems_end_records_are_read() {
    let text = "01/15/2027 08:00:00;E;1.h;user=a queue=q etime=100 start=130 exec_host=n1/0-3+n2/0,2 Resource_List.nodes=2:ppn=3 Resource_List.ncpus=1 end=190\n\
01/15/2027 08:00:00;E;2.h;user=b etime=0 qtime=105 start=130 exec_host=n1/0*4+n2/1 Resource_List.select=1:ncpus=4+1 Resource_List.ncpus=5 end=140\n\
01/15/2027 08:00:00;E;3.h;user=b start=0\n01/15/2027 08:00:00;Q;4.h;queue=q\n";
    let (jobs, unread) = accounting::read(text);
    let read: Vec<_> = jobs.iter().map(|job| (job.arrival, job.seconds, job.cpus, job.edits.len())).collect();
    assert_eq!((read, unread), (vec![(100, 60, 6, 1), (105, 10, 5, 1)], 1));
}

#[test]
fn the_cpus_of_a_chunk_that_spans_vnodes_are_read_from_exec_vnode() {
    let text = "01/15/2027 08:00:00;E;1.h;user=a etime=100 start=130 exec_host=n1/0*0+n2/0*2 \
exec_vnode=(n1[0]:mem=1kb:ncpus=2+n1[1]:ncpus=1)+(n2:ncpus=2) end=190\n";
    assert_eq!(accounting::read(text).0[0].cpus, 5);
}
