"""Running functions on the executors, which need NumPy and pyarrow but not this package."""

from __future__ import annotations

import functools
import io
import itertools
import math
import operator
import pickle
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.worker import serialization
from spark_clustereval.worker.serialization import EVERY_GROUP, Codec, Message, received_rows

State = TypeVar("State")
Batches = Iterable[pa.RecordBatch]

# One task merges the states of this many partitions. Those of any further partitions are dealt
# to as many tasks, whose results one more task merges.
_FAN_IN = 64
# On Spark 3.5, a batch then holds at most 82 MB of features.
_VALUES_A_ROW = 1024
_pickling = threading.Lock()


def _our_modules() -> list[Any]:
    return [m for name, m in list(sys.modules.items()) if name.startswith("spark_clustereval.")]


def _codec() -> Codec:
    return Codec(
        [
            kind
            for module in _our_modules()
            if module.__name__.startswith("spark_clustereval.worker.")
            for kind in vars(module).values()
            if isinstance(kind, type) and issubclass(kind, tuple)
            if kind.__module__ == module.__name__
        ]
    )


class _Pickler(cloudpickle.CloudPickler):
    def reducer_override(self, value: Any) -> Any:
        found = serialization.portable(value)
        usual: Any = super()
        return usual.reducer_override(value) if found is NotImplemented else found


def pickled(function: Callable[..., Any]) -> bytes:
    with _pickling:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in _our_modules() if module.__name__ not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(stream := io.BytesIO(), protocol=5).dump(function)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


def map_batches(df: DataFrame, function: Callable[[Batches], Batches], schema: str) -> DataFrame:
    """Apply a function with `mapInArrow`, sending its code and this package's along by value."""
    if df.sparkSession.version.startswith("3.") and "values" in df.columns:
        df = _with_fillers(df)
        function = _without_fillers(function)
    return _mapped(df, pickled(function), schema)


def _mapped(df: DataFrame, payload: bytes, schema: str) -> DataFrame:
    names = [field.split()[0] for field in schema.split(",")]

    def run(batches):  # type: ignore[no-untyped-def]
        # No annotations: they would be pickled too, and name modules that may be missing.
        for batch in pickle.loads(payload)(batches):
            yield type(batch).from_arrays(batch.columns, names)

    return df.mapInArrow(run, schema)


def _with_fillers(df: DataFrame) -> DataFrame:
    """Follow each wide row of features with empty ones, which keep its Arrow batch small.

    Spark 3.5 fills a batch with 10,000 rows however wide they are, and a library must not change
    that setting.
    """
    count = f"greatest(1, int(ceil(size(values) / {_VALUES_A_ROW})))"
    spread = df.selectExpr("*", f"explode(sequence(1, {count})) AS copy")
    lists = (name for name in ("values", "indices") if name in df.columns)
    return spread.withColumns({name: F.expr(f"IF(copy = 1, {name}, NULL)") for name in lists})


def _without_fillers(function: Callable[[Batches], Batches]) -> Callable[[Batches], Batches]:
    def rows_of(batches: Batches) -> Batches:
        for batch in batches:
            real = batch.columns[-1].to_numpy() == 1
            rows = pa.RecordBatch.from_arrays(batch.columns[:-1], batch.schema.names[:-1])
            if real.any():
                yield rows if real.all() else rows.filter(pa.array(real))

    return lambda batches: function(rows_of(batches))


def fold(
    df: DataFrame,
    summarise: Callable[[Batches], State | None],
    merge: Callable[[Iterator[State]], State],
    most_states: float = math.inf,
) -> State | None:
    """Summarise each partition, and merge the states in a tree, in a fixed order.

    `merge` gets at least one state, and each is loaded only when it asks for it. The result is None
    if no partition gives a state. `most_states`, where it is known, spares planning a tall tree.
    """
    codec = _codec()

    # A state travels under the number of the first partition that it covers.
    def summarise_partition(batches: Batches) -> Batches:
        state = summarise(batches)
        return codec.pack([] if state is None else [Message(partition_number(), state)])

    def merge_received(batches: Batches) -> Batches:
        received = codec.unpack(received_rows(batches))
        # The first state waits in a list, so that nothing here keeps it alive once it is merged.
        if first := list(itertools.islice(received, 1)):
            address = first[0][0][0]
            tagged = itertools.chain(map(list.pop, [first]), received)
            yield from codec.pack([Message(address, merge(map(operator.itemgetter(1), tagged)))])

    merging = pickled(merge_received)

    def merged(pieces: DataFrame) -> DataFrame:
        in_order = pieces.sortWithinPartitions("address", "position")
        return _mapped(in_order, merging, serialization.SCHEMA)

    sent = map_batches(df, summarise_partition, serialization.SCHEMA)
    tree = merged(sent.repartition(1)) if most_states <= _FAN_IN else _tall_tree(sent, merged)
    with explaining_missing_packages():
        rows = sorted(_collected(tree), key=lambda row: row[:2])
    states = (state for _, state in codec.unpack(row[1:] for row in rows))
    return merge(states) if rows else None


def _tall_tree(sent: DataFrame, merged: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """Return the pieces of at most two states: of the first partitions, and of all the others.

    The DataFrame API does not tell how many partitions there are, and a task costs time even if it
    is empty. So the other partitions have a branch of their own, which Spark drops if it is empty.
    """
    # The first partitions share a key, and so a task. Spark cannot move a filter into an array, so
    # both branches read one shuffle.
    sender = f"IF(address < {_FAN_IN}, 0, address) AS sender"
    packed = sent.selectExpr(sender, "array(struct(*)) AS piece")
    pieces = packed.repartition("sender").selectExpr("inline(piece)")
    first = merged(pieces.where(f"address < {_FAN_IN}"))
    others = merged(pieces.where(f"address >= {_FAN_IN}").repartition(_FAN_IN, "address"))
    # These all go to one partition of two. Spark would join two single partitions into one task.
    return first.union(merged(others.repartition(2, F.lit(0))))


def partition_number() -> int:
    """Return the number of the partition that this task reads, counted from 0."""
    task = TaskContext.get()
    assert task is not None
    return task.partitionId()


def pairwise(merge: Callable[[State, State], State]) -> Callable[[Iterator[State]], State]:
    """Turn a merge of two states into the merge of many that `fold` takes."""
    return functools.partial(functools.reduce, merge)


def _collected(df: DataFrame) -> Iterable[tuple[Any, ...]]:
    # Arrow is several times as fast for megabytes, but Spark has it only from version 4.
    if hasattr(type(df), "toArrow"):
        return zip(*df.toArrow().to_pydict().values(), strict=True)
    return df.collect()


def shuffle_states(
    df: DataFrame,
    send: Callable[[Batches], Iterable[Message]],
    receive: Callable[[Iterator[Any], Iterator[Any]], Batches],
    groups: int,
    schema: str,
) -> DataFrame:
    """Shuffle the messages that `send` yields to their groups, and run `receive` on each group.

    `receive` gets two streams, and must read the first before the second: the group's own
    messages, and those for every group.
    """
    codec = _codec()

    def open_messages(batches: Batches) -> Batches:
        tagged = codec.unpack(received_rows(batches))
        for _, items in itertools.groupby(tagged, lambda item: item[0][0]):
            runs = itertools.groupby(items, lambda item: item[0][1])
            is_shared, own = next(runs)
            if not is_shared:
                shared = (content for _, run in runs for _, content in run)
                yield from receive((content for _, content in own), shared)

    address = F.col("address")
    addressees = F.when(address == EVERY_GROUP, F.sequence(F.lit(0), F.lit(groups - 1)))
    sent = _sent(df, lambda batches: codec.pack(send(batches))).withColumn(
        "group", F.explode(addressees.otherwise(F.array(address)))
    )
    # A stated number, because Spark would coalesce these small but slow partitions.
    return map_batches(_delivered(sent.repartition(2 * groups, "group")), open_messages, schema)


def _sent(df: DataFrame, function: Callable[[Batches], Batches]) -> DataFrame:
    return map_batches(df, function, serialization.SCHEMA).withColumn(
        "source", F.spark_partition_id()
    )


def _delivered(sent: DataFrame) -> DataFrame:
    in_order = sent.sortWithinPartitions("group", F.desc("address"), "source", "position")
    return in_order.select("group", "address", "last", "bytes")


@contextmanager
def explaining_missing_packages() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # An error of a Python worker reaches the driver only as the text of its traceback. Its type
        # varies, because Spark may wrap the failure of a stage that two branches read.
        text = str(error)
        missing = re.search(
            r"No module named '(numpy|pyarrow|pandas|scipy)'"
            r"|(PyArrow|Pandas|NumPy) >= \S+ must be installed; however, it was not found",
            text,
        )
        outdated = re.search(
            r"No module named '(numpy|pyarrow|pandas|scipy)\.[\w.]+'"
            r"|(PyArrow|Pandas|NumPy) >= \S+ must be installed; however, your version.*",
            text,
        )
        if missing:
            fault = f"lacks {missing[1] or missing[2]}. Install it there"
        elif outdated:
            fault = (
                f"has a version of {outdated[1] or outdated[2]} that does not fit "
                f"({outdated[0].rstrip('.')}). Install the driver's version there"
            )
        else:
            raise
        raise InputError(
            f"The executors' Python {fault}. Only the mean silhouette can do without, with "
            f"{option_text('engine', 'sql')}."
        ) from None
