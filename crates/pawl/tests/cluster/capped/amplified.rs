//! Small requests that multiply something large: by elements, by repeated ids, or by dependencies.

use super::server::{Capped, HELD, alter, assert_names, delete, indices, job, parts, range};
use crate::site::{eventually, kill_daemon};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pawl_client::listing::{self, Arrays};
use pawl_host::daemon::Lock;
use pawl_model::Bytes;
use pawl_model::id::{JobId, JobRef};
use pawl_model::job::Holds;
use pawl_model::message::{Action, Command, JobQuery, ListingPart, Reply, Request, Search, Submission, Target, Token};
use pawl_wire::{Parts, frame};
use std::sync::Arc;

#[test]
fn elements_with_the_most_variables_start_on_a_node_that_reads_nothing() {
    let mut server = Capped::up();
    let lock = server.site.home.node("n1").lock();
    kill(Pid::from_raw(Lock::holder(&lock).unwrap().as_raw_pid()), Signal::SIGSTOP).unwrap();
    let mut submission = job(&[("Resource_List.select", "1:ncpus=1:vnode=n1")]);
    submission.array = Some(indices("1-256"));
    Arc::make_mut(&mut submission.payload).variables = vec![(Bytes::from("A"), Bytes::from("12345")); 1 << 18];
    let array = server.submit(submission).unwrap();
    eventually("all run", || server.client.look_up(array).unwrap().job.array.as_ref().unwrap().running == 256);
    let message = |bytes| Action::Message { text: "m".repeat(bytes).into(), to_output: true, to_error: false };
    assert_names(server.act(vec![array.element(1).into()], message((256 << 10) + 1)), 256 << 10);
    server.act(vec![array.element(1).into()], message(256 << 10)).unwrap();
    assert_names(server.act(vec![array.into(); 2], message(256 << 10)), 64 << 20);
    server.act(vec![array.into()], delete()).unwrap();
    kill_daemon(&lock);
    server.restart();
}

#[test]
fn a_large_order_reaches_every_host_whole() {
    let server = Capped::up();
    let script = "#PBS -l select=2:ncpus=1,place=scatter\npbsdsh -- sh -c 'echo ${#BIG}'";
    let id = server.site.submit("-o out -v BIG=$(head -c 100000 /dev/zero | tr '\\0' x)", script);
    server.site.await_state(&id, "F");
    assert_eq!(server.site.read("out"), "100000\n100000\n");
}

#[test]
fn the_most_job_ids() {
    let mut server = Capped::up();
    let array = server.held_array(indices("1-200000"));
    let elements = |count| Vec::from_iter((1..=count).map(|index| JobRef::from(array.element(index))));
    assert_names(server.act(elements(200_001), delete()), 200_000);
    server.act(elements(200_000), delete()).unwrap();
    assert_eq!(server.client.look_up(array).unwrap().job.array.as_ref().unwrap().deleted, 200_000);
    server.restart();
}

#[test]
fn a_receipt_keeps_few_of_its_faults() {
    let mut server = Capped::up();
    let held = server.submit(job(&[HELD])).unwrap();
    let jobs = Vec::from_iter((held.number..held.number + 5000).map(|number| JobRef::from(JobId::whole(number))));
    let command = Command::Act { jobs, action: delete() };
    for count in [4999, 1001] {
        let Reply::Acted(faults) = server.client.change_with(Token(1, 1), command.clone()).unwrap() else { panic!() };
        assert_eq!((faults[0].0, faults.len()), (1, count));
        server.restart();
    }
}

#[test]
fn a_short_command_cannot_multiply_an_array() {
    let mut server = Capped::up();
    let long = "a".repeat(40_000);
    let large = Submission { array: Some(indices("1-10000")), ..job(&[("Account_Name", &long)]) };
    assert_names(server.submit(large), 64 << 10);
    let array = server.held_array(indices("1-1000000"));
    let some = || vec![range(array, indices("1-10000"))];
    assert_names(server.act(vec![array.into()], alter("Account_Name", &long)), 64 << 10);
    assert_names(server.act(some(), alter("Resource_List.select", &parts(500))), 64 << 20);
    let users = Vec::from_iter((0..300).map(|number| format!("u{number}"))).join(",");
    assert_names(server.act(some(), alter("Mail_Users", &users)), 64 << 20);
    let all = range(array, indices("1-1000000"));
    assert_names(server.act(vec![all; 200_000], Action::Hold(Holds::SYSTEM)), 20_000_000);
    assert_names(server.act(vec![array.into(); 1000], Action::Hold(Holds::USER)), 20_000_000);
    server.restart();

    let name = range(array, indices("7777-7778,7780"));
    let mut request = frame::encode(&Request::Change(Token(1, 1), Command::Swap(name.clone(), name))).unwrap();
    assert!(frame::decode::<Request>(&request[4..]).is_ok());
    let at = request.windows(14).position(|text| text == b"7777-7778,7780").unwrap();
    request[at..at + 14].copy_from_slice(b"0-999998:2,5-9");
    assert!(frame::decode::<Request>(&request[4..]).is_err(), "interleaved ranges were expanded");
}

#[test]
fn one_owners_large_jobs_are_bounded_together() {
    let mut server = Capped::up();
    let select = parts(37_000);
    let large = || job(&[HELD, ("Resource_List.select", &select)]);
    let ids = Vec::from_iter((0..31).map(|_| server.submit(large()).unwrap()));
    assert_names(server.submit(large()), 128 << 20);
    let small = server.submit(job(&[HELD])).unwrap();
    assert_names(server.act(vec![small.into()], alter("Resource_List.select", &select)), 128 << 20);
    assert_names(server.act(vec![ids[0].into(); 200_000], Action::Hold(Holds::USER)), 64 << 20);
    let found = server.client.search(Search { most: 1000, ..Search::default() }).unwrap();
    assert!(found.views.len() == 2 && found.next.is_some());
    server.restart();
    server.act(ids[..3].iter().map(|id| JobRef::from(*id)).collect(), delete()).unwrap();
    server.submit(large()).unwrap();
    let search = Search { most: 1000, is_of_history: true, ..Search::default() };
    let first = server.client.search(search.clone()).unwrap();
    let second = server.client.search(Search { after: first.next, ..search }).unwrap();
    assert_eq!((first.views.len(), second.views.len(), second.next), (2, 1, None));
}

#[test]
fn a_listing_that_repeats_a_large_job_comes_in_small_pages() {
    let mut server = Capped::up();
    let mut submission = job(&[HELD]);
    Arc::make_mut(&mut submission.payload).variables = vec![(Bytes::from("A"), Bytes::from("v".repeat((2 << 20) - 3)))];
    let id = server.submit(submission).unwrap();
    let query = JobQuery { targets: vec![Target::Job(id.into()); 300], details: true, ..JobQuery::default() };
    assert_eq!(server.client.jobs(query).unwrap().len(), 300);
}

#[test]
fn qstat_holds_only_a_part_of_a_full_listing() {
    let mut server = Capped::up();
    let mut submission = job(&[HELD]);
    Arc::make_mut(&mut submission.payload).variables = vec![(Bytes::from("A"), Bytes::from("v".repeat(1 << 20)))];
    let mut ids = Vec::from_iter((0..70).map(|_| server.submit(submission.clone()).unwrap().to_string()));
    server.site.sh(&format!("qorder {} {}", ids[1], ids[68]));
    ids.swap(1, 68);
    for options in ["-f", "-f -F json"] {
        let listed = server.site.sh(&format!(
            "set -e; (ulimit -d 65536; qstat {options} >listing); grep -E '^(Job Id: | {{8}}\")[0-9]' listing | tr -dc '0-9\\n'"
        ));
        assert_eq!(Vec::from_iter(listed.lines()), ids, "qstat {options}");
    }
}

#[test]
fn mauis_commands_hold_only_what_they_show_of_each_job() {
    let mut server = Capped::up();
    server.held_array(indices("1-100000"));
    let lines = |command: &str, pattern: &str| {
        server.site.sh(&format!("set -e; (ulimit -d 65536; {command} >listing); grep -c '{pattern}' listing"))
    };
    assert_eq!(lines("showq", " Hold ").trim(), "100000");
    assert_eq!(lines("diagnose -j", " Hold ").trim(), "100000");
    assert_eq!(lines("showstats", " 0/100000 ").trim(), "1");
    assert_eq!(lines("showres", "^0 reservations").trim(), "1");
}

#[test]
fn a_listing_in_parts_has_each_job_once_though_their_order_changes() {
    let mut server = Capped::up();
    let mut submission = job(&[HELD]);
    Arc::make_mut(&mut submission.payload).variables = vec![(Bytes::from("A"), Bytes::from("v".repeat(1 << 20)))];
    let ids = Vec::from_iter((0..20).map(|_| server.submit(submission.clone()).unwrap()));
    let query = |part| JobQuery { details: true, part: Some(part), ..JobQuery::default() };
    let mut listed = server.client.list(query(ListingPart::Targets(0))).unwrap();
    assert!(listed.entries.len() < ids.len());
    server.site.sh(&format!("qorder {} {}", ids[0], ids[19]));
    for part in listed.rest {
        listed.entries.extend(server.client.list(query(part)).unwrap().entries);
    }
    assert_eq!(Vec::from_iter(listed.entries.into_iter().map(|entry| entry.found.unwrap().job.id)), ids);
}

/// Its size is about 50 kB.
fn bulky() -> Submission {
    job(&[HELD, ("Account_Name", &"a".repeat(25_000))])
}

/// Its elements are, in turn: pending, ended with a record, and twice a waiting job of their own.
fn bulky_array(server: &mut Capped, count: u32) -> JobId {
    let array = server.submit(Submission { array: Some(indices(&format!("0-{}", count - 1))), ..bulky() }).unwrap();
    for some in Vec::from_iter((0..count).filter(|index| index % 4 != 0)).chunks(500) {
        server.act(vec![range(array, some.iter().copied().collect())], alter("Priority", "5")).unwrap();
    }
    server.act(vec![range(array, (1..count).step_by(4).collect())], delete()).unwrap();
    array
}

#[test]
fn commands_hold_only_a_part_of_an_array() {
    let mut server = Capped::up();
    let array = bulky_array(&mut server, 4000);
    let whole = format!("{array}[]");
    let element = |index| format!("{array}[{index}]");
    let all = Vec::from_iter([whole.clone()].into_iter().chain((0..4000).map(element)));
    let waiting = Vec::from_iter((0..4000).filter(|index| index % 4 != 1).map(element));
    for (command, ids) in [(&*format!("qstat -f -w -t '{whole}'"), &all), ("qstat -t", &all), ("qselect -T", &waiting)]
    {
        let listed = server.site.sh(&format!(
            "set -e; (ulimit -d 65536; {command} >listing); sed -En 's/^(Job Id: )?([0-9]+[][0-9]*).*/\\2/p' listing"
        ));
        assert!(listed.lines().eq(ids), "{command}: {listed:.500}");
    }
}

#[test]
fn the_parts_of_an_array_add_up_to_the_whole_listing() {
    let mut server = Capped::up();
    server.submit(job(&[HELD])).unwrap();
    let array = bulky_array(&mut server, 1000);
    let last = server.submit(job(&[HELD])).unwrap();
    for targets in [vec![], vec![Target::Job(range(array, indices("2-990:3"))), Target::Job(last.into())]] {
        let query = JobQuery { targets: targets.clone(), elements: true, ..JobQuery::default() };
        let rows = |listed| listing::rows(listed, &targets, Arrays::WithElements).map(|(_, row)| row.unwrap().job);
        let mut parts = Parts::of(query.clone());
        let parts = Vec::from_iter(std::iter::from_fn(|| parts.fetch(&mut server.client).unwrap()));
        assert!(parts.iter().any(|part| part.after.is_some() && part.until().is_some()));
        let whole = server.client.list(query.clone()).unwrap();
        let mut ids = Vec::new();
        server.client.for_each_job(query, |view| ids.push(view.job.id)).unwrap();
        assert_eq!(ids, Vec::from_iter(whole.entries.iter().map(|entry| entry.found.as_ref().unwrap().job.id)));
        assert!(parts.into_iter().flat_map(rows).eq(rows(whole)));
    }
    let mut records = Vec::new();
    let query = JobQuery { targets: vec![Target::Job(array.into())], elements: true, ..JobQuery::default() };
    server.client.for_each_job(query, |view| records.extend(view.job.id.index)).unwrap();
    assert_eq!(records, Vec::from_iter((0..1000).filter(|index| index % 4 != 0)));
}

#[test]
fn a_table_in_parts_has_one_header() {
    let mut server = Capped::up();
    let ids = Vec::from_iter((0..400).map(|_| server.submit(bulky()).unwrap().to_string()));
    for command in ["qstat", "qstat -a"] {
        assert_eq!(server.site.sh(&format!("{command} | grep -c '^---'")).trim(), "1", "{command}");
        let listed = server.site.sh(&format!("{command} | grep -o '^[0-9]*'"));
        assert_eq!(Vec::from_iter(listed.lines()), ids, "{command}");
    }
    assert_eq!(server.site.sh("qdel all && qselect"), "");
}

#[test]
fn dependencies_do_not_multiply() {
    let mut server = Capped::up();
    let depending =
        |kind: &str, on: JobId, times| job(&[HELD, ("depend", &format!("{kind}{}", format!(":{on}").repeat(times)))]);
    let waiter = server.submit(job(&[HELD])).unwrap();
    server.submit(depending("beforeany", waiter, 10_000)).unwrap();
    assert_names(server.submit(depending("beforeany", waiter, 1)), 10_000);
    let first = server.submit(job(&[HELD])).unwrap();
    server.submit(depending("runone", first, 10_000)).unwrap();
    let second = server.submit(job(&[HELD])).unwrap();
    let in_both = server.submit(job(&[HELD, ("depend", &format!("runone:{first}:{second}"))])).unwrap();
    assert_names(server.submit(depending("runone", in_both, 10_000)), 10_000);

    let array = server.held_array(indices("1-6000"));
    let each: String = (1..=6000).map(|index| format!(":{}", array.element(index))).collect();
    let last = server.submit(job(&[HELD, ("depend", &format!("afterany{each}"))])).unwrap();
    server.act(vec![array.into()], delete()).unwrap();
    eventually("it is released", || !server.client.look_up(last).unwrap().job.awaits_others());
    server.restart();
}
