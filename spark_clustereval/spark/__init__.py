"""What Spark lacks: running our code in a task, staging, folders, and telling its errors apart."""
