"""Code that is sent to the executors by value. It uses NumPy, and knows nothing of Spark."""
