"""The back end that keeps the links on Apache Spark. These names import without PySpark; the rest need a session."""

from kinwise.spark.session import session_for, to_spark

__all__ = ["session_for", "to_spark"]
