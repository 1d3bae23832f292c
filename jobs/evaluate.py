"""spark-submit jobs/evaluate.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
