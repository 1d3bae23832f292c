"""Cuts what Java and Py4J cost on tiny tables, without changing what any query does."""

import sys

from py4j.java_gateway import JavaClass, JavaMember, JVMView

# For every JVM that a test starts: drivers, executors, notebooks and servers.
JAVA_OPTIONS = [
    # Short queries finish before the optimising compiler pays off.
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    "-XX:+UseSerialGC",
    "-XX:MetaspaceSize=400m",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
if sys.platform == "linux":
    JAVA_OPTIONS.append("-XX:+UseTransparentHugePages")
    # Hadoop starts a `chmod` for every local file that it writes.
    JAVA_OPTIONS.append("-Djdk.lang.Process.launchMechanism=VFORK")
# The optimising compiler does pay off after some minutes, if it takes only the hottest methods.
FOR_A_LONG_SUITE = [
    "-XX:TieredStopAtLevel=4",
    "-XX:ReservedCodeCacheSize=400m",
    "-XX:Tier4InvocationThreshold=60000",
    "-XX:Tier4MinInvocationThreshold=20000",
    "-XX:Tier4CompileThreshold=100000",
    "-XX:MaxInlineLevel=5",
    "-XX:FreqInlineSize=100",
    "-XX:InlineSmallCode=1000",
    "-XX:LoopOptsCount=5",
    "-XX:-DoEscapeAnalysis",
]


def remember_java_names(patch):
    """Ask the JVM once for each class and static method. PySpark asks again for every column."""

    def remembering(look_up):
        def look_up_once(owner, name):
            found = look_up(owner, name)
            if isinstance(found, (JavaClass, JavaMember)):
                vars(owner)[name] = found
            return found

        return look_up_once

    for kind in (JVMView, JavaClass):
        patch.setattr(kind, "__getattr__", remembering(kind.__getattr__))
