"""Arrow columns, from Parquet files and data frames."""
