"""The evaluate job, whose whole process group is killed by the task that writes `per_class`."""

import os
import signal
import sys

from spark_clustereval.app.cli import main
from spark_clustereval.app.storage import Store

put, group = Store.put, os.getpgid(0)


def put_or_die(self, table, frame, replace=True):
    def die(batches):
        yield from batches
        os.killpg(group, signal.SIGKILL)

    put(
        self, table, frame.mapInArrow(die, frame.schema) if table == "per_class" else frame, replace
    )


Store.put = put_or_die
main(["evaluate", *sys.argv[1:]])
