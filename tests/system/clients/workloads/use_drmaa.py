import os
from pathlib import Path

import drmaa
from waiting import until


def template(session, script):
    made = session.createJobTemplate()
    made.remoteCommand, made.args, made.joinFiles = "/bin/sh", ["-c", script], True
    return made


def refusal(call, *arguments):
    try:
        call(*arguments)
    except drmaa.errors.DrmaaException as error:
        return type(error).__name__


with drmaa.Session() as session:
    forever = drmaa.Session.TIMEOUT_WAIT_FOREVER
    work = template(session, 'echo "$GREETING" $NCPUS; cat')
    Path("input").write_text("read\n")
    work.jobEnvironment, work.nativeSpecification = {"GREETING": "a, 'b' $c"}, "-l nodes=1:ppn=2"
    work.outputPath, work.inputPath = f":{os.getcwd()}/work.out", f":{os.getcwd()}/input"
    end = session.wait(session.runJob(work), forever)
    print(end.hasExited, end.exitStatus, Path("work.out").read_text().splitlines(), len(end.resourceUsage) > 2)

    failing = session.runJob(template(session, "exit 3"))
    print(session.wait(failing, forever).exitStatus, refusal(session.wait, failing, 0))

    bulk = template(session, "echo $PBS_ARRAY_INDEX")
    bulk.outputPath = f":{os.getcwd()}/bulk.{drmaa.JobTemplate.PARAMETRIC_INDEX}"
    session.synchronize(session.runBulkJobs(bulk, 1, 5, 2), forever, True)
    print([(path.name, path.read_text()) for path in sorted(Path().glob("bulk.*"))])

    endless = template(session, "sleep 300")
    endless.jobSubmissionState = drmaa.JobSubmissionState.HOLD_STATE
    job = session.runJob(endless)
    print(session.jobStatus(job), refusal(session.wait, job, 0))
    session.control(job, drmaa.JobControlAction.RELEASE)
    until(lambda: session.jobStatus(job) == "running")
    session.control(job, drmaa.JobControlAction.TERMINATE)
    end = session.wait(drmaa.Session.JOB_IDS_SESSION_ANY, forever)
    print(end.jobId == job, end.hasSignal, end.terminatedSignal, refusal(session.jobStatus, "999"))

    endless.nativeSpecification = "-q nowhere"
    print(refusal(session.runJob, endless), len(os.listdir("/proc/self/task")))
