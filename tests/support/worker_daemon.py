"""Starts Python workers that spend little time between their tasks."""

import gc
import sys


def freeze_survivors(phase, collection):
    """Spark collects all garbage after every task, which would walk all of pandas each time."""
    if phase == "stop" and collection["generation"] == 2:
        gc.freeze()


if __name__ == "__main__":
    # Before every task, Spark 3.5 reads the index of its zip file again for each of its packages.
    # The installed PySpark has the same code.
    sys.path[:] = [path for path in sys.path if not path.endswith((".zip", ".jar"))]
    sys.path_importer_cache.clear()
    gc.callbacks.append(freeze_survivors)

    from pyspark.daemon import manager

    manager()
