import os
from pathlib import Path

from aiida.common.datastructures import CodeRunMode
from aiida.plugins import SchedulerFactory, TransportFactory
from aiida.schedulers.datastructures import JobState, JobTemplate, JobTemplateCodeInfo
from waiting import until

scheduler = SchedulerFactory({"openpbs": "core.pbspro", "torque": "core.torque"}[os.environ["PBS_DIALECT"]])()


def submit(name, command):
    template, code = JobTemplate(), JobTemplateCodeInfo()
    code.cmdline_params = ["sh", "-c", command]
    template.job_resource = scheduler.create_job_resource(num_machines=2, num_mpiprocs_per_machine=2)
    template.update(shebang="#!/bin/bash", job_name=name, sched_output_path=f"{name}.out", sched_join_files=True)
    template.update(max_wallclock_seconds=300, max_memory_kb=500000, rerunnable=False, import_sys_environment=True)
    template.update(codes_info=[code], codes_run_mode=CodeRunMode.SERIAL)
    Path(f"{name}.sh").write_text(scheduler.get_submit_script(template))
    return scheduler.submit_job(os.getcwd(), f"{name}.sh")


def live(*jobs):
    return [job for job in scheduler.get_jobs(jobs=list(jobs)) if job.job_state != JobState.DONE]


with TransportFactory("core.local")(use_login_shell=False) as transport:
    scheduler.set_transport(transport)
    jobs = submit("work", "wc -l <$PBS_NODEFILE"), submit("failing", "exit 3"), submit("endless", "sleep 300")
    until(lambda: [(job.job_id, job.job_state) for job in live(*jobs, "999")] == [(jobs[2], JobState.RUNNING)])
    [last] = live(jobs[2])
    print(last.title, last.job_owner, last.requested_wallclock_time, last.num_machines, last.submission_time.year > 2000)
    # It cannot read the ranges of cores that TORQUE prints.
    assert len(last.allocated_machines or []) == 2 or os.environ["PBS_DIALECT"] == "torque"
    print(scheduler.kill_job(jobs[2]))
    until(lambda: not live(*jobs))
    print(Path("work.out").read_text().strip(), scheduler.get_detailed_job_info(jobs[1])["retval"])
