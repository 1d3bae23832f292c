"""Counting how often a table is read."""


class Scans:
    def __init__(self, path):
        self._path = path
        path.touch()

    def watch(self, df):
        """Return the rows in one partition that leaves a mark whenever it is read."""
        path = self._path

        def mark(batches):
            with path.open("a") as file:
                file.write("x")
            yield from batches

        return df.coalesce(1).mapInArrow(mark, df.schema)

    def taken(self):
        """Return the number of scans since this was last asked."""
        count = len(self._path.read_text())
        self._path.write_text("")
        return count
