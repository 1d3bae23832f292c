"""spark-submit jobs/assign_ids.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["assign_ids", *sys.argv[1:]])
