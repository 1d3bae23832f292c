"""spark-submit jobs/thresholds.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["thresholds", *sys.argv[1:]])
