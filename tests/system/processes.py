"""Real spark-submit processes."""

import os
import subprocess
import sys
from pathlib import Path

import pyspark

from tests.support.sessions import SETTINGS

PROJECT = Path(__file__).resolve().parents[2]
CSV = "prediction,label,x\n0,a,0\n0,a,1\n1,a,10\n1,b,11\n"


def submit(script, *arguments, platform=(), spark_flags=(), python=sys.executable, cwd=PROJECT):
    """In a process group of its own, so that a test can kill the JVM and Python together."""
    settings = SETTINGS | dict(platform)
    home = Path(pyspark.__file__).parent
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.12" if pyspark.__version__ < "4" else "2.13",
        "PYSPARK_PYTHON": str(python),
    }
    return subprocess.Popen(
        [
            home / "bin" / "spark-submit",
            *(flag for key, value in settings.items() for flag in ("--conf", f"{key}={value}")),
            *spark_flags,
            script,
            *map(str, arguments),
        ],
        env=os.environ | environment,
        cwd=cwd,
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finished(process, code=0):
    output = process.communicate(timeout=900)[0]
    assert process.returncode == code, output[-5000:]
    return output
