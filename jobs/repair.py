"""spark-submit jobs/repair.py --help"""

import sys

from spark_clustereval.cli.main import main

if __name__ == "__main__":
    main(["repair", *sys.argv[1:]])
