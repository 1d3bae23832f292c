"""Growth with the rows, and the workers' memory. Linux only: it reads /proc."""

import contextlib
import threading
from pathlib import Path

import psutil

import spark_clustereval as ce
from benchmarks.harness import as_long, drain, load, once, race, session


@contextlib.contextmanager
def peak_worker_memory():
    """Yields a list whose one number is the most resident bytes of any Python worker."""
    peak = [0]
    done = threading.Event()

    def watch():
        seen = set()
        while not done.wait(0.5):
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error, OSError, IndexError):
                    if process.name().startswith("python"):
                        folder = Path(f"/proc/{process.pid}")
                        if process.pid not in seen:
                            # Workers are reused, so their high-water mark starts again here.
                            (folder / "clear_refs").write_text("5")
                            seen.add(process.pid)
                        kilobytes = (folder / "status").read_text().split("VmHWM:")[1].split()[0]
                        peak[0] = max(peak[0], 1024 * int(kilobytes))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def worker_memory():
    def everything(**options):
        return lambda df: ce.evaluate(df, features_col="features", progress=False, **options)

    cases = {
        "one-giant": everything(),
        "blobs-100k": lambda df: drain(ce.silhouette_samples(df, method="exact")),
        "embeddings": everything(distance="cosine"),
        "documents": everything(distance="cosine"),
        "small-clusters": everything(),
        "wide": everything(),
        "768-wide-5000": everything(distance="cosine"),
        "768-wide-1000": everything(),
        "100000-clusters": everything(),
    }
    for name, work in cases.items():
        df = load(name)
        with peak_worker_memory() as peak:
            seconds, scores = once(lambda work=work, df=df: work(df))
        method = f"{scores.method('silhouette')}; {scores.note('silhouette')}" if scores else "rows"
        print(f"| {name} | {seconds:.0f} s | {peak[0] / 1e6:.0f} MB | {method} |", flush=True)


def ten_times_the_rows():
    small = load("blobs")
    large = load("blobs-40m")
    base = race({"4M": ce.silhouette}, small)["4M"]
    with peak_worker_memory() as peak:
        grown = once(lambda: ce.silhouette(large))
    as_long("40M points, beside 4M", grown, base, 10)
    print(f"Workers: {peak[0] / 1e6:.0f} MB\n{grown.result}")


def billion_rows():
    df = session().range(0, 10**9, 1, 16)
    df = df.selectExpr("id % 1000 AS label", "(id + pmod(hash(id), 50)) % 1000 AS prediction")
    seconds, scores = once(lambda: ce.evaluate(df, label_col="label"))
    print(f"{seconds:.0f} s: {scores['n_rows']:,.0f} rows, F1 {scores['bcubed_f1']:.6f} of 1/50")
