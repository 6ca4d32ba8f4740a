"""Find or start the Spark session, and hand tables back to it."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from kinwise.errors import InputError
from kinwise.graph.links import Links
from kinwise.graph.memory import installed_memory

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

LOOPBACK = "127.0.0.1"
CATALOG = "catalog://"


def is_spark_frame(source: Any) -> bool:
    return hasattr(type(source), "sparkSession") and type(source).__module__.startswith("pyspark.")


def as_url(source: object) -> str | None:
    if not isinstance(source, str | os.PathLike):
        return None
    if not (match := re.match(r"([a-z][a-z0-9+]+):/+(.*)", text := os.fspath(source))):
        return None
    # A Path has lost the second slash of `s3a://bucket`.
    return text if isinstance(source, str) or match[1] == "file" else f"{match[1]}://{match[2]}"


def session_for(spark: Any, sources: Iterable[Any]) -> "SparkSession | None":
    """The session of any Spark frame among `sources`, or else `spark`: a session, or the master to start one on."""
    frames = [source for source in sources if is_spark_frame(source)]
    if spark is None and not frames:
        return None
    if any(frame.isStreaming for frame in frames):
        raise InputError("A streaming DataFrame has no end to read to. Give a batch DataFrame.")
    session = frames[0].sparkSession if frames else start(spark) if isinstance(spark, str) else spark
    if is_connect(session):
        return session
    if not hasattr(session, "sparkContext"):
        raise InputError(f"spark must be a master such as 'local[*]', or a SparkSession, not {type(spark).__name__}.")
    if session.sparkContext._jsc is None:
        raise InputError("That Spark session has been stopped.")
    context = session.sparkContext
    if str(context.master).startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        context.pythonExec = sys.executable  # Spark's default is whichever python3 is on the path
    return session


def is_connect(session: Any) -> bool:
    return type(session).__module__.startswith("pyspark.sql.connect")


def start(master: str) -> "SparkSession":
    """The session that this process has, or a new one on `master`."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # tables travel as Arrow
    if master.startswith("sc://"):
        return _connect(master)
    if missing := what_to_install():
        raise InputError(missing)
    from py4j.protocol import Py4JJavaError
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    if SparkContext._active_spark_context is not None:
        return SparkSession.builder.getOrCreate()
    one_machine = master.startswith("local")
    try:
        with _defaults(_environment(one_machine)):
            _launch_java(one_machine)  # only a running JVM knows what spark-defaults.conf says
            conf = SparkConf().setMaster(master).set("spark.ui.showConsoleProgress", str(sys.stderr.isatty()))
            for name, value in _settings(one_machine).items():
                conf.setIfMissing(name, value)
            # A failure to start would be logged as a stack trace, and is raised as well.
            level = conf.get("spark.log.level", "WARN")
            conf.set("spark.log.level", "OFF")
            session = SparkSession.builder.config(conf=conf).getOrCreate()
    except (Py4JJavaError, PySparkException, OSError) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise InputError(f"Cannot start Spark on {master!r}: {str(cause).strip().splitlines()[0]}") from None
    session.sparkContext.setLogLevel(level)
    atexit.register(session.stop)
    return session


def _connect(url: str) -> "SparkSession":
    if not all(find_spec(package) for package in ("pyspark", "pandas", "grpc", "grpc_status", "zstandard")):
        raise InputError("Spark Connect needs more packages: run `pip install 'pyspark[connect]'`.")
    from pyspark.sql import SparkSession

    return SparkSession.builder.remote(url).getOrCreate()


def _launch_java(one_machine: bool) -> None:
    """On one machine, Spark's chatter would bury kinwise's own words. Failures still arrive as exceptions."""
    from pyspark import SparkContext
    from pyspark.java_gateway import launch_gateway

    gateway = SparkContext._gateway
    if gateway is None and one_machine:
        with Path(os.environ.get("KINWISE_SPARK_LOG", os.devnull)).open("ab") as log:
            gateway = launch_gateway(popen_kwargs={"stdout": log, "stderr": log})
    SparkContext._ensure_initialized(gateway=gateway)


def what_to_install() -> str | None:
    """One line, if something that Spark needs is missing."""
    if not all(find_spec(package) for package in ("pyspark", "pyarrow", "pandas")):
        return "Spark needs Java 17 and the extra kinwise[spark]: run `pip install '.[spark]'` in kinwise's clone."
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    if not (version := re.search(r'version "(\d+)', said)) or int(version[1]) < 17:
        return "Spark needs Java 17 or later: install it (openjdk-17-jre-headless on Debian), or point JAVA_HOME at it."
    return None


def _settings(one_machine: bool) -> dict[str, str]:
    """For a session that kinwise starts. Whatever the user has configured comes first."""
    settings = {"spark.app.name": "kinwise", "spark.driver.maxResultSize": "0"}
    settings["spark.sql.inMemoryColumnarStorage.compressed"] = "false"  # ids hardly compress, and trying is slow
    if one_machine:
        settings |= {"spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK, "spark.ui.enabled": "false"}
    if one_machine and os.name == "posix":
        # Over TCP, each task waits 40 ms for a delayed acknowledgement. A socket's path must be short.
        folder = tempfile.mkdtemp(prefix="kinwise-", dir="/tmp")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        settings |= {"spark.python.unix.domain.socket.enabled": "true", "spark.python.unix.domain.socket.dir": folder}
    return settings


def _environment(one_machine: bool) -> dict[str, str]:
    from pyspark.find_spark_home import _find_spark_home

    # Spark's own default is 1 GB, and every per-node array passes through the JVM.
    everywhere = {"SPARK_DRIVER_MEMORY": f"{max(installed_memory() >> 22, 1024)}m"}
    if not one_machine:
        return everywhere
    return everywhere | {
        "SPARK_LOCAL_IP": LOOPBACK,
        # local-cluster needs both to launch its executors.
        "SPARK_HOME": _find_spark_home(),
        "SPARK_SCALA_VERSION": "2.13",
    }


@contextmanager
def _defaults(variables: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def to_spark(frame: pl.DataFrame, links: Links) -> "DataFrame":
    """A per-node table, in the session that holds the links or else in the running one."""
    sessions = [getattr(layer.forward, "session", None) for layer in links.layers]
    if "pyspark.sql" in sys.modules:
        sessions.append(sys.modules["pyspark.sql"].SparkSession.getActiveSession())
    if (session := next(filter(None, sessions), None)) is None:
        raise InputError("No Spark session is running. Start one, or build the network with spark=.")
    # Spark has no unsigned integers.
    signed = {pl.UInt8: pl.Int16, pl.UInt16: pl.Int32, pl.UInt32: pl.Int64, pl.UInt64: pl.Decimal(20, 0)}
    return session.createDataFrame(frame.cast(signed | {pl.Int128: pl.Decimal(38, 0)}).to_arrow())  # type: ignore[arg-type]
