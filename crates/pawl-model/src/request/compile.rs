//! From the resources that a job lists to its demand.

use super::{Chunk, Demand, Extras, Spread};
use crate::attribute::{Catalog, Role};
use crate::bounds;
use crate::fault::{Cause, Fault};
use crate::value::{Resources, Size, Value};

/// What the meaning of a request depends on.
pub struct RequestContext<'a> {
    pub catalog: &'a Catalog,
    /// The queue's `resources_default`, then the server's.
    pub defaults: Resources,
    /// The queue's `default_chunk`, then the server's.
    pub default_chunk: Resources,
    pub is_node: &'a dyn Fn(&str) -> bool,
    pub is_property: &'a dyn Fn(&str) -> bool,
    /// `nodes=N` alone means N cores anywhere.
    pub bare_nodes_are_cores: bool,
    /// `ncpus=N` alone gives N lines in the node file.
    pub rank_per_cpu: bool,
}

impl RequestContext<'_> {
    /// The job's resources with defaults filled in, and its demand.
    pub fn compile(&self, asked: &Resources) -> Result<(Resources, Demand), Fault> {
        self.check_mixture(asked)?;
        let mut listed = self.with_defaults(asked);
        let mut demand = Demand::default();
        if let Some(select) = listed.text("select") {
            demand.chunks = self.read_select(select)?;
            demand.chunks.iter_mut().try_for_each(|chunk| self.expand_ppn("select", chunk))?;
        } else {
            self.read_old_style(&listed, &mut demand)?;
        }
        bounds::check("the number of chunks", demand.chunk_count(), bounds::CHUNKS)?;
        // TORQUE's sites tie a queue to the nodes of a property with `resources_default.neednodes`.
        let of_queue = self.defaults.text("neednodes").into_iter().flat_map(|words| words.split(':'));
        let of_queue = of_queue.filter(|word| word.parse::<u32>().is_err() && !word.contains('='));
        for chunk in &mut demand.chunks {
            for word in listed.text("feature").iter().flat_map(|words| words.split([':', ','])).chain(of_queue.clone())
            {
                self.read_word(chunk, word)?;
            }
            let one_cpu = ("ncpus".into(), Value::Integer(1));
            for (name, value) in self.default_chunk.iter().chain([(&one_cpu.0, &one_cpu.1)]) {
                if chunk.get(name).is_none() && self.catalog.role(name).is_in_chunk() {
                    chunk.terms.push(self.term(name, value.clone()));
                }
            }
        }
        demand.check_size()?;
        if let Some(place) = listed.text("place") {
            self.read_place(place, &mut demand)?;
        }
        demand.exclusive |= listed.text("naccesspolicy").is_some_and(|policy| **policy == *"singlejob");
        demand.extras = Some(self.read_extras(&listed)?).filter(|extras| *extras != Extras::default()).map(Box::new);
        check_times(asked, &mut listed)?;
        demand.pooled = self.of_role(&listed, |role| role == Role::Pooled);
        // A default says nothing of a resource that the chunks name themselves.
        for (name, _) in self.defaults.iter() {
            if !asked.has(name) && listed.has("select") && demand.mentions(name) {
                listed.remove(name);
            }
        }
        Ok((listed, demand))
    }

    fn read_extras(&self, listed: &Resources) -> Result<Extras, Fault> {
        let own = |name| listed.text(name).filter(|_| self.catalog.site_resource(name).is_none());
        let words =
            |name| Vec::from_iter(own(name).iter().flat_map(|text| text.split([':', '+', ','])).map(crate::Name::from));
        let mut one_of = words("nodeset");
        if let Some(text) = own("nodeset") {
            let is_understood = one_of.len() > 2 && one_of[..2].join(":").eq_ignore_ascii_case("oneof:feature");
            is_understood
                .then(|| drop(one_of.drain(..2)))
                .ok_or_else(|| Fault::bad_value("nodeset", text, "ONEOF:FEATURE:A:B").about("Resource_List.nodeset"))?;
        }
        Ok(Extras {
            qos: own("qos").cloned(),
            is_preemptee: own("flags").is_some(),
            is_for_one_user: own("naccesspolicy").is_some_and(|policy| **policy == *"singleuser"),
            partitions: words("partition"),
            hosts: words("hostlist"),
            one_of,
        })
    }

    fn of_role(&self, resources: &Resources, wanted: impl Fn(Role) -> bool) -> Resources {
        resources
            .iter()
            .filter(|(name, _)| wanted(self.catalog.role(name)))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    fn check_mixture(&self, asked: &Resources) -> Result<(), Fault> {
        if let Some(name) = ["nodect", "procct", "neednodes"].into_iter().find(|name| asked.has(name)) {
            let hint = format!("{name} is worked out from the request and cannot be given");
            return Err(Fault::new(Cause::ReadOnly, hint).about(format!("Resource_List.{name}")));
        }
        if asked.has("nodes") && (asked.has("select") || asked.has("place")) {
            return Err(Fault::new(Cause::NodesWithSelect, "give either nodes, or select and place").about("nodes"));
        }
        let belongs_in_chunk = |name: &str| self.catalog.role(name).is_in_chunk() || matches!(name, "procs" | "gpus");
        match asked.iter().find(|(name, _)| belongs_in_chunk(name)) {
            Some((name, value)) if asked.has("select") || asked.has("place") => {
                let hint = format!("with select or place, {name} goes inside the chunk: select=1:{name}={value}");
                Err(Fault::new(Cause::BesideSelect, hint).about(&**name))
            }
            None if asked.has("place") && !asked.has("select") && !self.defaults.has("select") => Err(Fault::new(
                Cause::PlaceWithoutSelect,
                "place arranges chunks, so add select, as in -l select=2:ncpus=1",
            )),
            _ => Ok(()),
        }
    }

    /// A default never adds a second way of asking for CPUs.
    fn with_defaults(&self, asked: &Resources) -> Resources {
        let mut listed = asked.clone();
        let is_shaped = |listed: &Resources| ["select", "nodes", "procs"].iter().any(|name| listed.has(name));
        let is_old_style = asked.has("gpus") || !self.of_role(asked, Role::is_in_chunk).is_empty();
        for (name, value) in
            ["select", "nodes", "procs"].iter().filter_map(|name| Some((*name, self.defaults.get(name)?)))
        {
            if !(is_shaped(&listed) || asked.has("ncpus") || (name == "select" && is_old_style)) {
                listed.set(name, value.clone());
            }
        }
        for (name, value) in self.defaults.iter() {
            let applies = match &**name {
                "select" | "nodes" | "procs" | "nodect" | "procct" | "neednodes" => false,
                "ncpus" | "mpiprocs" => !is_shaped(&listed),
                "place" => !listed.has("nodes"),
                _ => true,
            };
            if applies {
                listed.set_default(name, value);
            }
        }
        listed
    }

    /// `nodes=`, `procs=`, and resources given for the job as a whole.
    fn read_old_style(&self, listed: &Resources, demand: &mut Demand) -> Result<(), Fault> {
        let mut job_wide = self.of_role(listed, Role::is_in_chunk);
        if let Some(gpus) = listed.get("gpus") {
            job_wide.set_default(&"ngpus".into(), gpus);
        }
        let mut loose_cores = listed.amount("procs").unwrap_or(0);
        match listed.text("nodes") {
            Some(nodes) if self.bare_nodes_are_cores && nodes.parse::<u32>().is_ok_and(|count| count > 0) => {
                loose_cores = loose_cores.saturating_add(nodes.parse().unwrap_or(0));
            }
            Some(nodes) => {
                (demand.chunks, demand.exclusive) = self.read_nodes(nodes)?;
                demand.spread = if loose_cores == 0 { Spread::Scatter } else { Spread::Free };
            }
            None => {}
        }
        bounds::check("the number of chunks", loose_cores, bounds::CHUNKS)?;
        if loose_cores > 0 {
            let terms = vec![self.term("ppn", Value::Integer(1))];
            demand.chunks.push(Chunk { count: loose_cores as u32, terms, properties: Vec::new() });
        }
        if demand.chunks.is_empty() {
            let terms = job_wide.sorted().iter().map(|(name, value)| self.term(name, value.clone())).collect();
            demand.chunks.push(Chunk { count: 1, terms, properties: Vec::new() });
            demand.spread = Spread::Pack;
        } else {
            self.share_out(&job_wide, demand)?;
        }
        for chunk in &mut demand.chunks {
            let cpus = chunk.amount("ncpus").unwrap_or(1);
            if self.rank_per_cpu && cpus > 1 && chunk.get("mpiprocs").is_none() {
                chunk.terms.push(self.term("mpiprocs", Value::count(cpus)));
            }
            if let (Some(each), None) = (listed.get("pmem"), chunk.get("mem")) {
                let all = each.amount().unwrap_or(0).saturating_mul(chunk.ranks().into());
                chunk.terms.push(self.term("mem", each.with_amount(all)));
            }
        }
        Ok(())
    }

    /// Divides job-wide amounts evenly among the chunks that do not name their own.
    fn share_out(&self, job_wide: &Resources, demand: &mut Demand) -> Result<(), Fault> {
        let parts = demand.chunk_count();
        for chunk in &mut demand.chunks {
            for (name, value) in job_wide.iter() {
                let counts_cpus = matches!(&**name, "ncpus" | "mpiprocs") && chunk.get("ppn").is_some();
                if chunk.get(name).is_none() && !counts_cpus {
                    let part = match (self.catalog.role(name), value) {
                        (Role::Takes, Value::Size(size)) => Value::Size(Size::in_kb(size.bytes.div_ceil(parts))),
                        (Role::Takes, _) => value.with_amount(value.amount().unwrap_or(0).div_ceil(parts)),
                        _ => value.clone(),
                    };
                    chunk.terms.push(self.term(name, part));
                }
            }
            self.expand_ppn("nodes", chunk)?;
            if chunk.get("ncpus").is_none() {
                chunk.terms.insert(0, self.term("ncpus", Value::Integer(1)));
            }
        }
        match (job_wide.amount("ncpus"), demand.totals().amount("ncpus")) {
            (Some(stated), Some(total)) if stated.div_ceil(parts) != total.div_ceil(parts) => {
                let hint = format!("ncpus={stated} contradicts nodes or procs, which come to {total} cores");
                Err(Fault::new(Cause::BadValue, hint).about("Resource_List.ncpus"))
            }
            _ => Ok(()),
        }
    }
}

/// A job that may shrink gets its walltime when it starts.
fn check_times(asked: &Resources, listed: &mut Resources) -> Result<(), Fault> {
    let [least, most, soft, hard] =
        ["min_walltime", "max_walltime", "soft_walltime", "walltime"].map(|name| listed.amount(name));
    let (name, hint) = match least {
        None if asked.has("max_walltime") => ("max_walltime", "max_walltime needs min_walltime"),
        None if asked.has("soft_walltime") && hard.is_some() && soft > hard => {
            ("soft_walltime", "soft_walltime cannot be above walltime")
        }
        None => return Ok(()),
        Some(_) if asked.has("walltime") || asked.has("soft_walltime") => {
            ("min_walltime", "min_walltime takes the place of walltime and soft_walltime")
        }
        Some(_) if most.is_some() && least > most => ("min_walltime", "min_walltime cannot be above max_walltime"),
        Some(_) => {
            listed.remove("walltime").into_iter().for_each(|usual| {
                listed.set_default(&"max_walltime".into(), &usual.with_amount(usual.amount().max(least).unwrap_or(0)))
            });
            listed.remove("soft_walltime");
            return Ok(());
        }
    };
    Err(Fault::new(Cause::BadValue, hint).about(format!("Resource_List.{name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(asked: &str, defaults: &str) -> Result<String, Cause> {
        let catalog = Catalog::default();
        let read = |text: &str| -> Resources {
            let pairs = text.split(',').filter_map(|item| item.split_once('='));
            pairs.map(|(name, value)| (name, catalog.parse("", name, value).unwrap())).collect()
        };
        let site = RequestContext {
            catalog: &catalog,
            defaults: read(defaults),
            default_chunk: Resources::default(),
            is_node: &|word| word == "n1",
            is_property: &|word| word == "big",
            bare_nodes_are_cores: false,
            rank_per_cpu: false,
        };
        let (_, demand) = site.compile(&read(asked)).map_err(|fault| fault.cause)?;
        Ok(format!("{} {}", demand.select(), demand.place()))
    }

    #[test]
    fn both_dialects_become_one_request() {
        for (asked, expected) in [
            ("", "1:ncpus=1 pack"),
            ("nodes=2:ppn=4", "2:ncpus=4:mpiprocs=4 scatter"),
            ("select=2:ncpus=4:mpiprocs=4,place=scatter", "2:ncpus=4:mpiprocs=4 scatter"),
            ("nodes=2:ppn=3,mem=4gb", "2:ncpus=3:mem=2097152kb:mpiprocs=3 scatter"),
            ("ncpus=3,mem=1gb", "1:mem=1gb:ncpus=3 pack"),
            ("select=1:ppn=8", "1:ncpus=8:mpiprocs=8 free"),
            ("nodes=1:ppn=1:ngpus=2", "1:ncpus=1:ngpus=2:mpiprocs=1 scatter"),
            ("nodes=1:gpus=1:shared", "1:ncpus=1:ngpus=1 scatter"),
            ("nodes=2:ppn=8:big+n1", "2:ncpus=8:mpiprocs=8:big=True+1:ncpus=1:host=n1 scatter"),
            ("procs=24,pmem=2gb", "24:ncpus=1:mpiprocs=1:mem=2gb free"),
            ("nodes=1#excl", "1:ncpus=1 scatter:excl"),
        ] {
            assert_eq!(compile(asked, "").as_deref(), Ok(expected), "{asked}");
        }
    }

    #[test]
    fn defaults_yield_to_the_jobs_own_way_of_asking() {
        assert_eq!(compile("", "ncpus=1,nodes=2").as_deref(), Ok("2:ncpus=1 scatter"));
        assert_eq!(compile("ncpus=4", "nodes=2").as_deref(), Ok("1:ncpus=4 pack"));
        assert_eq!(compile("nodes=1:ppn=4", "ncpus=1,select=3").as_deref(), Ok("1:ncpus=4:mpiprocs=4 scatter"));
    }

    #[test]
    fn bad_requests_name_their_cause() {
        for (asked, cause) in [
            ("select=1:ppn=8:ncpus=4", Cause::BadValue),
            ("nodes=2:ppn=4,ncpus=2", Cause::BadValue),
            ("select=0", Cause::BadValue),
            ("select=1:ncpus=1+", Cause::BadValue),
            ("select=1:ncpus=1:ncpus=2", Cause::RepeatedInChunk),
            ("select=150000+150000", Cause::TooLarge),
            ("procs=99999999999", Cause::TooLarge),
            ("select=20000:ncpus=0:mpiprocs=65536", Cause::TooLarge),
            ("nodes=20000:ppn=65536", Cause::TooLarge),
            ("select=20000:ncpus=0:ngpus=65536", Cause::TooLarge),
            ("nodes=1:huge", Cause::Unplaceable),
            ("select=1:walltime=60", Cause::NotInChunk),
        ] {
            assert_eq!(compile(asked, ""), Err(cause), "{asked}");
        }
    }
}
