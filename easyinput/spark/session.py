"""The Spark session of a command: embedded, or on a cluster. Its log and its stack traces go to a file."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from easyinput.errors import ConfigError, EasyInputError, needing_extra
from easyinput.reading.parallel import cores

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_EMBEDDED = "local[*]"
_LOOPBACK = "127.0.0.1"
_CORE_MB = 512
_OUTPUT_DESCRIPTORS = (1, 2)
_EXCEPTION = re.compile(
    r"^(?:: |Error: |Exception in thread \S+ )?[\w.$]+(?:Error|Exception): .*|^Error: .*", re.M
)
_JAVA_CLASS = re.compile(r"^(: |Error: |Exception in thread \S+ )|\b(?:[a-z]\w*\.)+[\w$]*Exception: ")


@dataclass(frozen=True)
class Cluster:
    """Where a command runs. Raises ConfigError if this machine cannot start Spark.

    Args:
        master: Spark's master URL. By default Spark runs embedded.
        settings: Spark's own options.
        setup: runs on the executor before each task.
    """

    master: str | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    setup: Callable[[], object] = int

    def __post_init__(self) -> None:
        with needing_extra("spark", "--engine spark"):
            importlib.import_module("pyspark")
        home = os.environ.get("JAVA_HOME")
        if not shutil.which(os.path.join(home, "bin", "java") if home else "java"):
            finding = f"JAVA_HOME ({home}) has no bin/java" if home else "there is no java on the PATH"
            raise ConfigError(
                f"--engine spark needs Java 17 or later, and {finding}."
                " Install it, as with `apt install default-jre-headless`, or set JAVA_HOME to its folder."
            )

    @contextlib.contextmanager
    def session(self, command: str, defaults: Mapping[str, str] | None = None) -> Iterator[SparkSession]:
        """A new session, or the one that this process has already. Spark's errors become one line.

        `defaults` are options of Spark's that suit the command.
        """
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        descriptor, name = tempfile.mkstemp(prefix="easyinput-spark-", suffix=".log")
        log = Path(name)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(os.close, descriptor)
            removal = cleanup.enter_context(contextlib.ExitStack())
            removal.callback(log.unlink)
            cleanup.enter_context(warnings.catch_warnings())
            # Spark warns of new releases of pandas, which no task here uses.
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
            spark = SparkSession.getActiveSession()
            try:
                if spark is None:
                    spark = self._start(command, defaults or {}, descriptor)
                    cleanup.callback(_stop, spark)
                yield spark
            except (Py4JError, PySparkException, ConnectionError) as error:
                removal.pop_all()
                text = _text_of(error)
                # If Java did not get as far as to answer, only its own output says why.
                reason = _reason(
                    text if spark or _EXCEPTION.search(text) else log.read_text(errors="replace")
                )
                with log.open("a", errors="replace") as file:
                    file.write(f"\n{text}\n")
                failure = "the Spark job failed" if spark else "Spark did not start"
                raise EasyInputError(f"{failure}: {reason}. {_fix_for(reason)}Its log is {log}.") from None

    def _start(self, command: str, defaults: Mapping[str, str], log: int) -> SparkSession:
        from pyspark.sql import SparkSession

        master = self.master or self.settings.get("spark.master") or _EMBEDDED
        settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", **defaults}
        if master.startswith("local"):
            os.environ["SPARK_LOCAL_IP"] = _LOOPBACK
            settings["spark.driver.host"] = _LOOPBACK
            settings["spark.local.dir"] = tempfile.gettempdir()
            # The tasks of all cores share the driver's memory, which is 1 GB by default.
            settings["spark.driver.memory"] = f"{max(cores(), 2) * _CORE_MB}m"
        # Spark's default is any python3 on the PATH, which may lack this package.
        python = self.settings.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
        os.environ["PYSPARK_PYTHON"] = python or sys.executable
        builder = SparkSession.builder.appName(f"easyinput {command}")
        builder = builder.config(map={**settings, **self.settings}).master(master)
        with contextlib.ExitStack() as restore:
            # Spark would take Ctrl-C for itself.
            restore.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
            # Java inherits these descriptors, and so writes to the log for as long as it runs.
            for descriptor in _OUTPUT_DESCRIPTORS:
                original = os.dup(descriptor)
                restore.callback(os.close, original)
                restore.callback(os.dup2, original, descriptor)
                os.dup2(log, descriptor)
            return builder.getOrCreate()


def _stop(spark: SparkSession) -> None:
    # If Java has died, the job's own error says so.
    with contextlib.suppress(Exception):
        spark.stop()


def _text_of(error: Exception) -> str:
    try:
        return str(error)
    except Exception:
        # Py4J asks Java for the text, and Java may be gone.
        return "Java has stopped"


def _reason(text: str) -> str:
    """The line that names the cause: the last of a Python traceback, or the first of a Java one."""
    head = text.partition("\n\tat ")[0].strip()
    lines = _EXCEPTION.findall(head) or head.splitlines() or ["Java has stopped"]
    return _JAVA_CLASS.sub("", lines[-1]).strip().rstrip(".")


def _fix_for(reason: str) -> str:
    if "No module named" in reason or "Cannot run program" in reason:
        return "Install easyinput for the executors, and name their Python in PYSPARK_PYTHON. "
    if "UnsupportedClassVersionError" in reason:
        return "Set JAVA_HOME to Java 17 or later. "
    if "OutOfMemory" in reason:
        return "Raise --conf spark.executor.memory, or spark.driver.memory if Spark is embedded. "
    return ""
