"""spark-submit jobs/drift.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["drift", *sys.argv[1:]])
