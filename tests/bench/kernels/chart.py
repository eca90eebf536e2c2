"""Draws each workload's speed as a multiple of its best peer's."""

import statistics

from matplotlib import rc_context
from matplotlib.figure import Figure

LIBRARIES = {"numpy": "NumPy", "torch": "PyTorch", "jax": "JAX", "onnxruntime": "ONNX Runtime"}


def draw(rows, path):
    ratios = [row["ratio"] for row in rows]
    mean = statistics.geometric_mean(ratios)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}):
        figure = Figure(figsize=(7.5, 0.25 * len(rows) + 0.8), layout="constrained")
        axes = figure.subplots()
        labels = [f"{row['name']}  {row['case'].split()[0]}" for row in rows]
        bars = axes.barh(labels, ratios, color=["#2f6fb3" if r >= 1 else "#c0504d" for r in ratios])
        axes.bar_label(
            bars, [f"{row['ratio']:.1f}x {LIBRARIES[row['best_peer']]}" for row in rows], padding=3
        )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.invert_yaxis()
        axes.margins(x=0.18, y=0.02)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel(f"Speed against the best library on each (geometric mean {mean:.1f}x)")
        figure.savefig(path, metadata={"Date": None, "Creator": None})
