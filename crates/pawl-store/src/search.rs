//! Searching the history.

use crate::sql::sql;
use crate::{Archive, Result, digests, key};
use pawl_model::bounds;
use pawl_model::job::Job;
use pawl_model::message::{Cursor, Search, Situation};

/// PostgreSQL refuses a long row of an index. A wider job is listed as `*`, and its body says where it ran.
const NODES_BYTES: usize = 1000;

/// What a search reads of a job. Text is in lower case, since only one of the databases minds case in LIKE.
pub struct Columns {
    /// One bit, by the job's [`Situation`].
    pub outcome: i64,
    pub name: String,
    pub nodes: String,
}

impl Columns {
    pub fn of(job: &Job) -> Self {
        let nodes: String = job
            .last_run()
            .iter()
            .flat_map(|run| run.allocation.hosts())
            .flat_map(|node| ["+", node])
            .chain(["+"])
            .collect();
        let nodes = if nodes.len() > NODES_BYTES { "*".into() } else { nodes.to_ascii_lowercase() };
        Self { outcome: 1 << Situation::of(job) as i64, name: job.name().to_ascii_lowercase(), nodes }
    }
}

/// A pattern for any text that holds this one.
fn holding(part: Option<String>) -> String {
    let escaped = |part: String| part.to_ascii_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
    part.map(|part| format!("%{}%", escaped(part))).unwrap_or_default()
}

/// A pattern for a list that has this entry.
fn entry(text: &Option<String>) -> String {
    holding(text.as_ref().map(|text| format!("+{text}+")))
}

impl Archive {
    /// Up to `search.most` jobs, the latest end first. It stops at the one that takes them past `bounds::PAGE_BYTES`.
    pub fn search(&self, search: &Search) -> Result<Vec<Job>> {
        let Search { user, queue, name, node, .. } = search;
        if [user, queue, name, node].into_iter().flatten().any(|text| text.contains('\0') || text.len() > NODES_BYTES) {
            return Ok(Vec::new());
        }
        let query = "SELECT body FROM history WHERE (ended, number, element) < (?1, ?2, ?3) AND ended >= ?4 \
            AND (?5 = '' OR owner = ?5) AND (?6 = '' OR queue = ?6) AND (outcome & ?7) <> 0 \
            AND (?8 = '' OR name LIKE ?8 ESCAPE '!') AND (?9 = '' OR nodes LIKE ?9 ESCAPE '!' OR nodes = '*') \
            ORDER BY ended DESC, number DESC, element DESC LIMIT ?10";
        let outcomes = search
            .situations
            .iter()
            .map(|situation| 1 << *situation as i64)
            .reduce(|all, more| all | more)
            .unwrap_or(-1i64);
        let name = holding(name.clone());
        let node = entry(node);
        let user = user.as_deref().unwrap_or_default();
        let queue = queue.as_deref().unwrap_or_default();
        let place = |cursor: Cursor| (cursor.time, key(cursor.job));
        let mut before =
            search.after.map(place).into_iter().fold((search.until.unwrap_or(i64::MAX), (-1, -1)), Ord::min);
        let mut found = Vec::new();
        let since = search.since.unwrap_or(0);
        let stretch = "SELECT since, until FROM digests WHERE until <= ?1 AND until > ?2 AND (outcomes & ?3) <> 0 \
            AND (?4 = '' OR owners LIKE ?4 ESCAPE '!') AND (?5 = '' OR queues LIKE ?5 ESCAPE '!') \
            AND (?6 = '' OR nodes LIKE ?6 ESCAPE '!' OR nodes LIKE '%+*+%') AND (?7 = '' OR names LIKE ?7 ESCAPE '!') \
            ORDER BY until DESC LIMIT 1";
        let owners = entry(&search.user);
        let queues = entry(&search.queue);
        let _one_state = self.0.hold()?;
        // What no digest covers yet, and then each stretch whose digest has all that is asked for.
        let mut from = digests::horizon(&*self.0)?;
        let mut bytes = 0;
        while found.len() < search.most && bytes <= bounds::PAGE_BYTES {
            let (time, (number, element)) = before;
            let wanted = search.most - found.len();
            let rows = sql!(
                query,
                time,
                number,
                element,
                from.max(since),
                user,
                queue,
                outcomes,
                &*name,
                &*node,
                wanted as u64
            );
            let mut count = 0;
            let mut last = None;
            self.0.read(&rows, &mut |row| {
                if bytes > bounds::PAGE_BYTES {
                    return Ok(());
                }
                let job: Job = row[0].decode()?;
                count += 1;
                last = Some(Cursor::of(&job));
                if search.matches(&job) {
                    bytes += job.size();
                    found.push(job);
                }
                Ok(())
            })?;
            if let Some(last) = last.filter(|_| count == wanted) {
                before = place(last);
                continue;
            }
            let earlier = sql!(stretch, from, since, outcomes, &*owners, &*queues, &*node, &*name);
            let Some((start, end)) = self.0.rows(earlier, |row| Ok((row[0].number()?, row[1].number()?)))?.pop() else {
                break;
            };
            from = start;
            before = before.min((end, (-1, -1)));
        }
        Ok(found)
    }
}
