"""What the last release's user docs show stays. Additions need no change to the record."""

import json
from pathlib import Path

import pytest

from tests import interface

DATA = Path(__file__).parent / "data"
RELEASED = json.loads((DATA / "interface.json").read_text(encoding="utf-8"))


def test_nothing_released_has_left_or_changed():
    assert list(interface.broken(RELEASED, interface.describe())) == []


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        (lambda path, extra=1, *, more=None: None, None),
        (lambda path=None: None, None),
        (lambda file: None, "fastsim.open has lost: 0: path"),
        (lambda *, path: None, "fastsim.open has lost: 0: path"),
        (lambda path, *, mode: None, "fastsim.open now requires mode"),
    ],
)
def test_only_incompatible_changes_are_reported(monkeypatch, changed, complaint):
    monkeypatch.setattr(interface, "exported", lambda: [("fastsim.open", changed)])
    released = {"fastsim.open": ["0: path", "requires path"], "fastsim.verify": []}
    *found, last = interface.broken(released, interface.describe())
    assert last == "fastsim.verify is gone"
    assert complaint in found if complaint else not found


def test_only_names_that_the_user_docs_show_are_recorded():
    assert interface.documented(RELEASED) == RELEASED
    shown = ["fastsim.Store.blocks", "fastsim.Store.words.__len__", "fastsim.hubness().hubs"]
    internal = ["fastsim.Store.raw", "fastsim.Store.raw.path", "fastsim.Protocol.look_up"]
    assert list(interface.documented({name: [] for name in shown + internal})) == shown
