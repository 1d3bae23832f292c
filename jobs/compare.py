"""spark-submit jobs/compare.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
