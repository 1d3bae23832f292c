"""The rules of lasting ids in plain Python, over whole nights and without any bits."""

from collections import Counter, defaultdict
from itertools import count


def groups_of(labels):
    groups = defaultdict(set)
    for record, label in labels.items():
        groups[label].add(record)
    return groups


def clusters_in(text):
    """Read a night such as "a1 a2 | b" as each record's cluster."""
    return {record: n for n, part in enumerate(text.split("|")) for record in part.split()}


class IdOracle:
    """Gives ids night after night. `events` and `scores` are those of the latest night."""

    def __init__(self, remembered=30):
        # Each night's ids by record, the latest first.
        self.nights = []
        self.born = {}
        self.run = 0
        self._remembered = remembered
        self._numbers = count()

    def night(self, clusters, forget=(), existing=None, new_id=None):
        """Return each record's id. `new_id` spells the new id of a set of records."""
        if existing:
            self.nights = [dict(existing)]
            self.born = dict.fromkeys(existing.values(), 0)
        standings = self._standings()
        self._forget(set(forget), standings)
        last = self.nights[0] if self.nights else {}
        members = groups_of(clusters)
        overlaps = Counter((clusters[r], last[r]) for r in last if r in clusters)
        holders = defaultdict(lambda: defaultdict(list))
        for record, entity in standings:
            if record in clusters:
                holders[entity][clusters[record]].append(record)

        def claim(cluster, entity):
            records = holders[entity][cluster]
            standing = max(max(standings[record, entity]) for record in records)
            if existing:
                commonest = max(n for (other, _), n in overlaps.items() if other == cluster)
                standing = overlaps[cluster, entity] == commonest
            return -standing, -overlaps[cluster, entity], -len(records), min(records)

        heirs = {e: min(parts, key=lambda c: claim(c, e)) for e, parts in holders.items()}
        offers = groups_of(heirs)
        then = [groups_of(night) for night in self.nights]

        def rank(cluster, entity):
            matches = [
                age
                for age, night in enumerate(self.nights)
                if (shared := members[cluster] & night.keys())
                and shared == then[age][entity] & clusters.keys()
            ]
            records = holders[entity][cluster]
            latest = min(min(standings[record, entity]) for record in records)
            size = -overlaps[cluster, entity]
            return min(matches, default=99), size, latest, -len(records), self.born[entity], entity

        given = {}
        live = set(last.values())
        self.events = {}
        for cluster, records in members.items():
            if offers[cluster]:
                entity = min(offers[cluster], key=lambda e: rank(cluster, e))
                self.events[entity] = ("kept" if entity in live else "revived", None)
            else:
                entity = new_id(records) if new_id else f"e{next(self._numbers):06}"
                assert entity not in self.born
                self.born[entity] = self.run + 1
                before = {last[record] for record in records if record in last}
                ranked = sorted(before, key=lambda e: (-overlaps[cluster, e], self.born[e], e))
                self.events[entity] = ("split_from", ranked[0]) if ranked else ("new", None)
            given[cluster] = entity
        for entity in live - self.events.keys():
            ended = ("merged_into", given[heirs[entity]]) if entity in heirs else ("retired", None)
            self.events[entity] = ended
        ids = {record: given[cluster] for record, cluster in clusters.items()}
        self._score(ids, last)
        if ids != last or not self.run:
            self.nights = [ids, *self.nights][: self._remembered]
            self.run += 1
        self.scores["n_registry_runs"] = self.run
        return ids

    def _standings(self):
        """Return the ages of the nights in which each record has held each id since it left it."""
        alive = [set(night.values()) for night in self.nights]
        standings = defaultdict(list)
        for record, entity in {pair for night in self.nights for pair in night.items()}:
            for age, night in enumerate(self.nights):
                if night.get(record) == entity:
                    standings[record, entity].append(age)
                elif record in night and entity in alive[age]:
                    break
        return dict(standings)

    def _forget(self, records, standings):
        touched = {night[record] for night in self.nights for record in records & night.keys()}
        for night in self.nights:
            for record, entity in list(night.items()):
                if record in records or (entity in touched and (record, entity) not in standings):
                    del night[record]

    def _score(self, ids, last):
        known = {record: e for night in reversed(self.nights) for record, e in night.items()}
        sizes = Counter(ids.values())
        changed = [known[record] != ids[record] for record in ids if record in known]
        linked = [sizes[ids[record]] > 1 for record in ids if record not in known or not self.run]
        self.scores = {
            "changed_id_share": sum(changed) / max(len(changed), 1),
            "missing_record_share": len(last.keys() - ids.keys()) / max(len(last), 1),
            "arrival_link_share": sum(linked) / len(linked) if linked else 1,
            "largest_cluster_size": max(sizes.values()),
            "n_entities": len(sizes),
        }

    def registry(self):
        """Return `runs` and `born` for each record and entity."""
        runs = Counter()
        for age, night in enumerate(self.nights):
            for pair in night.items():
                runs[pair] += 2**age
        return {pair: (bits, self.born[pair[1]]) for pair, bits in runs.items()}
