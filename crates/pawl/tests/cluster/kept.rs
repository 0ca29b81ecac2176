//! What each released version stored and sent, from `tests/kept`.

use crate::site::Site;
use pawl_wire::{Hello, Role, frame};
use std::fs::read;
use std::path::{Path, PathBuf};

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kept");

fn within(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let paths =
        Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| is_wanted(path)));
    assert!(!paths.is_empty());
    paths
}

/// A later version may show more, but nothing may be missing.
fn assert_shows_all(site: &Site, version: &Path) {
    let then = std::fs::read_to_string(version.join("shown")).unwrap();
    let now = site.sh(&format!("sh {KEPT}/show"));
    let missing = then.lines().filter(|old| !now.lines().any(|line| line.starts_with(old.trim_end())));
    assert_eq!(Vec::from_iter(missing), [""; 0], "{}", version.display());
}

#[test]
fn every_home_and_every_backup_opens_whole() {
    for version in within(KEPT.as_ref(), Path::is_dir) {
        let site = Site::empty();
        site.sh(&format!("tar -xzf {}/home.tar.gz --no-same-owner; pawl up --detach", version.display()));
        assert_shows_all(&site, &version);
        assert_eq!(site.sh("qmgr -c 'set server acl_roots = root'; echo 'echo $PBS_JOBID' | pawl run"), "6.head");

        let bare = Site::empty();
        bare.sh(&format!("pawl restore --next-number 6 {}/backup; pawl up --detach", version.display()));
        assert_eq!(bare.sh("pawl history -a --csv"), site.sh("pawl history -a --csv | grep -v ^6.head"));
        assert_eq!(bare.attribute("2.head", "Resource_List"), site.attribute("2.head", "Resource_List"));
    }
}

fn read_to_end<T: serde::de::DeserializeOwned>(mut bytes: &[u8]) -> usize {
    std::iter::from_fn(|| (!bytes.is_empty()).then(|| frame::read::<T>(&mut bytes, frame::ANY).unwrap())).count()
}

/// A server must be able to tell an older command or agent why it is turned away, and to know which node that is.
#[test]
fn every_first_frame_and_every_record_is_understood() {
    for version in within(KEPT.as_ref(), Path::is_dir) {
        let mut roles = Vec::new();
        for path in within(&version.join("frames"), |path| path.extension().is_some_and(|kind| kind == "sent")) {
            roles.push(frame::read::<Hello>(&mut &read(path).unwrap()[..], frame::ANY).unwrap().role);
        }
        assert!(roles.iter().any(|role| matches!(role, Role::Command)));
        assert!(roles.iter().any(|role| matches!(role, Role::Agent { node } if **node == *"n1")));
        assert!(read_to_end::<pawl_shepherd::record::Entry>(&read(version.join("record")).unwrap()) > 1);
    }
}
