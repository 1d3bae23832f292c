"""Every order in which processes can take their steps on one output, tried without Spark.

A step is one call to the store. The stored rows are triples of a table, a key and a time. A time of
None marks a folder that has no rows, such as the one with which a writer opens `runs`. A temporary
table is a row of the table "staging", with its name for a key.
"""

from functools import cache
from types import SimpleNamespace

from spark_clustereval.runs.store import attempts, repairing, stored_attempts

# Stands for a DataFrame that has rows.
ROWS = SimpleNamespace(coalesce=lambda _: True)


class OutOfSteps(BaseException):
    """Stops a process at its first step that has not been taken yet."""


class Process:
    """A destination that gives a program the answers to its earlier steps, and notes the next one.

    A step is a function from the stored rows to the rows after it and its answer.
    """

    spark = SimpleNamespace(range=lambda *_: ROWS)

    def __init__(self, tables, answers):
        self._tables = tables
        self._answers = iter(answers)
        self.next_step = None

    def _step(self, take):
        for answer in self._answers:
            return answer
        # A program that is stopped goes on to tidy up, and those steps are not its next.
        self.next_step = self.next_step or take
        raise OutOfSteps

    def ask(self, question):
        return self._step(lambda rows: (rows, frozenset(question(rows))))

    def _change(self, table, key, added=()):
        def changed(rows):
            return frozenset(row for row in rows if row[:2] != (table, key)).union(added), None

        self._step(changed)

    def write(self, table, time, key):
        self._change(table, key, [(table, key, time)])

    def remove(self, table, keys):
        for key in sorted(keys):
            self._change(table, key)

    def keys_in(self, table, prefix="r"):
        def listed(rows):
            return (key for name, key, _ in rows if name == table and key.startswith(prefix))

        return set(self.ask(listed))

    def times(self, table, keys):
        keys = frozenset(keys)

        def read(rows):
            return ((key, at) for name, key, at in rows if name == table and key in keys and at)

        return dict(self.ask(read)) if keys else {}

    def rows_of(self, table, keys):
        return SimpleNamespace(isEmpty=lambda: not self.times(table, keys), keys=keys)

    def result_tables(self):
        return self._tables

    def staging(self, name):
        return SimpleNamespace(
            used=False,
            tables=set,
            put_named=lambda *_: self.write("staging", None, name),
            clean_up=lambda: self.remove("staging", [name]),
        )

    def staging_names(self):
        return self.keys_in("staging") if "id_registry" in self._tables else set()


def leave_out_spark(monkeypatch):
    monkeypatch.setattr(attempts, "no_rows", lambda *_: None)
    monkeypatch.setattr(attempts.Attempt, "_as_stored", lambda a, _, rows: rows and a.created_at)
    monkeypatch.setattr(stored_attempts, "_times", Process.times)
    monkeypatch.setattr(attempts, "owners_of", lambda *_: {("evaluate", "d")})
    monkeypatch.setattr(repairing, "migrate", lambda _: [])


def explore(programs, rows, tables):
    """Yield the stored rows and the programs' outcomes so far, for every state that can arise."""

    class Position:
        """A program that has had these answers. It is run once, whatever the others are doing."""

        def __init__(self, program, answers):
            process = Process(tables, answers)
            try:
                self.outcome = program(process)
            except OutOfSteps:
                self.outcome = None
                self.take = cache(process.next_step)
                self.after = cache(lambda answer: position(program, (*answers, answer)))

    ends = {}

    def position(program, answers):
        reached = Position(program, answers)
        if reached.outcome is None:
            return reached
        return ends.setdefault(reached.outcome, reached)

    start = (rows, *(position(program, ()) for program in programs))
    seen = {start}
    pending = [start]
    shown = set()
    while pending:
        rows, *positions = pending.pop()
        visible = rows, tuple(each.outcome for each in positions)
        if visible not in shown:
            shown.add(visible)
            yield visible
        for n, each in enumerate(positions):
            if each.outcome is not None:
                continue
            changed, answer = each.take(rows)
            state = (changed, *positions[:n], each.after(answer), *positions[n + 1 :])
            if state not in seen:
                seen.add(state)
                pending.append(state)
