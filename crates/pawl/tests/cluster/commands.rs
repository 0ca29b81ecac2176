//! What every command has in common.

use crate::site::{PAWL, Site};
use pawl_dialect::manuals;

#[test]
fn each_command_has_help_and_a_manual_page_with_all_its_options() {
    let site = Site::up();
    for manual in manuals::ALL {
        let help = site.sh(&format!("{} --help", manual.name));
        let page = site.read(&format!("home/share/man/man1/{}.1", manual.name)).replace("\\-", "-");
        assert!(page.contains(".SH SYNOPSIS"), "{}", manual.name);
        for flag in manual.options().map(|option| format!("-{}", option.flag)) {
            assert!(help.contains(&flag) && page.contains(&flag), "{} {flag}", manual.name);
        }
        assert_eq!(site.sh(&format!("{} --version", manual.name)), "pbs_version = 23.06.06");
        let unknown = site.attempt(&format!("{} --no-such-option", manual.name));
        assert!(unknown.status != 0 && unknown.errors.contains("usage:"), "{unknown:?}");
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let site = Site::up();
    let lost = site.attempt("qsub -h -- true >/dev/full");
    assert!(lost.status == 1 && lost.errors.contains("job 1.head was submitted"), "{lost:?}");
    for command in ["qstat", "qstat -f -F json", "qselect", "pbsnodes -a", "qmgr -c 'p s'"] {
        let said = site.attempt(&format!("{command} >/dev/full"));
        assert!(said.status != 0 && said.errors.contains("No space left"), "{command}: {said:?}");
    }
}

#[test]
fn two_users_of_one_cluster_can_see_two_systems() {
    let site = Site::up();
    let job = site.sh("qsub -W block=true -- true");
    assert_eq!(site.attempt(&format!("qstat {job}")).status, 35);
    assert!(site.sh(&format!("PBS_DIALECT=torque qstat {job}")).contains(" C workq"));
    assert!(site.attempt("PBS_DIALECT=slurm qstat").errors.contains("use openpbs or torque"));
}

#[test]
fn either_qsub_bears_closed_streams_and_a_reader_that_has_gone() {
    let site = Site::up();
    site.sh(&format!("mkdir lean; ln -s {PAWL}-qsub lean/qsub"));
    for qsub in ["pawl qsub", "lean/qsub"] {
        assert_eq!(site.sh(&format!("{qsub} -h -- true <&- >&- 2>&-; {qsub} -h -N empty <&- >&-; echo $?")), "0");
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let said = site.shell(&format!("exec {qsub} -h -- true")).stdout(writer).output().unwrap();
        assert_eq!(said.status.code(), Some(141), "{qsub}");
        assert!(String::from_utf8_lossy(&said.stderr).contains("was submitted, but its id cannot be printed"));
    }
    assert_eq!(site.sh("qselect -s H | wc -l"), "6");
}

#[test]
fn commands_that_take_many_steps_reach_every_job() {
    let site = Site::up();
    let queue = site.sh("pbs_rsub -R 209901011200 -D 60 -l select=1 | cut -d. -f1");
    site.sh(&format!("qsub -h -J 1-3000 -- true; qsub -q {queue} -J 1-1500 -- true"));
    site.sh("qalter -N own '2[1-600]' '3[1-1500]'");
    assert_eq!(site.sh("qstat -t | grep -c ' own '"), "2100");
    let said = site.attempt("qdel 99 $(seq -f '2[%g]' 300 1500)");
    assert_eq!(said.errors, "qdel: Unknown Job Id 99");
    site.sh(&format!("pbs_rdel {queue}; qdel '2[]'"));
    crate::site::eventually("no job is left", || site.sh("qstat").is_empty());
    assert_eq!(site.sh("qdel -x '2[]' '3[]'; qstat -xt"), "");
}
