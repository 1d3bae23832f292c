"""The evaluate job, whose whole process group is killed by the task that writes `per_class`."""

import os
import signal
import sys

from spark_clustereval.cli.main import main
from spark_clustereval.runs.store.attempts import Attempt

write, group = Attempt.write, os.getpgid(0)


def write_or_die(self, table, rows):
    def die(batches):
        yield from batches
        os.killpg(group, signal.SIGKILL)

    write(self, table, rows.mapInArrow(die, rows.schema) if table == "per_class" else rows)


Attempt.write = write_or_die
main(["evaluate", *sys.argv[1:]])
