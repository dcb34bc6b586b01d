"""Draws each main row as a panel of bars, one for each peer that has a time."""

import math
from pathlib import Path

from matplotlib.figure import Figure

from .contestants import CONTESTANTS
from .results import Results, timed
from .rows import MAIN

OURS, THEIRS = "#1f6fb2", "#a9adb3"
COLUMNS = 2  # so that a model's two batches stand side by side


def plot(results: Results, file: Path) -> None:
    peers = [peer for peer in CONTESTANTS if not peer.endswith("-cold")]
    panels = {}
    for row in MAIN:
        found = (timed(results, row.name, peer) for peer in peers)
        if times := {each.peer: each.milliseconds for each in found if each and each.milliseconds}:
            panels[row.name] = dict(sorted(times.items(), key=lambda item: -item[1]))
    if not panels:
        return
    lines = math.ceil(len(panels) / COLUMNS)
    height = 0.6 + 0.22 * max(map(len, panels.values()))
    figure = Figure(figsize=(10, 0.4 + lines * height), layout="constrained")
    ours = (each for each in results.values() if each.peer.startswith("clfuse") and each.device)
    where = "".join({f", {each.device}": None for each in ours})
    figure.suptitle(f"Milliseconds for one inference (shorter is better){where}")
    for index, (name, times) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, COLUMNS, index)
        colours = [OURS if peer.startswith("clfuse") else THEIRS for peer in times]
        bars = axes.barh(list(times), list(times.values()), color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set_title(name.split("/")[1].replace("@", ", batch "), loc="left")
        axes.set_xticks([])
        axes.margins(x=0.18)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(file, dpi=130)
