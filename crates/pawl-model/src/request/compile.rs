//! From the resources that a job lists to its demand.

use super::spelling::PPN;
use super::{Chunk, Demand, Extras, PreemptTarget, Spread};
use crate::attribute::{Catalog, Resource, Role};
use crate::fault::{Cause, Fault};
use crate::value::{Resources, Size, Value};
use crate::{Name, bounds};
use std::collections::HashSet;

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
    /// The request is that of a job which has chunks already, so `place` needs no `select`.
    pub has_chunks: bool,
}

/// The ways to ask for nodes, of which a job has at most one by default.
const SHAPES: [Resource; 3] = [Resource::Select, Resource::Nodes, Resource::Procs];
/// These follow from a request, and cannot be part of one.
const DERIVED: [Resource; 3] = [Resource::Nodect, Resource::Procct, Resource::Neednodes];

impl RequestContext<'_> {
    /// The job's resources with defaults filled in, and its demand.
    pub fn compile(&self, asked: &Resources) -> Result<(Resources, Demand), Fault> {
        self.check_mixture(asked)?;
        let mut listed = self.with_defaults(asked);
        self.check_tpn(asked, &listed)?;
        let mut demand = Demand::default();
        if let Some(select) = listed.text(Resource::Select) {
            demand.chunks = self.read_chunks(select)?;
        } else {
            self.read_old_style(&listed, &mut demand)?;
        }
        bounds::check("the number of chunks", demand.chunk_count(), bounds::CHUNKS)?;
        self.complete_chunks(&listed, &mut demand)?;
        demand.check_size()?;
        if let Some(place) = listed.text(Resource::Place) {
            self.read_place(place, &mut demand)?;
        }
        demand.exclusive |= listed.text(Resource::Naccesspolicy).is_some_and(|policy| **policy == *"singlejob");
        // As under Maui, a job that names its hosts is not held to the site's sets.
        let names_hosts = demand.mentions(Resource::Host) || self.extension(&listed, Resource::Hostlist).is_some();
        if names_hosts && !asked.has(Resource::Nodeset) && self.extension(&listed, Resource::Nodeset).is_some() {
            listed.remove(Resource::Nodeset);
        }
        demand.set_extras(self.read_extras(&listed)?);
        settle_times(asked, &mut listed)?;
        demand.pooled = self.of_role(&listed, |role| role == Role::Pooled);
        // A default says nothing of a resource that the chunks name themselves.
        for (name, _) in self.defaults.iter() {
            if !asked.has(name) && listed.has(Resource::Select) && demand.mentions(name) {
                listed.remove(name);
            }
        }
        Ok((listed, demand))
    }

    /// The chunks of a `select`, without any defaults.
    pub fn read_chunks(&self, select: &str) -> Result<Vec<Chunk>, Fault> {
        let mut chunks = self.read_select(select)?;
        for chunk in &mut chunks {
            self.expand_ppn("select", chunk)?;
        }
        Ok(chunks)
    }

    /// Gives each chunk the job's features and the defaults for a chunk.
    fn complete_chunks(&self, listed: &Resources, demand: &mut Demand) -> Result<(), Fault> {
        // TORQUE's sites tie a queue to the nodes of a property with `resources_default.neednodes`.
        let of_queue = self.defaults.text(Resource::Neednodes).into_iter().flat_map(|words| words.split(':'));
        let of_queue = of_queue.filter(|word| word.parse::<u32>().is_err() && !word.contains('='));
        let of_job = listed.text(Resource::Feature).into_iter().flat_map(|words| words.split([':', ',']));
        let mut seen = HashSet::new();
        let features: Vec<&str> = of_job.chain(of_queue).filter(|word| seen.insert(*word)).collect();
        let systems = self.operating_systems(listed)?;
        let mut size = 0;
        for chunk in &mut demand.chunks {
            chunk.properties.extend(systems.iter().cloned());
            for word in &features {
                self.read_word(chunk, word)?;
            }
            for (name, value) in self.default_chunk.iter() {
                if chunk.get(name).is_none() && self.catalog.role(name).is_in_chunk() {
                    chunk.terms.push(self.term(name, value.clone()));
                }
            }
            if chunk.get(Resource::Ncpus).is_none() {
                chunk.terms.push(self.term(Resource::Ncpus, Value::Integer(1)));
            }
            chunk.terms.shrink_to_fit();
            // Each chunk gets all the features, so the whole is refused before it is made.
            size += chunk.size();
            Demand::check_bytes(size)?;
        }
        Ok(())
    }

    /// The value of one of Maui's extensions. A site that defines a resource of that name has its own use for it.
    fn extension<'r>(&self, listed: &'r Resources, name: Resource) -> Option<&'r Value> {
        listed.get(name).filter(|_| self.catalog.site_resource(name.name()).is_none())
    }

    /// Every node runs Linux. A site tells its distributions apart by properties.
    fn operating_systems(&self, listed: &Resources) -> Result<Vec<Name>, Fault> {
        let mut properties = Vec::new();
        for resource in [Resource::Opsys, Resource::Os] {
            match self.extension(listed, resource).and_then(Value::as_text) {
                None => {}
                Some(system) if system.eq_ignore_ascii_case("linux") => {}
                Some(system) if (self.is_property)(system) => properties.push(system.clone()),
                Some(system) => {
                    let hint =
                        format!("{} must be linux or a node's property, and {system:.80} is neither", resource.name());
                    return Err(Fault::new(Cause::Unplaceable, hint).about(resource));
                }
            }
        }
        Ok(properties)
    }

    /// The N of `nodes=N`, where that counts cores. `nodes=1` stays a node, so that an `ncpus` beside it can size it.
    fn bare_cores(&self, listed: &Resources) -> Option<u64> {
        let are_cores = self.bare_nodes_are_cores && self.extension(listed, Resource::Nmatchpolicy).is_none();
        let count: u32 = listed.text(Resource::Nodes)?.parse().ok()?;
        (are_cores && count > 1).then_some(u64::from(count))
    }

    fn check_tpn(&self, asked: &Resources, listed: &Resources) -> Result<(), Fault> {
        if self.extension(asked, Resource::Tpn).is_none()
            || listed.has(Resource::Procs)
            || self.bare_cores(listed).is_some()
        {
            return Ok(());
        }
        let hint = "tpn divides the cores of procs among nodes; with nodes, give ppn, as in nodes=2:ppn=4";
        Err(Fault::new(Cause::BadValue, hint).about("Resource_List.tpn"))
    }

    /// Cores that may lie anywhere or, with `tpn`, so many to a node and the rest on one more.
    fn add_loose_cores(&self, cores: u64, listed: &Resources, demand: &mut Demand) {
        let per_node = self.extension(listed, Resource::Tpn).and_then(Value::amount);
        let each = per_node.unwrap_or(1).max(1);
        for (count, size) in [(cores / each, each), (1, cores % each)] {
            if count > 0 && size > 0 {
                let terms = vec![self.term(PPN, Value::count(size))];
                demand.chunks.push(Chunk { count: count as u32, terms, properties: Vec::new() });
            }
        }
        if per_node.is_some() {
            demand.spread = Spread::Scatter;
        }
    }

    fn read_extras(&self, listed: &Resources) -> Result<Extras, Fault> {
        let own = |name: Resource| self.extension(listed, name).and_then(Value::as_text);
        let words =
            |name| Vec::from_iter(own(name).iter().flat_map(|text| text.split([':', '+', ','])).map(Name::from));
        let mut one_of = words(Resource::Nodeset);
        if let Some(text) = own(Resource::Nodeset) {
            if one_of.len() <= 2 || !one_of[..2].join(":").eq_ignore_ascii_case("oneof:feature") {
                return Err(Fault::bad_value("nodeset", text, "ONEOF:FEATURE:A:B").about("Resource_List.nodeset"));
            }
            one_of.drain(..2);
        }
        let targets = own(Resource::PreemptTargets).map(|text| PreemptTarget::parse_list(text, self.catalog));
        Ok(Extras {
            qos: own(Resource::Qos).cloned(),
            is_preemptee: own(Resource::Flags).is_some(),
            preempt_targets: targets.transpose()?.unwrap_or_default(),
            is_for_one_user: own(Resource::Naccesspolicy).is_some_and(|policy| **policy == *"singleuser"),
            partitions: words(Resource::Partition),
            hosts: words(Resource::Hostlist),
            one_of,
            image_host: None,
            avoided_hosts: Vec::new(),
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
        if let Some(name) = DERIVED.map(Resource::name).into_iter().find(|name| asked.has(name)) {
            let hint = format!("{name} is worked out from the request and cannot be given");
            return Err(Fault::new(Cause::ReadOnly, hint).about(format!("Resource_List.{name}")));
        }
        let is_new_style = asked.has(Resource::Select) || (asked.has(Resource::Place) && !self.has_chunks);
        if !is_new_style {
            return Ok(());
        }
        if asked.has(Resource::Nodes) {
            return Err(Fault::new(Cause::NodesWithSelect, "give either nodes, or select and place").about("nodes"));
        }
        let belongs_in_chunk =
            |name: &str| self.catalog.role(name).is_in_chunk() || Resource::Procs.is(name) || Resource::Gpus.is(name);
        if let Some((name, value)) = asked.iter().find(|(name, _)| belongs_in_chunk(name)) {
            let hint = format!("with select or place, {name} goes inside the chunk: select=1:{name}={value}");
            return Err(Fault::new(Cause::BesideSelect, hint).about(name));
        }
        if !asked.has(Resource::Select) && !self.defaults.has(Resource::Select) {
            let hint = "place arranges chunks, so add select, as in -l select=2:ncpus=1";
            return Err(Fault::new(Cause::PlaceWithoutSelect, hint));
        }
        Ok(())
    }

    /// A default never adds a second way of asking for CPUs.
    fn with_defaults(&self, asked: &Resources) -> Resources {
        let mut listed = asked.clone();
        let is_shaped = |listed: &Resources| SHAPES.iter().any(|shape| listed.has(shape));
        let is_old_style = asked.has(Resource::Gpus) || !self.of_role(asked, Role::is_in_chunk).is_empty();
        for shape in SHAPES {
            let clashes =
                is_shaped(&listed) || asked.has(Resource::Ncpus) || (shape == Resource::Select && is_old_style);
            if !clashes && let Some(value) = self.defaults.get(shape) {
                listed.set(shape, value.clone());
            }
        }
        for (name, value) in self.defaults.iter() {
            let applies = match Resource::named(name) {
                Some(resource) if SHAPES.contains(&resource) || DERIVED.contains(&resource) => false,
                Some(Resource::Ncpus | Resource::Mpiprocs) => !is_shaped(&listed),
                Some(Resource::Place) => !listed.has(Resource::Nodes),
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
        if let Some(gpus) = listed.get(Resource::Gpus) {
            job_wide.set_default(&Resource::Ngpus.into(), gpus);
        }
        let mut loose_cores = listed.amount(Resource::Procs).unwrap_or(0);
        if let Some(cores) = self.bare_cores(listed) {
            loose_cores = loose_cores.saturating_add(cores);
        } else if let Some(nodes) = listed.text(Resource::Nodes) {
            self.read_nodes(nodes, demand)?;
            demand.spread = if loose_cores == 0 { Spread::Scatter } else { Spread::Free };
        }
        bounds::check("the number of chunks", loose_cores, bounds::CHUNKS)?;
        if loose_cores > 0 {
            self.add_loose_cores(loose_cores, listed, demand);
        }
        if demand.chunks.is_empty() {
            let terms = job_wide.sorted().iter().map(|(name, value)| self.term(name, value.clone())).collect();
            demand.chunks.push(Chunk { count: 1, terms, properties: Vec::new() });
            demand.spread = Spread::Pack;
        } else {
            self.divide_among_chunks(&job_wide, demand)?;
        }
        for chunk in &mut demand.chunks {
            let cpus = chunk.amount(Resource::Ncpus).unwrap_or(1);
            if self.rank_per_cpu && cpus > 1 && chunk.get(Resource::Mpiprocs).is_none() {
                chunk.terms.push(self.term(Resource::Mpiprocs, Value::count(cpus)));
            }
            if let (Some(each), None) = (listed.get(Resource::Pmem), chunk.get(Resource::Mem)) {
                let all = each.amount().unwrap_or(0).saturating_mul(chunk.ranks().into());
                chunk.terms.push(self.term(Resource::Mem, each.with_amount(all)));
            }
        }
        Ok(())
    }

    /// Divides job-wide amounts evenly among the chunks that do not name their own.
    fn divide_among_chunks(&self, job_wide: &Resources, demand: &mut Demand) -> Result<(), Fault> {
        let parts = demand.chunk_count();
        for chunk in &mut demand.chunks {
            for (name, value) in job_wide.iter() {
                let counts_cpus = (Resource::Ncpus.is(name) || Resource::Mpiprocs.is(name)) && chunk.get(PPN).is_some();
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
            if chunk.get(Resource::Ncpus).is_none() {
                chunk.terms.insert(0, self.term(Resource::Ncpus, Value::Integer(1)));
            }
        }
        match (job_wide.amount(Resource::Ncpus), demand.totals().amount(Resource::Ncpus)) {
            (Some(stated), Some(total)) if stated.div_ceil(parts) != total.div_ceil(parts) => {
                let hint = format!("ncpus={stated} contradicts nodes or procs, which come to {total} cores");
                Err(Fault::new(Cause::BadValue, hint).about("Resource_List.ncpus"))
            }
            _ => Ok(()),
        }
    }
}

/// A job that may shrink gets its walltime when it starts, so a default one becomes its `max_walltime`.
fn settle_times(asked: &Resources, listed: &mut Resources) -> Result<(), Fault> {
    let refuse = |cause: Cause, resource: Resource, hint: &str| {
        Err(Fault::new(cause, hint).about(format!("Resource_List.{}", resource.name())))
    };
    let Some(least) = listed.amount(Resource::MinWalltime) else {
        if asked.has(Resource::MaxWalltime) {
            return refuse(Cause::MostWithoutLeast, Resource::MaxWalltime, "max_walltime needs min_walltime");
        }
        let hard = listed.amount(Resource::Walltime);
        if hard.is_some() && asked.amount(Resource::SoftWalltime) > hard {
            return refuse(Cause::BadValue, Resource::SoftWalltime, "soft_walltime cannot be above walltime");
        }
        if hard.is_some() && listed.amount(Resource::SoftWalltime) > hard {
            listed.remove(Resource::SoftWalltime);
        }
        return Ok(());
    };
    if asked.has(Resource::Walltime) || asked.has(Resource::SoftWalltime) {
        return refuse(
            Cause::BadValue,
            Resource::MinWalltime,
            "min_walltime takes the place of walltime and soft_walltime",
        );
    }
    if listed.amount(Resource::MaxWalltime).is_some_and(|most| least > most) {
        return refuse(Cause::LeastAboveMost, Resource::MinWalltime, "min_walltime cannot be above max_walltime");
    }
    if let Some(default) = listed.remove(Resource::Walltime).and_then(|walltime| walltime.amount()) {
        listed.set_default(&Resource::MaxWalltime.into(), &Value::Duration(default.max(least)));
    }
    listed.remove(Resource::SoftWalltime);
    Ok(())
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
            has_chunks: false,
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
            ("procs=10,tpn=4", "2:ncpus=4:mpiprocs=4+1:ncpus=2:mpiprocs=2 scatter"),
            ("opsys=Linux,os=big", "1:ncpus=1:big=True pack"),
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
            (&format!("arch={},nodes={}", "x".repeat(100_000), ["1"; 50].join("+")), Cause::TooLarge),
            ("select=20000:ncpus=0:ngpus=65536", Cause::TooLarge),
            ("nodes=2,tpn=4", Cause::BadValue),
            ("opsys=aix", Cause::Unplaceable),
            ("nodes=1:huge", Cause::Unplaceable),
            ("select=1:walltime=60", Cause::NotInChunk),
        ] {
            assert_eq!(compile(asked, ""), Err(cause), "{asked}");
        }
    }
}
