import reframe as rfm
import reframe.utility.sanity as sn


class Base(rfm.RunOnlyRegressionTest):
    def __init__(self):
        self.valid_systems, self.valid_prog_environs, self.time_limit = ["*"], ["*"], "5m"

    @rfm.core.builtins.sanity_function
    def has_worked(self):
        return sn.all([sn.assert_eq(self.job.exitcode or 0, 0), sn.assert_found(r"^4$", self.stdout)])


@rfm.simple_test
class Wide(Base):
    num_tasks = 4
    num_tasks_per_node = 2
    executable = "sleep 3; wc -l <$PBS_NODEFILE"


@rfm.simple_test
class Failing(Base):
    executable = "exit 3"


@rfm.simple_test
class Stuck(Base):
    executable = "true"
    max_pending_time = "2s"

    @rfm.core.builtins.run_before("run")
    def hold(self):
        self.job.options = ["-h"]
