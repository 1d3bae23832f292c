"""Counting how often a table is read."""


class Scans:
    def __init__(self, path):
        self._path, self._partitions = path, 1
        path.touch()

    def watch(self, df, partitions=1):
        """Return the rows in so many partitions, each of which leaves a mark when it is read."""
        path, self._partitions = self._path, partitions

        def mark(batches):
            with path.open("a") as file:
                file.write("x")
            yield from batches

        return df.coalesce(partitions).mapInArrow(mark, df.schema)

    def taken(self):
        """Return the number of scans since this was last asked."""
        count = len(self._path.read_text())
        self._path.write_text("")
        return count / self._partitions
