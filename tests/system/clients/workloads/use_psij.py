from datetime import timedelta
from pathlib import Path

from psij import Job, JobExecutor, JobSpec, JobState, ResourceSpecV1
from psij.executors.batch.pbs_base import PBSExecutorConfig

for name in ["pbs", "pbs_classic"]:
    config = PBSExecutorConfig(queue_polling_interval=1, initial_queue_polling_delay=1)
    executor = JobExecutor.get_instance(name, config=config)
    output, wide = Path(name).absolute(), ResourceSpecV1(node_count=2, processes_per_node=2)
    jobs = [
        Job(JobSpec("/bin/sh", ["-c", script], stdout_path=path, resources=wide))
        for script, path in [("wc -l <$PBS_NODEFILE", output), ("exit 3", None), ("sleep 300", None)]
    ]
    for job in jobs:
        executor.submit(job)
    jobs[2].wait(timedelta(minutes=1), [JobState.ACTIVE])
    assert jobs[2].native_id in executor.list()
    jobs[2].cancel()
    ends = [job.wait(timedelta(minutes=1)) for job in jobs]
    print(name, *(end.state for end in ends), ends[1].exit_code, output.read_text().strip())
