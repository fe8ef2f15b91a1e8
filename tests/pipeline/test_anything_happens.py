"""A seeded, stateful property test: whatever happens to files, people and runs, nothing is lost or doubled.

TRIMARF_SEEDS=50 runs more seeds.
"""

import hashlib
import os
import random
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count

import pyarrow as pa
import pytest

from tests.lakes import COLORS, SMALL, catalog, model_bytes, remove, work
from trimarf_assets.engine.lakes import open_lake
from trimarf_assets.errors import Postponed
from trimarf_assets.lake import query, store
from trimarf_assets.lake.schemas import REVIEW_DECISIONS

ROUNDS = 6
EVENTS = (
    *("add", "rename", "rename_folder", "rename_source", "move", "swap", "copy", "edit", "delete"),
    *("decide", "take_down"),
)
ENDINGS = ("run", "run", "run_killed", "run_in_an_outage")


class Killed(BaseException):
    pass


@dataclass
class File:
    data: bytes
    seen: dict | None = None
    """Its row of the catalog when it was last listed."""

    @property
    def sha256(self):
        return hashlib.sha256(self.data).hexdigest()


class World:
    """Two folders and a manifest, what has been done to them, and what the lake must therefore hold."""

    def __init__(self, folder, seed, models, monkeypatch):
        self.dice, self.numbers, self.vlm, self.patch = random.Random(seed), count(), models.vlm, monkeypatch
        self.path, self.lake = folder / "lake", open_lake(folder / "lake")
        self.roots, self.manifest = [folder / name for name in ("one", "two", "listed")], "list.txt"
        self.files, self.known, self.decided = {}, {}, {}
        self.copied, self.removed, self.allowed = set(), set(), {}
        self.is_renamed = False
        for root in self.roots:
            # No event touches this one, as an empty source counts as an unmounted disk.
            self.put(root / "anchor.glb", File(self.new_content()))
            self.put(root / "sub" / self.new_name(), File(self.new_content()))
        catalog(self.path, *self.sources(), settings=SMALL[1::2])
        self.run()

    def new_name(self):
        return f"{next(self.numbers)}.glb"

    def new_content(self):
        return model_bytes(self.dice.choice(list(COLORS)), stretch=1 + next(self.numbers) / 7)

    def sources(self):
        listed = [path.relative_to(self.roots[2]).as_posix() for path in self.under(self.roots[2])]
        (self.roots[2] / self.manifest).write_text("\n".join(listed))
        return [*self.roots[:2], self.roots[2] / self.manifest]

    def under(self, folder):
        return sorted(path for path in self.files if path.is_relative_to(folder))

    def pick(self, wanted=lambda file: True):
        paths = [p for p, file in sorted(self.files.items()) if p.name != "anchor.glb" and wanted(file)]
        return self.dice.choice(paths) if paths else None

    def put(self, path, file):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.data)
        self.files[path] = file

    def take(self, path):
        path.unlink()
        return self.files.pop(path)

    def move_folder(self, old, new):
        old.rename(new)
        self.files |= {new / path.relative_to(old): self.files.pop(path) for path in self.under(old)}

    def rows(self, sql):
        return query.rows(query.connect(self.lake), sql)

    # What happens to the files.

    def add(self):
        self.put(self.dice.choice(self.roots) / "sub" / self.new_name(), File(self.new_content()))

    def rename(self):
        if path := self.pick():
            self.put(path.with_name(self.new_name()), self.take(path))

    def rename_folder(self):
        if (path := self.pick()) and path.parent not in self.roots:
            self.move_folder(path.parent, path.parent.with_name(f"sub{next(self.numbers)}"))

    def rename_source(self):
        self.is_renamed = True
        if (number := self.dice.randrange(3)) == 2:
            (self.roots[2] / self.manifest).unlink(missing_ok=True)
            self.manifest = f"list{next(self.numbers)}.txt"
        else:
            old, self.roots[number] = self.roots[number], self.path.with_name(f"root{next(self.numbers)}")
            self.move_folder(old, self.roots[number])

    def move(self):
        if (path := self.pick()) and not path.is_relative_to(self.roots[2]):
            self.put(self.dice.choice(self.roots[:2]) / self.new_name(), self.take(path))

    def swap(self):
        def is_plain(file):
            return file.seen and file.seen["sha256"] == file.sha256 and file.sha256 not in self.allowed

        one, other = self.pick(is_plain), self.pick(is_plain)
        if one != other and one.is_relative_to(self.roots[2]) == other.is_relative_to(self.roots[2]):
            files = self.take(one), self.take(other)
            self.put(other, files[0])
            self.put(one, files[1])

    def copy(self):
        if path := self.pick():
            self.copied.add(self.files[path].sha256)
            self.put(self.dice.choice(self.roots) / self.new_name(), File(self.files[path].data))

    def edit(self):
        if path := self.pick(lambda file: file.sha256 not in self.allowed):
            self.put(path, replace(self.files[path], data=self.new_content()))

    def delete(self):
        if path := self.pick():
            self.take(path)

    # What people do.

    def decide(self):
        if rows := self.rows("FROM objects SEMI JOIN captions USING (object_id) ORDER BY position"):
            row, decision = self.dice.choice(rows), self.dice.choice(["edit", "reject"])
            caption = f"Caption {next(self.numbers)}." if decision == "edit" else None
            row |= {"decision": decision, "caption": caption, "decided_at": datetime.now(UTC)}
            row["decision_id"] = str(next(self.numbers))
            self.lake.append(REVIEW_DECISIONS, pa.Table.from_pylist([row], REVIEW_DECISIONS.schema))
            self.decided[row["object_id"], row["sha256"]] = decision, caption

    def take_down(self):
        if path := self.pick(lambda file: file.seen and file.seen["sha256"] == file.sha256):
            row = self.known.pop(self.files[path].seen["object_id"])
            remove(self.path, row["object_id"])
            if any(file.sha256 == row["sha256"] for file in self.files.values() if file.seen != row):
                self.vlm.calls.clear()  # a copy that is still waiting must do the erased work itself
            self.files[path].seen = None
            self.removed.add(row["object_id"])
            self.allowed[row["sha256"]] = {i for i, o in self.known.items() if o["sha256"] == row["sha256"]}

    # Runs.

    def run(self):
        catalog(self.path, *self.sources())
        self.check_the_catalog()
        work(self.path)
        assert self.rows("FROM pending") == []
        assert {row["kind"] for row in self.rows("FROM failures")} <= {"missing"}

    def run_killed(self):
        """Nothing more is written from some commit on. What the VLM had said by then is in flight."""
        commits, last, write = count(), self.dice.randrange(12), store.write_deltalake
        unsaved = [len(self.vlm.calls)]

        def dying(*arguments, **options):
            if next(commits) >= last:
                raise Killed
            write(*arguments, **options)
            unsaved[0] = len(self.vlm.calls)

        with self.patch.context() as patch:
            patch.setattr(store, "write_deltalake", dying)
            try:
                self.run()
            except Killed:
                del self.vlm.calls[unsaved[0] :]

    def run_in_an_outage(self):
        """The disk goes away once the sources have been listed."""
        catalog(self.path, *self.sources())
        self.check_the_catalog()
        root = self.dice.choice(self.roots)
        root.rename(away := root.with_name("away"))
        root.mkdir()
        try:
            catalog(self.path)
            work(self.path)
        except Postponed:
            pass
        root.rmdir()
        away.rename(root)

    # What must hold.

    def check_the_catalog(self):
        """Just after every source has been listed."""
        before, now = self.known, {row["object_id"]: row for row in self.rows("FROM objects")}
        present = {(row["uri"], row["sha256"]): row for row in now.values() if not row["missing"]}
        rows_of = Counter((row["uri"], row["sha256"]) for row in now.values() if not row["missing"])
        for path, file in self.files.items():
            seen, key = file.seen, (str(path), file.sha256)
            file.seen = row = present.get(key)
            is_untouched = seen is not None and (seen["uri"], seen["sha256"]) == key
            assert rows_of[key] == 1 or (not row and file.sha256 in self.allowed and not is_untouched), path
            if seen and row and seen["sha256"] not in self.copied:
                if seen["sha256"] == file.sha256 or (seen["uri"] == str(path) and not self.is_renamed):
                    assert row["object_id"] == seen["object_id"], path
                elif path.name != os.path.basename(seen["uri"]) and self.was_never_here(path):  # noqa: PTH119
                    assert row["object_id"] not in before, path
        # Among exact copies it can't be said which is which, but none is new while another has gone.
        for row in (row for id_, row in now.items() if id_ not in before):
            kin = (o for o in before.values() if o["sha256"] == row["sha256"] and self.are_kin(o, row))
            assert all(
                (now[o["object_id"]]["sha256"], now[o["object_id"]]["missing"]) == (o["sha256"], False)
                for o in kin
            )
        self.known, self.is_renamed = now, False

    def was_never_here(self, path):
        return all(os.path.basename(row["uri"]) != path.name for row in self.known.values())  # noqa: PTH119

    def are_kin(self, *rows):
        return len({row["uri"].startswith(f"{self.roots[2]}{os.sep}") for row in rows}) == 1

    def check(self):
        """After anything."""
        db = query.connect(self.lake)
        objects = {row["object_id"]: row for row in query.rows(db, "FROM objects")}
        captions = {row["object_id"]: row for row in query.rows(db, "FROM captions")}
        ends = "SELECT object_id FROM captions UNION ALL SELECT object_id FROM failures"
        done = [id_ for (id_,) in db.execute(ends).fetchall()]
        pending = {id_ for (id_,) in db.execute("SELECT object_id FROM pending").fetchall()}
        assert len(done) == len(set(done)) and {*done, *pending} == objects.keys()
        assert query.count(db, "objects") == len({row["export_id"] for row in objects.values()})
        assert all(objects[id_]["export_id"] == row["export_id"] for id_, row in self.known.items())
        assert not self.removed & objects.keys()
        for id_, row in objects.items():
            assert id_ in self.allowed.get(row["sha256"], [id_])
            if decided := self.decided.get((id_, row["sha256"])):
                assert captions[id_]["decision"] == decided[0]
                assert decided[1] in (None, captions[id_]["caption"])
        asked = Counter((chat.images, chat.turns, chat.seed) for chat in self.vlm.chats)
        assert set(asked.values()) <= {1}


@pytest.mark.parametrize("seed", range(int(os.environ.get("TRIMARF_SEEDS", 1))))
def test_nothing_is_lost_doubled_or_paid_for_twice(tmp_path, models, monkeypatch, seed):
    world = World(tmp_path, seed, models, monkeypatch)
    events, endings = (world.dice.sample(each * 2, 2 * len(each)) for each in (EVENTS, ENDINGS))
    for round_ in range(ROUNDS):
        for event in (*events[round_::ROUNDS], endings[round_]):
            print(event)
            getattr(world, event)()
            if event.startswith(("run", "decide", "take_down")):  # the others leave the lake as it is
                world.check()
    world.run()
    world.check()
