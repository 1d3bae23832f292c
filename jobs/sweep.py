"""spark-submit jobs/sweep.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
