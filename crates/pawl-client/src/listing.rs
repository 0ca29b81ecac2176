//! From the server's listing, in which an array is a range, to one row for each job.

use pawl_model::fault::Fault;
use pawl_model::id::{JobRef, Part};
use pawl_model::index_set::IndexSet;
use pawl_model::message::{Entry, JobView, Target};
use pawl_wire::Listed;
use std::collections::HashMap;

/// How an array is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrays {
    Folded,
    WithElements,
    OnlyElements,
}

/// A job or an array, with those of the array's elements that have records of their own.
struct Group {
    head: Entry,
    elements: HashMap<u32, JobView>,
    /// An earlier part had the array and its indices up to this one.
    after: Option<u32>,
    /// A later part has the indices past this one.
    until: Option<u32>,
}

impl Group {
    fn has_element(&self, entry: &Entry) -> Option<u32> {
        let head = &self.head.found.as_ref().ok()?.job;
        let other = &entry.found.as_ref().ok()?.job;
        other
            .id
            .index
            .filter(|_| self.head.target == entry.target && head.array.is_some() && head.id == other.id.parent())
    }

    fn rows(self, chosen: Option<&IndexSet>, arrays: Arrays) -> Box<dyn Iterator<Item = Result<JobView, Fault>>> {
        let Self { head, mut elements, after, until } = self;
        let unfolds = arrays != Arrays::Folded || chosen.is_some();
        let Some((whole, array)) = head
            .found
            .as_ref()
            .ok()
            .and_then(|view| Some((view.clone(), view.job.array.as_ref()?)))
            .filter(|_| unfolds)
        else {
            return Box::new([head.found].into_iter());
        };
        let mut indices = array.shown();
        let indices = chosen.map(|chosen| indices.take(chosen)).unwrap_or(indices);
        let is_in_part = |index: &u32| Some(*index) > after && until.is_none_or(|until| *index <= until);
        let indices: Vec<u32> = indices.iter().filter(is_in_part).collect();
        let first = (arrays == Arrays::WithElements && chosen.is_none() && after.is_none()).then(|| whole.clone());
        let capped = whole.first_capped();
        let element = move |index| match elements.remove(&index) {
            Some(view) => JobView { payload: whole.payload.clone(), ..view },
            None => whole.element(index, capped),
        };
        Box::new(first.into_iter().chain(indices.into_iter().map(element)).map(Ok))
    }
}

/// Each row with the position of its target: in the order of the targets, and for each target in queue order.
pub fn rows(
    listed: Listed,
    targets: &[Target],
    arrays: Arrays,
) -> impl Iterator<Item = (usize, Result<JobView, Fault>)> {
    let mut groups: Vec<Group> = Vec::new();
    let until = listed.until().and_then(|element| element.index);
    let mut after = listed.after.and_then(|element| element.index);
    for entry in listed.entries {
        match groups.last_mut().and_then(|group| Some((group.has_element(&entry)?, group))) {
            Some((index, group)) => {
                if let Ok(view) = entry.found {
                    group.elements.insert(index, view);
                }
            }
            None => groups.push(Group { head: entry, elements: HashMap::new(), after: after.take(), until: None }),
        }
    }
    if let Some(last) = groups.last_mut() {
        last.until = until;
    }
    // An array that the next part goes on with stays last.
    groups.sort_by_key(|Group { head, until, .. }| {
        (head.target, *until, head.found.as_ref().ok().map(|view| view.job.queue_rank))
    });
    groups.into_iter().flat_map(move |group| {
        let target = group.head.target;
        let chosen = match targets.get(target) {
            Some(Target::Job(JobRef { part: Part::Elements(chosen), .. })) => Some(chosen),
            _ => None,
        };
        group.rows(chosen, arrays).map(move |row| (target, row))
    })
}
