"""`python -m benchmarks.spark INPUT SUPPORT OUTPUT`: Spark MLlib's PrefixSpan on two cores, from Parquet rows."""

import os
import sys
import tempfile

_LOOPBACK = "127.0.0.1"


def main(rows: str, support: str, output: str) -> None:
    os.environ["SPARK_LOCAL_IP"] = _LOOPBACK
    from pyspark.ml.fpm import PrefixSpan
    from pyspark.sql import SparkSession, functions

    with tempfile.TemporaryDirectory() as scratch:
        options = {
            "spark.master": "local[2]",
            "spark.driver.host": _LOOPBACK,
            "spark.driver.bindAddress": _LOOPBACK,
            "spark.driver.memory": "12g",
            "spark.local.dir": scratch,
            "spark.sql.shuffle.partitions": "8",
            "spark.sql.warehouse.dir": scratch,
            "spark.ui.enabled": "false",
        }
        with SparkSession.builder.config(map=options).getOrCreate() as spark:
            sequences = (
                spark.read.parquet(rows)
                .groupBy("customer_id", "time")
                .agg(functions.collect_set("item").alias("items"))
                .groupBy("customer_id")
                .agg(
                    functions.sort_array(functions.collect_list(functions.struct("time", "items"))).alias(
                        "all"
                    )
                )
                .select(functions.col("all.items").alias("sequence"))
                .cache()
            )
            found = PrefixSpan(
                minSupport=float(support), maxPatternLength=100
            ).findFrequentSequentialPatterns(sequences)
            found.toDF("pattern", "count").write.parquet(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
