"""Print the home of a Java 17+: the machine's, or else conda-forge's, installed into .jdk."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
LOCAL_JDK = PROJECT / ".jdk"


def usable_home(java: str) -> str | None:
    try:
        command = [java, "-XshowSettings:properties", "-version"]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    except (OSError, subprocess.CalledProcessError):
        return None
    settings = dict(re.findall(r"^\s*(\S+) = (.*)$", report, re.MULTILINE))
    return settings["java.home"] if float(settings["java.specification.version"]) >= 17 else None


def install_jdk() -> None:
    print(f"No Java 17+ found: installing OpenJDK into {LOCAL_JDK}", file=sys.stderr)
    pip = [sys.executable, "-m", "pip", "install", "-q", "-c", str(PROJECT / "constraints.txt")]
    subprocess.run([*pip, "py-rattler"], check=True, stdout=sys.stderr)
    import rattler

    async def solve_and_install() -> None:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], ["openjdk=17"], virtual_packages=system)
        await rattler.install(records, LOCAL_JDK, show_progress=False)

    asyncio.run(solve_and_install())


if __name__ == "__main__":
    local = str(LOCAL_JDK / "bin" / "java")
    places = [os.path.join(os.environ.get("JAVA_HOME", ""), "bin", "java"), "java", local]
    home = next(filter(None, map(usable_home, places)), None)
    if home is None:
        install_jdk()
    print(home or usable_home(local) or sys.exit("The installed Java does not start."))
