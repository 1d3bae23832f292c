"""An S3 server, an Iceberg REST catalog, and HDFS and YARN, each in a process on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyspark

JARS = Path(pyspark.__file__).parent / "jars"
HADOOP = next(JARS.glob("hadoop-client-api-*")).stem.rpartition("-")[2]
ICEBERG = "1.10.1"
BUCKET, USER = "results", "analyst"


@contextlib.contextmanager
def _running(command, ready, log, **options):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
        try:
            deadline = time.monotonic() + 300
            while not ready():
                assert process.poll() is None, log.read_text()[-5000:]
                assert time.monotonic() < deadline, log.read_text()[-5000:]
                time.sleep(0.2)
            yield
        finally:
            process.kill()
            process.wait()


@contextlib.contextmanager
def s3_server(folder):
    """Start moto, and yield the settings with which Spark reaches it and nothing else."""
    import boto3

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    endpoint, log = f"http://127.0.0.1:{port}", folder / "moto.log"
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with _running(command, lambda: "Running on" in log.read_text(), log):
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys).create_bucket(Bucket=BUCKET)
        s3a = {
            "endpoint": endpoint,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "connection.ssl.enabled": "false",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": "test",
            "secret.key": "test",
            "directory.marker.retention": "keep",
        }
        yield {f"spark.hadoop.fs.s3a.{key}": value for key, value in s3a.items()} | {
            "spark.jars.packages": f"org.apache.hadoop:hadoop-aws:{HADOOP}"
        }


def _from_maven(folder, *artifacts):
    """Fetch jars with the Ivy that Spark ships. A fourth part of a name is a further classifier."""
    wanted = ""
    for group, name, version, *classifier in (each.split(":") for each in artifacts):
        kinds = ["", *(f'm:classifier="{each}"' for each in classifier)]
        jars = "".join(f'<artifact name="{name}" type="jar" {kind}/>' for kind in kinds)
        wanted += (
            f'<dependency org="{group}" name="{name}" rev="{version}" transitive="false" '
            f'conf="*->default">{jars}</dependency>'
        )
    module, listing = folder / "ivy.xml", folder / "classpath"
    module.write_text(
        '<ivy-module version="2.0" xmlns:m="http://ant.apache.org/ivy/maven">'
        f'<info organisation="tests" module="{folder.parent.name}"/>'
        f"<dependencies>{wanted}</dependencies></ivy-module>"
    )
    ivy = next(JARS.glob("ivy-*.jar"))
    subprocess.run(
        [_java(), "-jar", ivy, "-error", "-ivy", module, "-cachepath", listing], check=True
    )
    return listing.read_text().strip().split(os.pathsep)


@contextlib.contextmanager
def iceberg_catalog(folder):
    """Start a REST catalog, and yield its address."""
    jetty = (
        f"org.eclipse.jetty:jetty-{n}:11.0.26"
        for n in ["server", "servlet", "security", "http", "io", "util"]
    )
    libraries = _from_maven(
        folder,
        *(f"org.apache.iceberg:iceberg-{n}:{ICEBERG}" for n in ("api", "common", "bundled-guava")),
        f"org.apache.iceberg:iceberg-core:{ICEBERG}:tests",
        *jetty,
        "org.eclipse.jetty.toolchain:jetty-jakarta-servlet-api:5.0.2",
        "org.apache.httpcomponents.core5:httpcore5:5.3.4",
        "com.github.ben-manes.caffeine:caffeine:2.9.3",
        "dev.failsafe:failsafe:3.3.2",
        "org.xerial:sqlite-jdbc:3.50.3.0",
    )
    path = os.pathsep.join(map(str, [folder, *libraries, *JARS.glob("*.jar")]))
    source = Path(__file__).with_name("RestCatalog.java")
    subprocess.run(
        [_java().with_name("javac"), "-proc:none", "-cp", path, "-d", folder, source], check=True
    )
    command = [_java(), "-Xmx512m", "-cp", path]
    command += ["org.apache.iceberg.rest.RestCatalog", folder]
    with _running(command, (folder / "port").exists, folder / "catalog.log"):
        yield f"http://127.0.0.1:{(folder / 'port').read_text()}"


def _java():
    return Path(os.environ["JAVA_HOME"], "bin", "java")


@contextlib.contextmanager
def hadoop_cluster(folder):
    """Start HDFS and YARN, and make them the default of every Spark that starts after."""
    jars = _from_maven(
        folder,
        f"org.apache.hadoop:hadoop-client-minicluster:{HADOOP}",
        "junit:junit:4.13.2",
        "org.bouncycastle:bcprov-jdk15on:1.70",
        "org.bouncycastle:bcpkix-jdk15on:1.70",
        "org.bouncycastle:bcutil-jdk15on:1.70",
        "org.mockito:mockito-core:2.28.2",
    )
    conf = folder / "conf"
    conf.mkdir()
    command = [_java(), "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Xmx1g"]
    # Spark's jars go last, because one holds a web proxy of YARN that the mini cluster cannot load.
    command += ["-cp", os.pathsep.join([*jars, f"{JARS}/*"])]
    command += [Path(__file__).with_name("MiniCluster.java"), folder, USER]
    superuser = os.environ | {"HADOOP_USER_NAME": "hdfs"}
    with _running(
        command, (folder / "ready").exists, folder / "hadoop.log", env=superuser, cwd=folder
    ):
        os.environ.update(HADOOP_CONF_DIR=str(conf), HADOOP_USER_NAME=USER)
        yield {}
