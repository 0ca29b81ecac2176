//! Applying edits to a job's attributes, each only with the right to make it.

use super::{Actor, Draft, Occasion, Proposal, Site};
use pawl_model::access::{Rank, without_host};
use pawl_model::attribute::{
    Attribute, AttributeKey, Catalog, Edit, JobKey, Object, Operation, Resource, ServerKey, key,
};
use pawl_model::bounds;
use pawl_model::fault::{Cause, Fault};
use pawl_model::id::same_host;
use pawl_model::job::{CHECKPOINT_FORMS, CheckpointPolicy, Holds, Job, StdStream};
use pawl_model::value::{Resources, Staging, parse_duration, split_host};
use pawl_model::{Dialect, Name};
use std::collections::BTreeMap;

/// With `soft_walltime`, all that may change of `Resource_List` once a job runs.
pub(super) const TIME_LIMITS: [Resource; 2] = [Resource::Walltime, Resource::Cput];

pub(crate) fn is_of_time_limit(edit: &Edit) -> bool {
    TIME_LIMITS.into_iter().any(|limit| edit.is_of_resource(limit))
}

pub(super) fn apply(old: &Job, proposal: &Proposal, actor: &Actor, site: Site) -> Result<Draft, Fault> {
    let draft = Draft { job: old.clone(), written: old.spec.as_written.clone() };
    let mut editor = Editor { draft, site, is_new: matches!(proposal.occasion, Occasion::Submit(_)) };
    let all_edits = || proposal.edits.iter().chain(proposal.hook_edits);
    Edit::check_bounds(proposal.edits)?;
    Edit::check_bounds(proposal.hook_edits)?;
    if old.running().is_some() && !matches!(proposal.occasion, Occasion::Start) {
        // A hook that always sets a variable must not bar every change. What it sets counts from the next run.
        let of_hooks = proposal.hook_edits.iter().filter(|edit| !edit.is_of(JobKey::VARIABLE_LIST));
        for edit in proposal.edits.iter().chain(of_hooks) {
            check_while_running(old, edit, actor.rank)?;
        }
    }
    if matches!(proposal.occasion, Occasion::Start) && all_edits().any(|edit| edit.attribute == JobKey::DEPEND.name) {
        return Err(Fault::new(Cause::WhileRunning, "a runjob hook cannot change depend").about(JobKey::DEPEND.name));
    }
    for (edits, rank) in [(proposal.edits, actor.rank), (proposal.hook_edits, Rank::Manager)] {
        let before = editor.asked().clone();
        // In a new job, two ways of asking for nodes are a mistake that is reported.
        if !editor.is_new {
            editor.drop_rival_requests(edits);
        }
        for edit in edits {
            editor.apply(edit, rank)?;
        }
        editor.set_variables(edits)?;
        if rank == Rank::User {
            check_protected_resources(&before, editor.asked(), &site.cluster.catalog)?;
        }
    }
    let mut draft = editor.draft;
    let most_at_once = site.cluster.server.settings.get(ServerKey::MAX_SLOT_LIMIT);
    if let Some(most) = most_at_once.filter(|_| old.array.is_some() && !draft.written.has(JobKey::MAX_RUN_SUBJOBS)) {
        draft.written.set(JobKey::MAX_RUN_SUBJOBS, most);
    }
    let size = draft.written.size();
    if size > old.spec.as_written.size() {
        bounds::check("the size of the attributes in bytes", size, bounds::VALUE_BYTES as u64)?;
    }
    Ok(draft)
}

fn check_while_running(job: &Job, edit: &Edit, rank: Rank) -> Result<(), Fault> {
    let attribute = Object::Job.attribute(&edit.attribute)?;
    let time_limit = TIME_LIMITS.into_iter().find(|limit| edit.is_of_resource(*limit));
    let is_allowed = if attribute.kind.is_per_resource() {
        (time_limit.is_some() || edit.is_of_resource(Resource::SoftWalltime)) && edit.operation == Operation::Set
    } else if attribute.is(JobKey::VARIABLE_LIST) {
        // TORQUE takes them, and they count from the next run.
        job.conventions.dialect() == Dialect::Torque
    } else {
        attribute.while_running
    };
    if attribute.setter.is_some() && !is_allowed {
        let hint = format!("{:.80} cannot change once a job runs", edit.name());
        return Err(Fault::new(Cause::WhileRunning, hint).about(edit.name()));
    }
    let limit = match time_limit {
        Some(Resource::Walltime) => job.walltime(),
        Some(_) => job.spec.execution.limits.cpu_time,
        None => None,
    };
    if rank == Rank::User && limit.is_some() && parse_duration(&edit.value) > limit {
        let hint = format!("only {} may raise the {} of a running job", Rank::Operator.holders(), edit.name());
        return Err(Fault::new(Cause::Unauthorized, hint));
    }
    Ok(())
}

/// An ordinary user may neither set, change nor remove these, whether in the list or in a chunk.
pub(crate) fn check_protected_resources(before: &Resources, after: &Resources, catalog: &Catalog) -> Result<(), Fault> {
    let refuse = |name: &str, who| {
        Err(Fault::new(Cause::ReadOnly, format!("only {who} may set {name}")).about(format!("Resource_List.{name}")))
    };
    if before.get(Resource::SoftWalltime) != after.get(Resource::SoftWalltime) {
        return refuse(Resource::SoftWalltime.name(), "an operator, a hook or a queue's default");
    }
    for name in catalog.site.iter().filter(|resource| resource.is_protected()).map(|resource| &resource.name) {
        // A job-wide amount is divided among the chunks and rounded up, so more chunks would take more of it.
        let is_divided_anew = after.has(name)
            && catalog.role(name).is_in_chunk()
            && [Resource::Nodes, Resource::Procs, Resource::Tpn, Resource::Nmatchpolicy]
                .into_iter()
                .filter(|request| catalog.site_resource(request.name()).is_none())
                .any(|request| before.get(request) != after.get(request));
        if before.get(name) != after.get(name)
            || chunks_that_name(before, name) != chunks_that_name(after, name)
            || is_divided_anew
        {
            return refuse(name, Rank::Operator.holders());
        }
    }
    Ok(())
}

/// Each request for chunks in which a resource occurs, whole, since more chunks would take more of it.
fn chunks_that_name<'a>(asked: &'a Resources, name: &str) -> Vec<&'a str> {
    let names_it = |text: &&str| {
        text.split([':', '+', '#', ',']).any(|field| field.split('=').next().map(str::trim) == Some(name))
    };
    let requests = [Resource::Select, Resource::Nodes, Resource::Feature].into_iter();
    requests.filter_map(|request| asked.text(request)).map(|text| &**text).filter(names_it).collect()
}

struct Editor<'a> {
    draft: Draft,
    site: Site<'a>,
    is_new: bool,
}

impl Editor<'_> {
    fn asked(&self) -> &Resources {
        self.draft.written.get(JobKey::RESOURCE_LIST)
    }

    /// A new `select` or `nodes` replaces the other ways in which the job had asked for nodes.
    fn drop_rival_requests(&mut self, edits: &[Edit]) {
        let has_select = edits.iter().any(|edit| edit.is_of_resource(Resource::Select));
        let has_nodes = edits.iter().any(|edit| edit.is_of_resource(Resource::Nodes));
        let is_rival = |name: &str| match Resource::named(name) {
            Some(Resource::Procs | Resource::Ncpus) => has_select || has_nodes,
            Some(Resource::Nodes | Resource::Gpus) => has_select,
            Some(Resource::Select | Resource::Place) => has_nodes,
            _ => has_select && self.site.cluster.catalog.role(name).is_in_chunk(),
        };
        if self.asked().iter().any(|(name, _)| is_rival(name)) {
            let rest = self.asked().iter().filter(|(name, _)| !is_rival(name));
            let rest = rest.map(|(name, value)| (name.clone(), value.clone())).collect();
            self.draft.written.set(JobKey::RESOURCE_LIST, rest);
        }
    }

    fn apply(&mut self, edit: &Edit, rank: Rank) -> Result<(), Fault> {
        let attribute = Object::Job.attribute(&edit.attribute)?;
        attribute.permit(rank, edit)?;
        if attribute.is(JobKey::VARIABLE_LIST) {
            // `set_variables` takes all such edits together.
            return Ok(());
        }
        if attribute.is(JobKey::JOB_NAME) && !self.is_new {
            self.keep_file_names();
        }
        let Draft { job, written } = &mut self.draft;
        written.apply(attribute, edit, &self.site.cluster.catalog)?;
        if let Some(notice) = attribute.notice().filter(|notice| !job.warnings.contains(notice)) {
            job.warnings.push(notice);
        }
        if is_of_time_limit(edit)
            && let Some(run) = job.running_mut()
        {
            run.may_have_other_limits = false;
        }
        if edit.is_of_resource(Resource::Walltime) {
            self.regrant_walltime();
        }
        self.settle(attribute, rank)
    }

    /// Each edit of `Variable_List` is one `NAME=VALUE`, and leaves the other variables as they are.
    fn set_variables(&mut self, edits: &[Edit]) -> Result<(), Fault> {
        let key = JobKey::VARIABLE_LIST;
        if !edits.iter().any(|edit| edit.is_of(key)) {
            return Ok(());
        }
        // The `queuejob` hooks see only the variables in the payload.
        if self.is_new {
            return Err(Fault::new(Cause::ReadOnly, "give a new job its variables with -v").about(key.name));
        }
        let earlier = self.draft.written.get(key).iter().filter_map(|pair| pair.split_once('='));
        let mut all: BTreeMap<&str, &str> = earlier.collect();
        for edit in edits.iter().filter(|edit| edit.is_of(key)) {
            let is_plain = edit.resource.is_none() && matches!(edit.operation, Operation::Set | Operation::Add);
            match edit.value.split_once('=') {
                Some((name, value)) if is_plain && !name.is_empty() && !edit.value.contains('\0') => {
                    all.insert(name, value);
                }
                _ => return Err(Fault::new(Cause::BadValue, "a variable is set as NAME=VALUE").about(key.name)),
            }
        }
        let pairs: Vec<Name> = all.into_iter().map(|(name, value)| format!("{name}={value}").into()).collect();
        self.draft.written.set(key, pairs);
        Ok(())
    }

    /// Checks what an attribute's syntax cannot, and moves those that are part of the job's state there.
    fn settle(&mut self, attribute: &Attribute, rank: Rank) -> Result<(), Fault> {
        let Draft { job, written } = &mut self.draft;
        let invalid = |hint: &str| Err(Fault::new(Cause::Invalid, hint).about(attribute.name));
        if attribute.is(JobKey::DEPEND) {
            // It needs the history, so the caller has turned it into the job's dependencies.
            written.remove(JobKey::DEPEND);
        } else if attribute.is(JobKey::COMMENT) {
            job.set_comment(written.remove(JobKey::COMMENT).and_then(|comment| comment.as_text().cloned()));
        } else if attribute.is(JobKey::HOLD_TYPES) {
            let wanted = written.get(JobKey::HOLD_TYPES).and_then(Holds::parse).unwrap_or_default();
            written.remove(JobKey::HOLD_TYPES);
            set_holds(job, wanted, rank)?;
        } else if attribute.is(JobKey::EXECUTION_TIME) {
            job.not_before = written.get(JobKey::EXECUTION_TIME).filter(|time| *time > self.site.now);
        } else if attribute.is(JobKey::ELIGIBLE_TIME) {
            if !self.site.cluster.server.settings.is_on(ServerKey::ELIGIBLE_TIME_ENABLE) {
                return invalid("eligible_time can be set only while the server's eligible_time_enable is on");
            }
            let seconds = written.remove(JobKey::ELIGIBLE_TIME).and_then(|time| time.amount());
            job.set_eligible_time(seconds.unwrap_or(0), self.site.now);
        } else if attribute.is(JobKey::RUN_COUNT) {
            if let Some(wanted) = written.get(JobKey::RUN_COUNT) {
                let own = i64::from(job.own_runs());
                if wanted < own {
                    let expected = format!("at least {own}, as often as the job has been started");
                    return Err(Fault::bad_value(attribute.name, &wanted.to_string(), &expected));
                }
                written.set(JobKey::RUN_COUNT, wanted - own);
            }
        } else if attribute.is(JobKey::INTERACTIVE) && (job.array.is_some() || !self.is_new) {
            return invalid("only a plain job is interactive, and only from qsub -I");
        } else if attribute.is(JobKey::MAX_RUN_SUBJOBS) && job.array.is_none() {
            return Err(Fault::new(Cause::NotArray, "only an array has max_run_subjobs").about(attribute.name));
        } else if attribute.is(JobKey::JOB_NAME) && !self.site.cluster.server.conventions().names_may_have_slashes {
            if let Some(name) = written.get(JobKey::JOB_NAME).filter(|name| name.contains('/')) {
                return Err(Fault::bad_value(attribute.name, name, "a name without slashes"));
            }
        } else if attribute.is(JobKey::CHECKPOINT) {
            if let Some(text) = written.get(JobKey::CHECKPOINT).filter(|text| CheckpointPolicy::parse(text).is_none()) {
                return Err(Fault::bad_value(attribute.name, text, CHECKPOINT_FORMS));
            }
        } else if attribute.is(JobKey::USER_LIST) || attribute.is(JobKey::GROUP_LIST) {
            self.check_account()?;
        } else if let Some(stream) = StdStream::BOTH.into_iter().find(|stream| attribute.is(stream.path_key())) {
            self.settle_host(stream.path_key())?;
        } else if let Some(key) = [JobKey::STAGEIN, JobKey::STAGEOUT].into_iter().find(|key| attribute.is(*key)) {
            for host in self.draft.written.get(key).iter().filter_map(|item| Staging::parse(item)?.host) {
                self.require_file_host(&host, key.name)?;
            }
        }
        Ok(())
    }

    /// The default names of the output files follow the job's first name.
    fn keep_file_names(&mut self) {
        let Draft { job, written } = &mut self.draft;
        for stream in StdStream::BOTH {
            if !written.has(stream.path_key()) {
                written.set(stream.path_key(), job.default_path(stream).into());
            }
        }
    }

    /// The walltime of a job that has shrunk to fit belongs to its attempt.
    fn regrant_walltime(&mut self) {
        let mut asked = self.asked().clone();
        let Draft { job, written } = &mut self.draft;
        if job.spec.walltime.shrinks()
            && asked.has(Resource::MinWalltime)
            && let Some(run) = job.running_mut()
            && let Some(walltime) = asked.remove(Resource::Walltime)
        {
            run.granted_walltime = walltime.amount();
            written.set(JobKey::RESOURCE_LIST, asked);
        }
    }

    /// A job runs as its proven owner, in one of that owner's groups.
    fn check_account(&self) -> Result<(), Fault> {
        let owner = &self.draft.job.owner;
        let written = &self.draft.written;
        let is_owner = |user: &str| user == &*owner.user;
        let mut users = written.get(JobKey::USER_LIST).iter().map(|entry| without_host(entry, is_owner));
        if let Some(other) = users.find(|user| !is_owner(user)) {
            return Err(Fault::new(Cause::BadUser, format!("a job of {} cannot run as {other:.80}", owner.user)));
        }
        let is_own = |group: &str| owner.is_in_group(group);
        let mut groups = written.get(JobKey::GROUP_LIST).iter().map(|entry| without_host(entry, is_own));
        if let Some(other) = groups.find(|group| !is_own(group)) {
            return Err(Fault::new(
                Cause::BadGroup,
                format!("{} is not a member of the group {other:.80}", owner.user),
            ));
        }
        Ok(())
    }

    fn require_file_host(&self, host: &str, attribute: &str) -> Result<(), Fault> {
        let cluster = self.site.cluster;
        if same_host(host, &self.draft.job.owner.host) || cluster.is_own_name(host) || cluster.peer(host).is_some() {
            return Ok(());
        }
        let hint = format!("files cannot be copied to or from {host:.80}, which has not joined this cluster");
        Err(Fault::new(Cause::BadValue, hint).about(attribute))
    }

    /// A path keeps its host only if that is not the one that the job came from.
    fn settle_host(&mut self, key: AttributeKey<key::Text>) -> Result<(), Fault> {
        let (Some(host), path) = split_host(self.draft.written.get(key).unwrap_or_default()) else { return Ok(()) };
        self.require_file_host(host, key.name)?;
        let is_submit_host = host == "localhost" || same_host(host, &self.draft.job.owner.host);
        let host = if is_submit_host { String::new() } else { format!("{host}:") };
        // As with scp, a relative path on a named host starts from the home folder.
        let start = if path.starts_with(['/', '$', '~']) { "" } else { "~/" };
        let settled = format!("{host}{start}{path}");
        self.draft.written.set(key, settled.into());
        Ok(())
    }
}

/// The holds that single elements have from someone of a higher rank stay.
fn set_holds(job: &mut Job, wanted: Holds, rank: Rank) -> Result<(), Fault> {
    let changed = wanted.without(job.holds).with(job.holds.without(wanted));
    if rank < changed.rank_needed() {
        let hint = format!("only {} may change the hold {changed}", changed.rank_needed().holders());
        return Err(Fault::new(Cause::Unauthorized, hint));
    }
    job.set_holds(wanted, Holds::open_to(rank));
    Ok(())
}
