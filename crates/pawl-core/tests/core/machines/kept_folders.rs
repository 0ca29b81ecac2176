//! The holds that follow when undelivered files stay on a node.

use crate::world::World;
use pawl_model::id::JobId;
use pawl_model::job::{Ending, Holds, Outcome};
use pawl_model::message::Action;

fn keep(world: &mut World, job: JobId, is_kept_folder_large: bool) {
    let undelivered = Some("its files are kept".into());
    let ending = Ending { undelivered, is_kept_folder_large, ..Ending::bare(Outcome::Exited(0)) };
    world.report_end(world.job(job).run_id(), ending);
    world.pass(1);
}

#[test]
fn only_several_large_kept_folders_hold_the_rest_of_an_array() {
    let mut world = World::new();
    let array = world.submit("array=1-7 ncpus=4");
    let elements = [1, 2, 3, 4, 5, 6, 7].map(|index| array.element(index));
    keep(&mut world, elements[0], false);
    keep(&mut world, elements[1], true);
    keep(&mut world, elements[2], true);
    assert_eq!(world.states(&elements), "FFFRRQQ");
    keep(&mut world, elements[3], true);
    assert_eq!(world.states(&elements), "FFFFRHH");
    assert!(world.job(array).comment.unwrap().contains("could not be delivered"));
    world.act(array, Action::Release(Holds::USER));
    world.pass(1);
    assert_eq!(world.states(&elements), "FFFFRRQ");
    assert!(world.job(array).comment.is_none());
}

#[test]
fn three_large_kept_folders_in_a_row_hold_the_waiting_jobs_of_their_owner() {
    let mut world = World::new();
    let jobs = Vec::from_iter((0..8).map(|_| world.submit("ncpus=4")));
    keep(&mut world, jobs[0], true);
    world.exit(jobs[1], 0);
    world.pass(1);
    keep(&mut world, jobs[2], true);
    keep(&mut world, jobs[3], true);
    assert_eq!(world.states(&jobs), "FFFFRRQQ");
    let other = world.submit_as("bert", "ncpus=4");
    keep(&mut world, jobs[4], true);
    assert_eq!(world.states(&jobs), "FFFFFRHH");
    assert_eq!(world.states(&[other]), "R");
}
