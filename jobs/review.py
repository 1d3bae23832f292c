"""spark-submit jobs/review.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["review", *sys.argv[1:]])
