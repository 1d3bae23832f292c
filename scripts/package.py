"""Build the wheel, and the zip for `spark-submit --py-files`, into a folder."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    pip = [sys.executable, "-m", "pip", "-q"]
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*pip, "wheel", "--no-deps", "-w", scratch, PROJECT], check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(wheel, folder)
        # PyYAML rides along, because not every runtime has it. It works without its C part.
        unpacked = Path(scratch, "zip")
        install = ["install", "--no-deps", "--no-compile", "--target", unpacked, wheel, "PyYAML"]
        subprocess.run([*pip, *install], check=True)
        for native in unpacked.rglob("*.so"):
            native.unlink()
        shutil.rmtree(unpacked / "bin", ignore_errors=True)
        shutil.make_archive(str(folder / "spark_clustereval"), "zip", unpacked)
    shutil.rmtree(PROJECT / "build", ignore_errors=True)
    print(*sorted(folder.iterdir()), sep="\n")
