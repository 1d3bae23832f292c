"""spark-submit jobs/history.py --help"""

import sys

from spark_clustereval.app.cli import main

if __name__ == "__main__":
    main(["history", *sys.argv[1:]])
