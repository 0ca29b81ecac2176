//! The text and the error number that OpenPBS and TORQUE give for each fault.

use crate::printable;
use pawl_model::Dialect;
use pawl_model::attribute::ServerKey;
use pawl_model::fault::{Cause, Fault, PartitionCause};
use pawl_model::value::{Breach, Entity};

/// How a command fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    /// For standard error, as the dialect has it.
    pub text: String,
    pub status: i32,
    /// What is wrong and how to mend it. Only a terminal gets it, unless it names a limit.
    pub hint: String,
    /// The hint names a limit that the request passed. A script gets it too, on a line after the dialect's.
    pub names_limit: bool,
}

impl Complaint {
    pub fn new(text: impl Into<String>, status: i32) -> Self {
        Self { text: text.into(), status, hint: String::new(), names_limit: false }
    }

    /// With a hint that names the limit, for scripts as for terminals.
    pub fn past_limit(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), names_limit: true, ..self }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// In one line, for a person.
    pub fn cause(&self) -> &str {
        if self.hint.is_empty() { self.text.lines().next().unwrap_or_default() } else { &self.hint }
    }

    pub fn status(self, status: i32) -> Self {
        Self { status, ..self }
    }
}

/// In place of a command's name, for the directives that TORQUE keeps for managers.
pub const QMGR_CREATE_OR_DELETE: &str = "qmgr create";

pub struct Wording {
    pub number: i32,
    pub text: String,
}

impl Wording {
    /// `object` is what the command was working on: a job's id, a queue's name, or nothing.
    pub fn of(dialect: Dialect, command: &str, object: &str, fault: &Fault) -> Self {
        let (number, text) = match dialect {
            Dialect::OpenPbs if command == "qdel" && fault.cause == Cause::Finished && names_elements(object) => {
                (159, "Request invalid for finished array subjob".into())
            }
            Dialect::OpenPbs => openpbs_for_array(command, object, fault).unwrap_or_else(|| openpbs(fault)),
            Dialect::Torque => {
                let (number, text) = torque(fault);
                (
                    number,
                    torque_detail(command, object, fault).map_or(text.clone(), |detail| format!("{text} MSG={detail}")),
                )
            }
        };
        let text = match fault.cause {
            // A site's hook may explain itself in several lines.
            Cause::Rejected => text.lines().map(printable).collect::<Vec<_>>().join("\n"),
            _ => printable(&text).into_owned(),
        };
        Self { number: 15_000 + number, text }
    }

    pub fn status(&self) -> i32 {
        self.number % 256
    }
}

fn names_elements(id: &str) -> bool {
    id.contains('[') && !id.contains("[]")
}

/// OpenPBS does less with arrays than Pawl. Where Pawl refuses as well, it gives the error that OpenPBS always gives.
fn openpbs_for_array(command: &str, object: &str, fault: &Fault) -> Option<(i32, String)> {
    if !object.contains('[') {
        return None;
    }
    let as_cause = |cause| openpbs(&Fault::new(cause, ""));
    let is_in_live_array = fault.cause == Cause::Finished && !fault.subject.is_empty();
    let is_for_state = is_in_live_array || fault.cause == Cause::BadState;
    let is_unknown = fault.cause == Cause::NoSuchElement;
    Some(match command {
        "qmsg" if is_for_state || is_unknown => (29, "not supported for Array Jobs".into()),
        "pbs_release_nodes" if fault.cause == Cause::Unsupported => {
            (29, "not supported for Array Jobs or multiple sub-jobs".into())
        }
        "pbs_release_nodes" | "qsig" if is_unknown => as_cause(Cause::UnknownJob),
        "pbs_release_nodes" | "qrerun" | "qrun" | "qsig" if is_in_live_array => as_cause(Cause::BadState),
        "qalter" | "qhold" | "qmove" | "qorder" | "qrls" if is_for_state && names_elements(object) => {
            as_cause(Cause::Invalid)
        }
        _ => return None,
    })
}

/// OpenPBS's commands that do not say which job has finished.
const OMIT_FINISHED_ID: &[&str] =
    &["pbs_release_nodes", "qalter", "qhold", "qmove", "qmsg", "qorder", "qrerun", "qrls", "qrun", "qsig"];

/// The usual line: the command, the error, and what it was working on.
pub fn complain(dialect: Dialect, command: &str, object: &str, fault: &Fault) -> Complaint {
    let wording = Wording::of(dialect, command, object, fault);
    let object = printable(object);
    let text = match (dialect, command, &fault.cause) {
        (Dialect::Torque, "qsub", Cause::RootRefused) => {
            return Complaint::new("qsub can not be run as root", 1).hint(&fault.hint);
        }
        (Dialect::Torque, "qsub", _) => format!("qsub: submit error ({})", wording.text),
        (_, "qselect", Cause::UnknownQueue) => "qselect: Unknown queue destination".into(),
        (Dialect::OpenPbs, "qstat", Cause::Finished) => {
            format!("qstat: {object} Job has finished, use -x or -H to obtain historical job information")
        }
        (Dialect::OpenPbs, _, Cause::Finished) if OMIT_FINISHED_ID.contains(&command) && fault.subject.is_empty() => {
            format!("{command}: {}", wording.text)
        }
        (Dialect::OpenPbs, "pbs_release_nodes", cause)
            if !matches!(cause, Cause::UnknownJob | Cause::NoSuchElement) =>
        {
            format!("{command}: {} ", wording.text)
        }
        _ if object.is_empty() => format!("{command}: {}", wording.text),
        _ => format!("{command}: {} {object}", wording.text),
    };
    Complaint {
        text,
        status: wording.status(),
        hint: fault.hint.clone(),
        names_limit: names_limit(dialect, command, fault),
    }
}

/// Whether the dialect's line leaves out a limit that scripts are to be told of.
///
/// Two refusals by `qsub` are held to the original's output, line for line: OpenPBS's of an array past `max_array_size`,
/// and TORQUE's of a job that no destination takes.
fn names_limit(dialect: Dialect, command: &str, fault: &Fault) -> bool {
    match fault.cause {
        Cause::ScriptTooLarge => true,
        Cause::ArrayTooLarge => !(dialect == Dialect::OpenPbs && command == "qsub"),
        Cause::NoRoute => !(dialect == Dialect::Torque && command == "qsub"),
        _ => false,
    }
}

fn openpbs(fault: &Fault) -> (i32, String) {
    let Fault { cause, subject, hint } = fault;
    let named = |number, text: &str| (number, format!("{text} {subject}").trim_end().to_owned());
    let (number, text) = match cause {
        Cause::ReadOnly => return named(3, "Cannot set attribute, read only or insufficient permission "),
        Cause::BadValue if subject == "Resource_List.nodes" => (89, "node(s) specification error"),
        Cause::BadValue if subject.contains('.') => return named(14, "Illegal attribute or resource value"),
        Cause::WhileRunning => return named(15, "Cannot modify attribute while job running "),
        Cause::Unsupported => return named(29, "No support for requested service"),
        Cause::UnknownResource => {
            let in_chunk = subject.strip_prefix("select.").map(|name| (35, format!("Unknown resource: {name}")));
            return in_chunk.unwrap_or_else(|| named(35, "Unknown resource"));
        }
        Cause::NotInChunk => return named(108, r#"Resource invalid in "select" specification:"#),
        Cause::BesideSelect => {
            return named(109, r#""-lresource=" cannot be used with "select" or "place", resource is:"#);
        }
        Cause::NodesWithSelect => return named(110, "Cannot be used with select or place:"),
        Cause::RepeatedInChunk => return named(116, "Duplicated resource within a section of a select specification:"),
        Cause::WrongQueueType => return (26, wrong_queue_type(subject)),
        Cause::ResourceBusy => return named(174, "Resource busy on"),
        Cause::ReservationsOff => return named(94, "reservations disallowed on"),
        Cause::LimitReached(breach) => return limit_reached(breach, subject),
        Cause::Rejected | Cause::BadHook => return (136, hint.clone()),
        Cause::NoCheckpoint => return (29, format!("No support for requested service: {hint}")),
        Cause::TooLarge => return (4, format!("Invalid request: {hint}")),
        Cause::System => return (10, format!("System error: {hint}")),
        Cause::FirstNodeStays => return (10, format!("Can't free '{subject}' since it's on a primary execution host")),
        Cause::NodeNotOfJob => return (10, format!("node(s) requested to be released not part of the job: {subject}")),
        Cause::TooFewToKeep => (10, "Server returned error 15010 for job"),
        Cause::UnknownJob => (1, "Unknown Job Id"),
        Cause::UnknownAttribute => (2, "Undefined attribute "),
        Cause::NoSuchElement | Cause::Invalid => (4, "Invalid request"),
        Cause::Unauthorized | Cause::NotOwner | Cause::NotOnList => (7, "Unauthorized Request "),
        Cause::BadHost | Cause::DoubtedHost => (8, "Access from host not allowed, or unknown host"),
        Cause::UnknownSignal => (13, "Unknown/illegal signal name"),
        Cause::BadValue | Cause::BadArray => (14, "Illegal attribute or resource value"),
        Cause::Unplaceable => (14, "Illegal attribute or resource value Resource_List.nodes"),
        Cause::BadState => (16, "Request invalid for state of job"),
        Cause::UnknownQueue => (18, "Unknown queue"),
        Cause::QueueDisabled => (21, "Queue is not enabled"),
        Cause::RouteOnly | Cause::KindDisallowed => (22, "Access to queue is denied"),
        Cause::BadUser | Cause::RootRefused => (23, "Bad UID for job execution"),
        Cause::QueueExists => (25, "Queue already exists"),
        Cause::QueueBusy => (27, "Cannot delete busy object"),
        Cause::QueueIncomplete => (30, "Cannot enable queue, incomplete definition"),
        Cause::AboveMaximum | Cause::AboveServerMaximum | Cause::BelowMinimum => {
            (36, "Job violates queue and/or server resource limits")
        }
        Cause::NoDefaultQueue => (37, "No default queue specified"),
        Cause::NotRerunnable => (38, "job is not rerunnable"),
        Cause::NoRoute => (39, "Job rejected by all possible destinations"),
        Cause::NoRoom => (44, "Resource temporarily unavailable"),
        Cause::BadGroup => (45, "Bad GID for job execution"),
        Cause::QueueFull | Cause::QueueFullForUser => (46, "Maximum number of jobs already in queue"),
        Cause::BadDependency => (54, "Invalid Job Dependency"),
        Cause::ResourceExists => (55, "Duplicate entry in list "),
        Cause::ShuttingDown => (60, "Request not allowed: Server shutting down"),
        Cause::UnknownNode => (62, "Unknown node "),
        Cause::NodeExists => (66, "Node name already exists"),
        Cause::BadNodeState => (67, "Illegal value for node state"),
        Cause::NodeDown => (70, "Server could not connect to MOM"),
        Cause::UnknownReservation => (84, "Unknown Reservation Id"),
        Cause::BadTime => (86, "Bad time specification(s)"),
        Cause::PlaceConflict => (156, "job and reservation have conflicting specification Resource_List.place"),
        Cause::ReservationNotEmpty => (178, "Reservation not empty"),
        Cause::MeetsLaterOccurrence => (179, "Requested time(s) will interfere with a later occurrence"),
        Cause::AlreadyInReservation => (181, "Reservation may not be created from a job already within a reservation"),
        Cause::ReservationFromArray => (182, "Reservation may not be created from an array job"),
        Cause::NotFewerChunks => (183, "New select must be made up of a subset of the original chunks"),
        Cause::MayNotReserve if subject == ServerKey::ACL_RESV_HOSTS.name => {
            (92, "Host machine not authorized to submit reservations")
        }
        Cause::MayNotReserve if subject == ServerKey::ACL_RESV_GROUPS.name => {
            (93, "Requestor's group not authorized to submit reservations")
        }
        Cause::MayNotReserve => (94, "Requestor not authorized to make reservations"),
        Cause::ArrayTooLarge => (107, "Array job exceeds server or queue size limit"),
        Cause::NotArray => (231, "Attribute has to be set on an array job"),
        Cause::PlaceWithoutSelect => (111, r#"Cannot have "place" without "select""#),
        Cause::MostWithoutLeast => (162, r#"Cannot have "max_walltime" without "min_walltime""#),
        Cause::LeastAboveMost => (163, r#""min_walltime" can not be greater than "max_walltime""#),
        Cause::Finished => (139, "Job has finished"),
        Cause::NoHistory => (140, "PBS is not configured to maintain job history"),
        Cause::ScriptTooLarge => (175, "jobscript size exceeded the jobscript_max_size"),
        Cause::WrongResume => (177, "Job can not be resumed with the requested resume signal"),
        Cause::UnknownScheduler => (213, "Unknown Scheduler"),
        Cause::DefaultScheduler => (214, "Can not delete Scheduler"),
        Cause::SchedulerExists => (211, "Scheduler already exists"),
        Cause::NoScheduler => (99, "Could not contact Scheduler"),
        Cause::FormulasDiffer => (226, "Server's job_sort_formula value is incompatible with sched's"),
        Cause::Partition(cause) => return partition_refused(*cause, subject),
        Cause::NodeBusy => (227, "Node is busy"),
    };
    (number, text.into())
}

fn wrong_queue_type(subject: &str) -> String {
    let (queue, attribute) = subject.rsplit_once('.').unwrap_or_default();
    format!("Warning: type of queue {queue} incompatible with attribute {attribute}")
}

fn partition_refused(cause: PartitionCause, subject: &str) -> (i32, String) {
    match cause {
        PartitionCause::OfRoutingQueue => (217, "Cannot assign a partition to route queue".into()),
        PartitionCause::MadeRoutingQueue => {
            (218, "Route queues are incompatible with the partition attribute queue_type".into())
        }
        PartitionCause::LacksTiedQueue => (219, format!("Queue {subject} is not part of partition for node")),
        PartitionCause::NotThatOfQueue => (220, format!("Partition {subject} is not part of queue for node")),
        PartitionCause::NotThatOfTiedNodes => (221, "Invalid partition in queue".into()),
        PartitionCause::OfDefaultScheduler => (223, "Operation is not permitted on default scheduler".into()),
        PartitionCause::Taken => (224, "Partition is already associated with other scheduler".into()),
        PartitionCause::DefaultName => (228, "Default partition name is not allowed".into()),
    }
}

fn limit_reached(breach: &Breach, member: &str) -> (i32, String) {
    let place = breach.queue.as_ref().map_or("complex".into(), |queue| format!("queue {queue}"));
    let entity = breach.limit.entity.word();
    let is_on_waiting = breach.attribute == ServerKey::QUEUED_JOBS_THRESHOLD.name
        || breach.attribute == ServerKey::QUEUED_JOBS_THRESHOLD_RES.name;
    let waiting = |preposition: &str| if is_on_waiting { format!("{preposition} in 'Q' state") } else { String::new() };
    let Some(resource) = &breach.resource else {
        let jobs = format!("jobs{}", waiting(""));
        let text = match (breach.limit.entity, &breach.limit.name) {
            (Entity::Everyone, _) => format!("Maximum number of {jobs} already in {place}"),
            (_, Some(_)) => format!("Maximum number of {jobs} for {entity} {member} already in {place}"),
            // OpenPBS has this word in place of the queue's name, and its own tests require it.
            (Entity::User, None) if breach.queue.is_some() => {
                format!("would exceed queue generic's per-user limit{}", waiting(" of jobs"))
            }
            (_, None) => format!("would exceed {place}'s per-{entity} limit{}", waiting(" of jobs")),
        };
        return (142, text);
    };
    let limit = match (breach.limit.entity, &breach.limit.name) {
        (Entity::Everyone, _) => "limit".to_owned(),
        (_, Some(_)) => format!("{entity} {member}'s limit"),
        (_, None) => format!("per-{entity} limit"),
    };
    (143, format!("would exceed {limit} on resource {resource} in {place}{}", waiting(" for jobs")))
}

fn torque(fault: &Fault) -> (i32, String) {
    let Fault { cause, subject, .. } = fault;
    let named = |number, text: &str| (number, format!("{text} {subject}").trim_end().to_owned());
    let (number, text) = match cause {
        Cause::UnknownAttribute => return named(2, "Undefined attribute "),
        Cause::ReadOnly => return named(3, "Cannot set attribute, read only or insufficient permission "),
        Cause::BadValue | Cause::BadNodeState | Cause::MostWithoutLeast | Cause::LeastAboveMost => {
            return named(16, "Illegal attribute or resource value for");
        }
        Cause::WhileRunning => return named(17, "Cannot modify attribute while job running "),
        Cause::Unsupported | Cause::DefaultScheduler => return named(31, "No support for requested service"),
        Cause::WrongQueueType => return (28, wrong_queue_type(subject)),
        Cause::UnknownResource => return named(37, "Unknown resource type "),
        Cause::Rejected | Cause::BadHook => return (136, fault.hint.clone()),
        Cause::NoCheckpoint => return (31, format!("No support for requested service MSG={}", fault.hint)),
        Cause::KindDisallowed => match subject.as_str() {
            "interactive" => (78, "Queue does not allow interactive jobs"),
            "batch" => (79, "Queue does not allow batch jobs"),
            "rerunable" => (80, "Queue does not allow rerunable jobs"),
            "nonrerunable" => (81, "Queue does not allow nonrerunable jobs"),
            "fault_tolerant" => (87, "Queue does not allow fault tolerant jobs"),
            "fault_intolerant" => (88, "Queue does not allow fault intolerant jobs"),
            _ => (89, "Queue does not allow job arrays"),
        },
        Cause::UnknownJob | Cause::NoSuchElement => (1, "Unknown Job Id Error"),
        Cause::Unauthorized | Cause::NotOwner | Cause::NotOnList => (7, "Unauthorized Request "),
        Cause::ReservationsOff | Cause::MayNotReserve | Cause::PlaceConflict => (7, "Unauthorized Request "),
        Cause::BadHost | Cause::DoubtedHost => (10, "Access from host not allowed, or unknown host"),
        Cause::System => (12, "System error"),
        Cause::UnknownSignal => (15, "Unknown/illegal signal name"),
        Cause::BadState | Cause::Finished => (18, "Request invalid for state of job"),
        Cause::UnknownQueue => (20, "Unknown queue"),
        Cause::QueueDisabled => (23, "Queue is not enabled"),
        Cause::RouteOnly => (24, "Access to queue is denied"),
        Cause::BadUser | Cause::RootRefused => (25, "Bad UID for job execution"),
        Cause::QueueExists => (27, "Queue already exists"),
        Cause::QueueBusy => (29, "Cannot delete busy queue"),
        Cause::QueueIncomplete => (32, "Cannot enable queue, incomplete definition"),
        Cause::AboveMaximum | Cause::AboveServerMaximum | Cause::BelowMinimum | Cause::Unplaceable => {
            (38, "Job exceeds queue resource limits")
        }
        Cause::NoDefaultQueue => (39, "No default queue specified"),
        Cause::NotRerunnable => (40, "job is not rerunnable"),
        Cause::NoRoute => (41, "Job rejected by all possible destinations (check syntax, queue resources, ...)"),
        Cause::NoRoom => (46, "Resource temporarily unavailable"),
        Cause::BadGroup => (47, "Bad GID for job execution"),
        Cause::QueueFull | Cause::LimitReached(_) => (48, "Maximum number of jobs already in queue"),
        Cause::BadDependency => (56, "Invalid Job Dependency"),
        Cause::ResourceExists => (57, "Duplicate entry in list"),
        Cause::ShuttingDown => (62, "Request not allowed: Server shutting down"),
        Cause::UnknownNode => (64, "Unknown node "),
        Cause::NodeExists => (68, "Node name already exists"),
        Cause::NodeDown => (72, "Server could not connect to MOM"),
        Cause::QueueFullForUser => (76, "Maximum number of jobs already in queue for user"),
        Cause::BadArray | Cause::ArrayTooLarge => (83, "Bad Job Array Request"),
        // TORQUE has no such error, so the cause goes in the detail.
        _ => return (4, format!("Invalid request MSG={}", fault.hint)),
    };
    (number, text.into())
}

/// What TORQUE's server adds to an error, which depends on the request.
fn torque_detail(command: &str, object: &str, fault: &Fault) -> Option<String> {
    let subject = &fault.subject;
    Some(match (command, &fault.cause) {
        ("qmgr", Cause::Unauthorized) => "error in permissions (PERM_OPorMGR)".into(),
        (QMGR_CREATE_OR_DELETE, Cause::Unauthorized) => "error in permissions (PERM_MANAGER)".into(),
        ("qstat", Cause::UnknownQueue) => "cannot locate queue".into(),
        ("qdel" | "qrun", Cause::Finished) => "invalid state for job - COMPLETE".into(),
        // With no job, it is the server's access list that refuses.
        ("qrerun", Cause::Unauthorized) if !object.is_empty() => {
            "additional permissions required (ATR_DFLAG_MGWR | ATR_DFLAG_OPWR)".into()
        }
        ("pbsnodes", Cause::UnknownNode) => "cannot locate specified node".into(),
        ("qsub", Cause::UnknownQueue) => "requested queue not found".into(),
        ("qsub", Cause::AboveMaximum) => format!("cannot satisfy queue max {subject} requirement"),
        ("qsub", Cause::AboveServerMaximum) => format!("cannot satisfy server max {subject} requirement"),
        ("qsub", Cause::BelowMinimum) => format!("Cannot satisfy queue min {subject} requirement"),
        ("qsub", Cause::Unplaceable) => {
            "cannot locate feasible nodes (nodes file is empty, all systems are busy, or no \
                                         nodes have the requested feature)"
                .into()
        }
        ("qsub", Cause::QueueDisabled) => format!("queue is disabled: {subject}"),
        ("qsub", Cause::NotOnList) if fault.hint.contains("acl_groups") => {
            format!("group ACL is not satisfied: {subject}")
        }
        ("qsub", Cause::NotOnList) => format!("user ACL rejected the submitting user: {subject}"),
        ("qsub", Cause::QueueFull) => format!("total number of jobs in queue exceeds the queue limit: {subject}"),
        ("qsub", Cause::QueueFullForUser) => {
            format!("total number of current user's jobs exceeds the queue limit: {subject}")
        }
        (_, Cause::NotOwner) => "operation not permitted".into(),
        (_, Cause::NotRerunnable) => format!("job {object} not rerunnable"),
        (_, Cause::System | Cause::LimitReached(_) | Cause::ArrayTooLarge) => fault.hint.clone(),
        _ => return None,
    })
}
