//! Whose folders are left in a node's temporary folder, for the reason of a node where that is full.

use pawl_host::account::Account;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const MOST_OWNERS: usize = 3;

/// A job's folder is named by this, a dot and a digest.
pub(super) fn stem(full_id: &str) -> String {
    format!("pbs.{}", full_id.replace('[', "-").replace(']', ""))
}

/// None if there are only those of the `running` stems. It blocks for as long as a disk or the name service does.
pub(super) fn describe(temporary: &Path, running: &[String]) -> Option<String> {
    let mut counts = BTreeMap::<u32, usize>::new();
    for entry in temporary.read_dir().ok()?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_of_job =
            name.strip_prefix("pbs.").is_some_and(|id| id.starts_with(|first: char| first.is_ascii_digit()));
        let is_kept = is_of_job && !running.iter().any(|stem| name.starts_with(stem.as_str()));
        if is_kept
            && let Ok(metadata) = entry.metadata()
            && metadata.is_dir()
        {
            *counts.entry(metadata.uid()).or_default() += 1;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let owners = Vec::from_iter(counts.iter().take(MOST_OWNERS).map(|(uid, count)| match Account::by_uid(*uid) {
        Ok(account) => format!("{count} of {}", account.name),
        Err(_) => format!("{count} of uid {uid}"),
    }));
    let others = if counts.len() > MOST_OWNERS { ", and others" } else { "" };
    (!owners.is_empty()).then(|| {
        format!("ended jobs' folders are kept as {}/pbs.*: {}{others}", temporary.display(), owners.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folders_of_ended_jobs_are_counted() {
        let top = tempfile::tempdir().unwrap();
        let make = |name: &str| std::fs::create_dir(top.path().join(name)).unwrap();
        let running = [stem("7[1].head")];
        for name in ["pbs.7-1.head.ab", "pbs.spare.ab", "other"] {
            make(name);
        }
        assert_eq!(describe(top.path(), &running), None);
        make("pbs.7-10.head.ab");
        make("pbs.8.head.ab");
        let said = describe(top.path(), &running).unwrap();
        assert!(said.contains("pbs.*: 2 of "), "{said}");
    }
}
