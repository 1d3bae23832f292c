"""spark-submit jobs/evaluate.py --help"""

import sys

from spark_clustereval.app.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
