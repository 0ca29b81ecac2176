//! The settings of both originals that restrict jobs or protect a node, and that Pawl cannot apply.

use super::parse_switch;

/// For a line that the agent could not apply, with its key in lower case. None if ignoring it is safe: it only tunes
/// or permits something, or it asks for what Pawl does anyway.
pub fn why_refused(words: &[&str]) -> Option<&'static str> {
    let value = words.get(1).copied().unwrap_or_default();
    let is_off = parse_switch(value) == Some(false);
    let is_on = parse_switch(value) == Some(true);
    let number = value.parse::<f64>().ok();
    let is_zero = number == Some(0.0);
    let why = match words[0].strip_prefix('$')? {
        "restrict_user"
        | "restrict_user_maxsysid"
        | "node_check_script"
        | "node_check_interval"
        | "prologalarm"
        | "tmpdir" => "its value is not valid",
        "job_limit" => super::job_limit::FORM,
        "max_load" | "ideal_load" | "auto_max_load" | "auto_ideal_load" => {
            "jobs are placed by what they ask for; to go by the load, use a $node_check_script"
        }
        "kbd_idle" => "Pawl does not watch the keyboard; use a $node_check_script",
        "reject_root_scripts" if !is_off => "the server's acl_roots decides whether root's jobs run",
        "reject_job_submission" if !is_off => "a host's roles decide whether its users can submit; see `pawl hosts`",
        "attach_allow" if !is_on => "users can always attach their own processes to their own jobs",
        "cputmult" | "wallmult" if number.is_none_or(|factor| factor > 1.0) => "times are not scaled",
        "job_starter" | "jobstarter" | "preexec" | "presetup_prologue" => "use a prologue or an execjob_launch hook",
        "action" if value == "terminate" => "use epilogue.precancel or an execjob_preterm hook",
        "use_smt" if !is_on => "set use_hyperthreads in pbs_cgroups",
        "memreserved" if !is_zero => "set cgroup.memory.reserve_amount in pbs_cgroups",
        "max_physical_memory" | "max_swap_memory" => {
            "set reserve_amount under cgroup.memory or cgroup.memsw in pbs_cgroups"
        }
        "memory_pressure_threshold" | "memory_pressure_duration" if !is_zero => "the kernel holds each job to its mem",
        "job_oom_score_adjust" if number.is_none_or(|score| score > 0.0) => {
            "jobs run out of memory in their own cgroups; set cgroup.memory.reserve_amount in pbs_cgroups"
        }
        // Output is private unless the job's owner says otherwise, which this setting allows too.
        "job_output_file_umask" if u32::from_str_radix(value, 8).is_ok_and(|mask| mask & 0o700 != 0) => {
            "a job's umask is its own"
        }
        _ => return None,
    };
    Some(why)
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    fn read(line: &str) -> Config {
        let mut config = Config::default();
        config.read_line(line.into());
        config
    }

    #[test]
    fn a_restriction_takes_effect_or_is_refused() {
        for line in [
            "$max_load 8",
            "$Reject_Root_Scripts true",
            "$restrict_user maybe",
            "$wallmult 1.5",
            "$attach_allow no",
            "$node_check_script /bin/check -v",
            "$action terminate 60 !/bin/stop",
            "$tmpdir scratch",
            "$job_limit stack 8192",
            "$job_limit stack 0kb",
            "$job_limit stack 8kb",
            "$job_limit nofile 4",
            "$job_limit nofile 31:1024",
            "$job_limit nproc 0",
            "$job_limit nofile 4096:1024",
            "$job_limit nofile 64k",
            "$job_limit files 4096",
            "$job_limit core",
        ] {
            let config = read(line);
            assert!(config.unread.is_empty() && config.refused[0].contains(line), "{line}");
        }
        assert!(read("$RESTRICT_USER on").restricts_users);
    }

    #[test]
    fn stock_lines_and_harmless_values_are_not_refused() {
        for line in [
            "$clienthost head",
            "$restrict_user_maxsysid 999",
            "$pbsserver head",
            "$logevent 255",
            "$restricted *.org",
            "$enforce mem",
            "$reject_root_scripts off",
            "$wallmult 1.0",
            "$ignwalltime true",
            "$job_output_file_umask 027",
            "$job_limit nofile 32",
            "$job_limit stack 256kb",
        ] {
            assert_eq!(read(line).refused, [""; 0], "{line}");
        }
    }
}
