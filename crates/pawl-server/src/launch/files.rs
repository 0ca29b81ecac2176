//! Where a host is to put a job's output, and which files it copies.

use pawl_model::Name;
use pawl_model::job::{Job, StdStream};
use pawl_model::message::{OutputFile, Sink};
use pawl_model::value::{Staging, split_host};

const INDEX: &str = "^array_index^";

/// The agent through which the job's host reaches another host's files, if it needs one.
pub type FileHost<'a> = dyn Fn(&str) -> Option<Name> + 'a;

fn with_index(job: &Job, path: &str) -> String {
    job.id.index.map_or_else(|| path.into(), |index| path.replace(INDEX, &index.to_string()))
}

/// Whether the path has a variable that is different in each element of an array.
fn has_variable_of_element(path: &str) -> bool {
    let names = ["PBS_JOBID", "PBS_ARRAY_INDEX", "PBS_ARRAYID"];
    names.iter().any(|name| path.contains(&format!("${name}")) || path.contains(&format!("${{{name}}}")))
}

pub fn stagings(job: &Job, asked: &[Staging], file_host: &FileHost) -> Vec<Staging> {
    let resolve = |staging: &Staging| Staging {
        local: with_index(job, &staging.local),
        host: staging
            .host
            .as_deref()
            .and_then(|named| file_host(if named == "localhost" { &job.owner.host } else { named })),
        remote: with_index(job, &staging.remote),
    };
    asked.iter().map(resolve).collect()
}

pub fn sink(job: &Job, stream: StdStream, server: &str, file_host: &FileHost) -> Sink {
    if job.spec.files.joined_into.is_some_and(|other| other != stream) {
        return Sink::Joined;
    }
    let file = job.spec.files.of(stream);
    let typed = job.path(stream);
    let (host, typed) = split_host(&typed);
    let separator = if job.conventions.dashed_elements { '-' } else { '.' };
    let ending = job.id.index.map(|index| format!("{separator}{index}")).unwrap_or_default();
    let default_name = format!("{}.{}{}{ending}", job.file_stem(), stream.letter(), job.id.number);
    let has_index = typed.contains(INDEX);
    let suffix = if job.conventions.dashed_elements && !has_index { ending } else { String::new() };
    // The shepherd expands variables in a path, but must not in the names of the folder or of the job.
    let (path, name_in_folder) = if file.is_kept_on_node {
        ("~/".into(), default_name)
    } else if typed == job.default_path(stream) {
        (String::new(), default_name)
    } else {
        let inside =
            typed.strip_prefix(&*job.folder).filter(|rest| rest.starts_with('/')).map(|rest| format!(".{rest}"));
        let by_id = format!("{}.{}", job.full_id(server), if stream == StdStream::Output { "OU" } else { "ER" });
        (
            with_index(job, inside.as_deref().unwrap_or(typed)),
            if job.conventions.folder_output_by_name { default_name } else { by_id },
        )
    };
    // Elements that are given one file all add to it.
    let is_shared = job.id.index.is_some() && !has_index && suffix.is_empty() && !has_variable_of_element(&path);
    Sink::File {
        host: if file.is_kept_on_node { None } else { file_host(host.unwrap_or(&job.owner.host)) },
        target: OutputFile { path, suffix, name_in_folder, truncate: job.is_first_run() && !is_shared, is_shared },
        remove_on_success: file.is_removed_on_success,
    }
}
