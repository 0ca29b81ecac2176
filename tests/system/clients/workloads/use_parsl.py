import os
import sys

import parsl
from parsl.config import Config
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SingleNodeLauncher
from parsl.providers import PBSProProvider, TorqueProvider
from waiting import until

Provider = {"openpbs": PBSProProvider, "torque": TorqueProvider}[os.environ["PBS_DIALECT"]]
provider = Provider(walltime="00:05:00", launcher=SingleNodeLauncher(), worker_init=f"PATH={sys.prefix}/bin:$PATH")
executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)


@parsl.python_app
def square(number):
    return number**2


with parsl.load(Config(executors=[executor], strategy="none")):
    print(sum(future.result() for future in [square(number) for number in range(10)]))
    failing, endless = provider.submit("exit 3", 1), provider.submit("sleep 300", 1)
    until(lambda: provider.status([failing])[0].terminal)
    until(lambda: provider.status([endless])[0].state.name == "RUNNING")
    print(provider.cancel([endless]))
