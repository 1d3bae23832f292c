"""Reading a job's tables and files, so that all of its queries see the same rows."""
