//! Setting a job's attributes, at submission or later.

use crate::Turn;
use crate::depend::Reciprocal;
use pawl_model::access::Rank;
use pawl_model::attribute::{Edit, Object, Operation};
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::job::{CHECKPOINT_FORMS, CheckpointPolicy, Holds, Job, Staging, split_host};
use pawl_model::message::{Caller, Control, JobEvent};
use pawl_model::value::Value;

fn edits_resource(edits: &[Edit], name: &str) -> bool {
    edits.iter().any(|edit| edit.resource.as_deref() == Some(name))
}

impl Turn<'_> {
    /// Applies edits to a copy of a job. Returns what they ask of other jobs.
    pub(crate) fn edit_job(&self, caller: &Caller, job: &mut Job, edits: &[Edit]) -> Result<Vec<Reciprocal>, Fault> {
        let site = Caller::site(&self.cluster.server.name);
        let mut others = Vec::new();
        for (editor, edit) in
            edits.iter().map(|edit| (caller, edit)).chain(caller.site_edits.iter().map(|edit| (&site, edit)))
        {
            let rank = self.cluster.rank(editor);
            let attribute = Object::Job.attribute(&edit.attribute)?;
            attribute.permit(rank)?;
            let site = edit.resource.as_deref().and_then(|name| self.cluster.catalog.site_resource(name));
            if edit.resource.as_deref() == Some("soft_walltime") && rank == Rank::User {
                return Err(Fault::new(
                    Cause::ReadOnly,
                    "only an operator, a hook or a queue's default may set soft_walltime",
                )
                .about(edit.name()));
            }
            if let Some(resource) = site.filter(|resource| resource.flags.contains(['r', 'i']) && rank == Rank::User) {
                let hint = format!("only an operator or a manager may set {}", resource.name);
                return Err(Fault::new(Cause::ReadOnly, hint).about(edit.name()));
            }
            if attribute.name == "Job_Name" && self.cluster.jobs.contains_key(&job.id.parent()) {
                ["Output_Path", "Error_Path"]
                    .into_iter()
                    .for_each(|path| job.settings.set(path, Value::text(job.path(path))));
            }
            job.settings.apply(attribute, edit, &self.cluster.catalog)?;
            job.warnings.extend(attribute.notice().filter(|notice| !job.warnings.contains(notice)));
            match attribute.name {
                "depend" => {
                    let text = job.settings.remove("depend").map(|text| text.to_string());
                    others = self.set_dependencies(caller, job, text.as_deref())?;
                }
                "Hold_Types" => {
                    let wanted = job.settings.remove("Hold_Types").and_then(|text| Holds::parse(&text.to_string()));
                    let wanted = wanted.unwrap_or_default();
                    let changed = wanted.without(job.holds).with(job.holds.without(wanted));
                    self.cluster.require(editor, changed.rank_needed(), "change operator or system holds")?;
                    job.holds = wanted;
                    job.array.iter_mut().for_each(|array| array.change_holds(None, |_| wanted));
                }
                "Execution_Time" => {
                    job.not_before = job.settings.integer("Execution_Time").filter(|time| *time > self.now.unix);
                }
                "Output_Path" | "Error_Path" => self.settle_host(job, attribute.name)?,
                "stagein" | "stageout" => {
                    let hosts = job.settings.list(attribute.name).iter().filter_map(|item| Staging::parse(item)?.host);
                    hosts.into_iter().try_for_each(|host| self.require_file_host(job, &host, attribute.name))?;
                }
                "interactive" if job.array.is_some() || self.cluster.jobs.contains_key(&job.id.parent()) => {
                    return Err(Fault::new(Cause::Invalid, "only a plain job is interactive, and only from qsub -I")
                        .about(attribute.name));
                }
                "Checkpoint"
                    if job.settings.text("Checkpoint").is_some_and(|text| CheckpointPolicy::parse(text).is_none()) =>
                {
                    return Err(Fault::bad_value(attribute.name, &edit.value, CHECKPOINT_FORMS));
                }
                "User_List" | "group_list" => choose_account(job)?,
                "max_run_subjobs" if job.array.is_none() => {
                    return Err(Fault::new(Cause::Invalid, "only an array has max_run_subjobs").about(attribute.name));
                }
                _ => {}
            }
        }
        Ok(others)
    }

    fn require_file_host(&self, job: &Job, host: &str, attribute: &str) -> Result<(), Fault> {
        if same_host(host, &job.owner.host) || self.cluster.is_own_name(host) || self.cluster.peer(host).is_some() {
            return Ok(());
        }
        let hint = format!("files cannot be copied to or from {host}, which has not joined this cluster");
        Err(Fault::new(Cause::BadValue, hint).about(attribute))
    }

    /// A path keeps its host only if that is not the one that the job came from.
    fn settle_host(&self, job: &mut Job, attribute: &'static str) -> Result<(), Fault> {
        let (Some(host), path) = split_host(job.settings.text(attribute).unwrap_or_default()) else { return Ok(()) };
        self.require_file_host(job, host, attribute)?;
        let host =
            if host == "localhost" || same_host(host, &job.owner.host) { String::new() } else { format!("{host}:") };
        // As with scp, a relative path on a named host starts from the home folder.
        let start = if path.starts_with(['/', '$', '~']) { "" } else { "~/" };
        job.settings.set(attribute, Value::text(format!("{host}{start}{path}")));
        Ok(())
    }

    pub(crate) fn alter(&mut self, caller: &Caller, old: &Job, edits: &[Edit]) -> Result<(), Fault> {
        Edit::check_bounds(edits)?;
        let rank = self.cluster.rank(caller);
        let own = edits;
        let edits = &[own, &caller.site_edits].concat();
        if old.running().is_some() {
            edits.iter().try_for_each(allow_while_running)?;
        }
        let mut job = old.clone();
        self.drop_rival_requests(&mut job, edits);
        let others = self.edit_job(caller, &mut job, own)?;
        let queue = self.cluster.queue(&job.queue);
        if job.running().is_some() {
            for name in ["walltime", "cput"].into_iter().filter(|name| edits_resource(edits, name)) {
                let asked = job.settings.resources("Resource_List").get(name).cloned();
                let ceiling = |value: Option<&Value>| value.and_then(Value::amount).unwrap_or(u64::MAX);
                if ceiling(asked.as_ref()) > ceiling(old.resources.get(name)) {
                    self.cluster.require(caller, Rank::Operator, &format!("raise the {name} of a running job"))?;
                }
                job.resources.remove(name);
                asked.into_iter().for_each(|value| job.resources.set(name, value));
            }
        } else if edits.iter().any(|edit| edit.resource.is_some() || edit.attribute == "node_exclusive") {
            let queue = queue?;
            job = self.shape(&job, queue)?;
            Self::tie_to_image(&mut job);
            // Operators may grant one job more than its queue allows.
            if rank == Rank::User {
                self.check_limits(&job, queue)?;
                self.check_count(&job, queue)?;
            }
        }
        self.detach(old);
        let job = self.put(job);
        self.link(&job, others);
        self.control(&job, Control::Limits(job.resources.clone().into()));
        let changes = edits.iter().map(|edit| (edit.name(), edit.value.clone())).collect();
        self.record(&job, JobEvent::Altered { by: caller.identity.to_string().into(), changes });
        self.memory.is_stirred = true;
        Ok(())
    }

    /// A new `select` or `nodes` replaces the other ways in which the job had asked for nodes.
    fn drop_rival_requests(&self, job: &mut Job, edits: &[Edit]) {
        let mut asked = job.settings.resources("Resource_List").clone();
        let is_rival = |name: &str| {
            (edits_resource(edits, "select")
                && (self.cluster.catalog.role(name).is_in_chunk() || matches!(name, "nodes" | "procs" | "gpus")))
                || (edits_resource(edits, "nodes") && matches!(name, "select" | "place" | "ncpus" | "procs"))
        };
        let rivals: Vec<_> = asked.iter().map(|(name, _)| name.clone()).filter(|name| is_rival(name)).collect();
        if !rivals.is_empty() {
            rivals.iter().for_each(|name| drop(asked.remove(name)));
            job.settings.set("Resource_List", Value::Resources(asked));
        }
    }
}

fn allow_while_running(edit: &Edit) -> Result<(), Fault> {
    let is_time_limit = edit.resource.as_deref().is_some_and(|name| matches!(name, "walltime" | "cput"));
    let attribute = Object::Job.attribute(&edit.attribute)?;
    let is_allowed = if attribute.kind.is_per_resource() {
        is_time_limit && edit.operation == Operation::Set
    } else {
        attribute.while_running
    };
    if attribute.setter.is_some() && !is_allowed {
        return Err(Fault::new(Cause::WhileRunning, format!("{} cannot change once a job runs", edit.name()))
            .about(edit.name()));
    }
    Ok(())
}

/// A job runs as its proven owner, in one of that owner's groups.
fn choose_account(job: &mut Job) -> Result<(), Fault> {
    let names = |list| job.settings.list(list).iter().map(|entry| entry.split('@').next().unwrap_or(entry));
    if let Some(other) = names("User_List").find(|user| **user != *job.owner.user) {
        return Err(Fault::new(Cause::BadUser, format!("a job of {} cannot run as {other}", job.owner.user)));
    }
    if let Some(other) = names("group_list").find(|group| !job.owner.groups.iter().any(|own| **own == **group)) {
        return Err(Fault::new(Cause::BadGroup, format!("{} is not a member of the group {other}", job.owner.user)));
    }
    let group = names("group_list").next().map(Into::into);
    job.group = group.or(job.owner.groups.first().cloned()).unwrap_or_default();
    Ok(())
}
