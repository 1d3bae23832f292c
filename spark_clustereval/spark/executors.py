"""Running functions on the executors, which need NumPy and pyarrow but not this package.

A *state* is any Python value that summarises some rows. It travels between tasks as a `Message`,
which is pickled and cut into *pieces*: rows of bytes with the columns of `serialization.SCHEMA`.
"""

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
from types import ModuleType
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

# One task merges the states of this many partitions. The states of any further partitions are
# spread over this many tasks, whose results one more task merges.
_FAN_IN = 64
# On Spark 3.5, a batch then holds at most 82 MB of features.
_VALUES_A_ROW = 1024
_pickling = threading.Lock()


def _package_modules() -> list[ModuleType]:
    modules = list(sys.modules.items())
    return [module for name, module in modules if name.startswith("spark_clustereval.")]


def _codec() -> Codec:
    """Return a codec that knows every named tuple that the modules of `worker` define."""
    named_tuples: list[type] = []
    for module in _package_modules():
        if not module.__name__.startswith("spark_clustereval.worker."):
            continue
        for value in vars(module).values():
            is_tuple_class = isinstance(value, type) and issubclass(value, tuple)
            if is_tuple_class and value.__module__ == module.__name__:
                named_tuples.append(value)
    return Codec(named_tuples)


class _Pickler(cloudpickle.CloudPickler):
    """Pickles NumPy's values so that an executor with another version of NumPy can load them."""

    def reducer_override(self, value: Any) -> Any:
        reduction = serialization.portable(value)
        if reduction is not NotImplemented:
            return reduction
        cloud_pickler: Any = super()
        return cloud_pickler.reducer_override(value)


def pickled(function: Callable[..., Any]) -> bytes:
    """Pickle a function with the code that it uses from this package, which executors may lack."""
    stream = io.BytesIO()
    with _pickling:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in _package_modules() if module.__name__ not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(stream, protocol=5).dump(function)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


def map_batches(df: DataFrame, function: Callable[[Batches], Batches], schema: str) -> DataFrame:
    """Apply a function to each partition's Arrow batches, as `mapInArrow` does.

    The function's code is sent along by value, and so is the code that it uses from this package.
    The columns that it yields are matched to `schema` by position.
    """
    if df.sparkSession.version.startswith("3.") and "values" in df.columns:
        df = _with_fillers(df)
        function = _without_fillers(function)
    return _map_pickled(df, pickled(function), schema)


def _map_pickled(df: DataFrame, payload: bytes, schema: str) -> DataFrame:
    names = [field.split()[0] for field in schema.split(",")]

    def run(batches):  # type: ignore[no-untyped-def]
        # No annotations: they would be pickled too, and name modules that may be missing.
        for batch in pickle.loads(payload)(batches):
            yield type(batch).from_arrays(batch.columns, names)

    return df.mapInArrow(run, schema)


def _with_fillers(df: DataFrame) -> DataFrame:
    """Follow each wide row of features with filler rows, which keep its Arrow batch small.

    Spark 3.5 fills a batch with 10,000 rows however wide they are, and a library must not change
    that setting. A filler has no features. The new last column, `copy`, is 1 for a real row.
    """
    count = f"greatest(1, int(ceil(size(values) / {_VALUES_A_ROW})))"
    spread = df.selectExpr("*", f"explode(sequence(1, {count})) AS copy")
    lists = (name for name in ("values", "indices") if name in df.columns)
    return spread.withColumns({name: F.expr(f"IF(copy = 1, {name}, NULL)") for name in lists})


def _without_fillers(function: Callable[[Batches], Batches]) -> Callable[[Batches], Batches]:
    """Wrap a function so that it sees none of the rows and columns that `_with_fillers` adds."""

    def real_rows(batches: Batches) -> Batches:
        for batch in batches:
            *columns, copy_numbers = batch.columns
            is_real = copy_numbers.to_numpy() == 1
            rows = pa.RecordBatch.from_arrays(columns, batch.schema.names[:-1])
            if is_real.any():
                yield rows if is_real.all() else rows.filter(pa.array(is_real))

    return lambda batches: function(real_rows(batches))


def fold(
    df: DataFrame,
    summarise: Callable[[Batches], State | None],
    merge: Callable[[Iterator[State]], State],
    most_states: float = math.inf,
) -> State | None:
    """Reduce a DataFrame to one state: summarise each partition, and merge the results.

    The states are merged in a tree of tasks, in a fixed order, so that every run gives the same
    result. Returns None if no partition gives a state.

    Args:
        df: The rows, which are read once.
        summarise: Turns the Arrow batches of one partition into a state, or into None.
        merge: Turns one or more states into one. A state is loaded only when `merge` asks for it.
        most_states: An upper bound on the number of states, if one is known. A low bound saves
            the time of planning a tree of several levels.
    """
    codec = _codec()

    # The address of a state's message is the number of the first partition that the state covers.
    def summarise_partition(batches: Batches) -> Batches:
        state = summarise(batches)
        if state is None:
            return codec.pack([])
        return codec.pack([Message(partition_number(), state)])

    merge_payload = pickled(functools.partial(_merge_received, codec, merge))

    def merge_in_each_task(pieces: DataFrame) -> DataFrame:
        in_order = pieces.sortWithinPartitions("address", "position")
        return _map_pickled(in_order, merge_payload, serialization.SCHEMA)

    pieces = map_batches(df, summarise_partition, serialization.SCHEMA)
    if most_states <= _FAN_IN:
        merged_pieces = merge_in_each_task(pieces.repartition(1))
    else:
        merged_pieces = _merge_in_levels(pieces, merge_in_each_task)
    with explaining_missing_packages():
        rows = list(_collect(merged_pieces))
    if not rows:
        return None
    by_address_and_position = operator.itemgetter(0, 1)
    rows.sort(key=by_address_and_position)
    messages = codec.unpack((address, is_last, piece) for address, _, is_last, piece in rows)
    return merge(state for _, state in messages)


def _merge_received(
    codec: Codec, merge: Callable[[Iterator[State]], State], batches: Batches
) -> Batches:
    """Merge the states that one task receives, and yield the result under the first's address."""
    messages = codec.unpack(received_rows(batches))
    tag_of = operator.itemgetter(0)
    state_of = operator.itemgetter(1)
    # A state may be large, and a variable would keep it in memory after it has been merged. So the
    # first message waits in a list, which gives it up when `merge` asks for it.
    waiting = list(itertools.islice(messages, 1))
    if not waiting:
        return
    address, _ = tag_of(waiting[0])

    def states() -> Iterator[State]:
        yield state_of(waiting.pop())
        yield from map(state_of, messages)

    yield from codec.pack([Message(address, merge(states()))])


def _merge_in_levels(
    pieces: DataFrame, merge_in_each_task: Callable[[DataFrame], DataFrame]
) -> DataFrame:
    """Merge any number of states into at most two, and return the pieces of those two.

    One state covers the first `_FAN_IN` partitions, and the other covers all later partitions. The
    DataFrame API does not tell how many partitions there are, and a task costs time even if it is
    empty. So the later partitions have a separate branch, which Spark drops if it is empty.
    """
    # The first partitions share a key, and so a task. Spark cannot move a filter into an array, so
    # both branches read one shuffle.
    sender = f"IF(address < {_FAN_IN}, 0, address) AS sender"
    packed = pieces.selectExpr(sender, "array(struct(*)) AS piece")
    shuffled = packed.repartition("sender").selectExpr("inline(piece)")
    first_merged = merge_in_each_task(shuffled.where(f"address < {_FAN_IN}"))
    later = shuffled.where(f"address >= {_FAN_IN}").repartition(_FAN_IN, "address")
    partly_merged = merge_in_each_task(later)
    # These all go to one partition of two. Spark would join two single partitions into one task.
    later_merged = merge_in_each_task(partly_merged.repartition(2, F.lit(0)))
    return first_merged.union(later_merged)


def partition_number() -> int:
    """Return the number of the partition that this task reads, counted from 0."""
    task = TaskContext.get()
    assert task is not None
    return task.partitionId()


def pairwise(merge: Callable[[State, State], State]) -> Callable[[Iterator[State]], State]:
    """Turn a merge of two states into the merge of many that `fold` takes."""
    return functools.partial(functools.reduce, merge)


def _collect(df: DataFrame) -> Iterable[tuple[Any, ...]]:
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
    """Send messages from each partition to numbered groups, and turn each group's into rows.

    Args:
        df: The rows from which the messages are made.
        send: Turns the Arrow batches of one partition into messages. A message's address is the
            number of a group, or `EVERY_GROUP`.
        receive: Yields the rows of one group. It gets two streams, and must read the first before
            the second: the contents of the messages to that group, and of those to every group.
            It is not called for a group to which no message was addressed by number.
        groups: How many groups there are.
        schema: The columns that `receive` yields.
    """
    codec = _codec()

    def send_pieces(batches: Batches) -> Batches:
        return codec.pack(send(batches))

    def receive_groups(batches: Batches) -> Batches:
        messages = codec.unpack(received_rows(batches))
        for _, group_messages in itertools.groupby(messages, _group_of):
            streams = itertools.groupby(group_messages, _is_for_every_group)
            is_shared, first_stream = next(streams)
            if is_shared:
                continue
            addressed = (content for _, content in first_stream)
            shared = (content for _, stream in streams for _, content in stream)
            yield from receive(addressed, shared)

    address = F.col("address")
    all_groups = F.sequence(F.lit(0), F.lit(groups - 1))
    addressees = F.when(address == EVERY_GROUP, all_groups).otherwise(F.array(address))
    pieces = map_batches(df, send_pieces, serialization.SCHEMA)
    pieces = pieces.withColumn("source", F.spark_partition_id())
    pieces = pieces.withColumn("group", F.explode(addressees))
    # A stated number, because Spark would coalesce these small but slow partitions.
    shuffled = pieces.repartition(2 * groups, "group")
    # `EVERY_GROUP` is negative, so the messages to every group come last.
    in_order = shuffled.sortWithinPartitions("group", F.desc("address"), "source", "position")
    return map_batches(in_order.select("group", "address", "last", "bytes"), receive_groups, schema)


def _group_of(message: tuple[tuple[int, bool], Any]) -> int:
    (group, _), _ = message
    return group


def _is_for_every_group(message: tuple[tuple[int, bool], Any]) -> bool:
    (_, is_shared), _ = message
    return is_shared


@contextmanager
def explaining_missing_packages() -> Iterator[None]:
    """Turn an executor's failure to import NumPy, pyarrow, pandas or SciPy into an InputError."""
    try:
        yield
    except Exception as error:
        # An error of a Python worker reaches the driver only as the text of its traceback. Its type
        # varies, because Spark may wrap the failure of a stage that two branches read.
        fault = _package_fault(str(error))
        if fault is None:
            raise
        raise InputError(
            f"The executors' Python {fault}. Only the mean silhouette can do without, with "
            f"{option_text('engine', 'sql')}."
        ) from None


def _package_fault(traceback: str) -> str | None:
    """Say which package a worker's traceback shows to be missing or outdated, or return None."""
    missing = re.search(
        r"No module named '(numpy|pyarrow|pandas|scipy)'"
        r"|(PyArrow|Pandas|NumPy) >= \S+ must be installed; however, it was not found",
        traceback,
    )
    if missing:
        package = missing[1] or missing[2]
        return f"lacks {package}. Install it there"
    outdated = re.search(
        r"No module named '(numpy|pyarrow|pandas|scipy)\.[\w.]+'"
        r"|(PyArrow|Pandas|NumPy) >= \S+ must be installed; however, your version.*",
        traceback,
    )
    if outdated:
        package = outdated[1] or outdated[2]
        complaint = outdated[0].rstrip(".")
        return (
            f"has a version of {package} that does not fit ({complaint}). "
            "Install the driver's version there"
        )
    return None
