//! Dependencies that count elements, and cycles.

use crate::world::{World, edits};
use pawl_model::attribute::Object;
use pawl_model::message::{Action, Command, Reply};

#[test]
fn each_job_that_counts_elements_is_decided_by_its_own_count() {
    let mut world = World::new();
    let array = world.submit("array=1-4");
    let waiters = [3, 1, 4, 2].map(|count| world.submit(&format!("depend=afterokarray:{array}[][{count}]")));
    let whole = world.submit(&format!("depend=afterany:{array}[]"));
    for (index, code, states) in [(1, 0, "HRHH"), (2, 1, "HRFH"), (3, 0, "HRFR"), (4, 1, "FRFR")] {
        assert_eq!(world.states(&[whole]), "H");
        world.exit(array.element(index), code);
        assert_eq!(world.states(&waiters), states);
    }
    assert_eq!(world.states(&[whole]), "R");
}

#[test]
fn an_alteration_is_refused_just_when_it_would_close_a_cycle() {
    const JOBS: usize = 12;
    fn leads(awaited: &[Vec<usize>], from: usize, to: usize) -> bool {
        from == to || awaited[from].iter().any(|next| leads(awaited, *next, to))
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut world = World::new();
    let jobs = [(); JOBS].map(|()| world.submit("Hold_Types=u"));
    let mut awaited = vec![Vec::new(); JOBS];
    let mut refused = 0;
    for _ in 0..400 {
        let waiter = random.usize(..JOBS);
        let wanted = Vec::from_iter((0..random.u8(1..=2)).map(|_| (waiter + random.usize(1..JOBS)) % JOBS));
        let words = wanted.iter().fold("depend=afterok".into(), |words: String, on| format!("{words}:{}", jobs[*on]));
        let action = Action::Alter(edits(Object::Job, &words));
        let reply = world.ask("anna", Command::Act { jobs: vec![jobs[waiter].into()], action });
        let is_cycle = wanted.iter().any(|on| leads(&awaited, *on, waiter));
        assert_eq!(reply != Reply::Acted(Vec::new()), is_cycle, "{waiter} after {wanted:?} in {awaited:?}");
        if is_cycle {
            refused += 1;
        } else {
            awaited[waiter] = wanted;
        }
    }
    assert!((50..350).contains(&refused), "{refused} were refused");
}
