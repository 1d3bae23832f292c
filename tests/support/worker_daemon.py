"""Starts Spark's Python workers from the installed PySpark, and not from its zip file.

Spark 3.5 reads the index of that zip again for each of its packages, before every task.
"""

import sys

if __name__ == "__main__":
    sys.path[:] = [path for path in sys.path if not path.endswith((".zip", ".jar"))]
    sys.path_importer_cache.clear()

    from pyspark.daemon import manager

    manager()
