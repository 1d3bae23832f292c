"""Config, storage and commands: the only code that opens a SparkSession or touches files."""
