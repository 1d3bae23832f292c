"""What the reader of each guide has: files in a folder, and for the topics some variables.

Each reader's Monday is like the first table, and something goes wrong on Tuesday.
"""

import numpy as np
import pandas as pd


class TopicModel:
    """Stands in for a fitted BERTopic, whose topics lie along the first three axes."""

    def get_topic_info(self):
        names = ["-1_the_and", "0_parcel_late", "1_refund_card", "2_password_login"]
        return pd.DataFrame({"Topic": [-1, 0, 1, 2], "Name": names})

    def transform(self, docs, embeddings):
        return self._topics(embeddings, noise_above=1.3), None

    def fit_transform(self, docs, embeddings):
        """Leave far more documents at -1 than `transform` does, as BERTopic may."""
        return self._topics(embeddings, noise_above=0.3), None

    def _topics(self, embeddings, noise_above):
        nearest = embeddings[:, :3].argmax(axis=1)
        return np.where(embeddings[:, -1] > noise_above, -1, nearest).tolist()


def documents(seed, subjects):
    """Return 600 texts on the first few subjects, and their embeddings."""
    texts = ["my parcel is late", "refund my card", "password fails at login", "voucher expired"]
    subject = np.arange(600) % subjects
    embeddings = np.eye(16)[subject] * 9 + np.random.default_rng(seed).normal(size=(600, 16))
    return [texts[each] for each in subject], embeddings.astype("float32")


def with_topics(folder):
    given = {"topic_model": TopicModel()}
    for seed, (night, subjects) in enumerate({"": 3, "monday_": 3, "tuesday_": 4}.items()):
        given[f"{night}docs"], given[f"{night}embeddings"] = documents(seed, subjects)
    given["topics"], _ = TopicModel().fit_transform(given["docs"], given["embeddings"])
    return given


def with_segments(folder):
    """Save 600 skewed customers with gaps. Tuesday's fourth kind has no segment of its own."""
    for seed, (name, kinds) in enumerate({"customers": 3, "monday": 3, "tuesday": 4}.items()):
        random = np.random.default_rng(seed)
        kind = np.arange(600) % kinds
        income = np.array([9e3, 9e4, 3e4, 9e3])[kind] * random.lognormal(0, 0.4, 600)
        columns = {
            "customer_id": np.arange(600),
            "segment": kind % 3,
            "age": random.normal(np.array([22, 45, 65, 70])[kind], 3).round(),
            "income": np.where(random.random(600) < 0.1, np.nan, income),
            "orders": random.poisson(np.array([3, 30, 8, 200])[kind]),
            "plan": np.array(["free", "gold", "basic", "free"])[kind],
        }
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    return {}


def with_labels(folder):
    """Save 120 products, of which a few are misplaced. Tuesday merges two categories."""
    ids = np.arange(120)
    category = np.array(["shoes", "tools", "toys", "books", "lamps", "tea"])[ids % 6]
    titles = [f'{name}, 12" wide\nand new' for name in category]
    cluster = np.where(ids < 3, ids + 1, ids % 6)
    products = pd.DataFrame({"id": ids, "title": titles, "category": category, "cluster": cluster})
    products.to_csv(folder / "products.csv", index=False)
    products.to_csv(folder / "monday.csv", index=False)
    products.replace({"cluster": {5: 4}}).to_csv(folder / "tuesday.csv", index=False)
    return {}


def with_vectors(folder):
    """Save 200 vectors in four clusters, which are twice as wide on Tuesday."""
    cluster = np.arange(200) % 4
    for seed, (name, spread) in enumerate({"points": 1, "monday": 1, "tuesday": 2}.items()):
        noise = np.random.default_rng(seed).normal(0, spread, (200, 8))
        embedding = (np.eye(8)[cluster] * 9 + noise).tolist()
        points = pd.DataFrame({"id": range(200), "embedding": embedding, "cluster": cluster})
        points.to_parquet(folder / f"{name}.parquet")
    return {}


def with_pairs(folder):
    """Save 40 people with a record from each of three sources. Tuesday lacks one source."""
    for night, sources in {".": 3, "monday": 3, "tuesday": 2}.items():
        ids = np.array([each for each in range(120) if each % 3 < sources])
        person = ids // 3
        scores = np.where(person[1:] == person[:-1], 0.95, 0.2)
        pairs = {"unique_id_l": ids[:-1], "unique_id_r": ids[1:], "match_probability": scores}
        records = {"unique_id": ids, "person": person}
        (folder / night).mkdir(exist_ok=True)
        pd.DataFrame(records).to_parquet(folder / night / "records.parquet")
        pd.DataFrame(pairs).to_parquet(folder / night / "pairs.parquet")
    return {}
