"""Dated tables on Spark, through the DataFrame API alone, with the rows on the executors from reading to writing."""
