"""spark-submit jobs/history.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["history", *sys.argv[1:]])
