"""The paper's Table 1 and its sweep of s, on the lasso cases, with the time that a direct solve takes beside ours."""

import dataclasses
import time

import cases
import numpy as np
import peers
from harness import parser
from scipy import sparse
from scipy.sparse.linalg import splu

from napari_transduction import Kernel, Segmenter, graph_cut, squared_laplacian, warm_up


def with_kernel(case, **change):
    return Segmenter(case.image, channel_axis=-1, kernel=dataclasses.replace(Kernel.paper(), **change))


def ours(threshold="fixed", **change):
    return lambda case: with_kernel(case, **change).segment(case.seeds, prior=None, threshold=threshold).labels


def direct(case):
    weights = with_kernel(case).problem(case.seeds, prior=None).weights
    free = case.seeds.ravel() == 0
    links = weights[free]
    matrix = sparse.csc_array(sparse.diags_array(links.sum(1)) - links[:, free])
    factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    labels = case.seeds.copy()
    labels.flat[free] = 1 + (factors.solve(links @ (case.seeds.ravel() == 2)) >= 0.5)
    return labels


def squared(case):
    return 1 + squared_laplacian(with_kernel(case, s=2, radius=1.5).problem(case.seeds, prior=None)).argmax(0)


PARTS = {
    "table": {
        "nearest seed": peers.nearest_seed,
        "s = 2 (random walker)": ours(s=2),
        "s = 1.5": ours(),
        "s = 2, adaptive": ours("adaptive", s=2),
        "s = 1.5, adaptive": ours("adaptive"),
    },
    "sweep": {f"s = {s}": ours(s=s) for s in (0, 0.5, 1, 1.5, 2, 2.5, 3)},
    "relatives": {
        "squared Laplacian": squared,
        "graph cut": lambda case: graph_cut(with_kernel(case, radius=1.5).problem(case.seeds, prior=None)),
        "s = 1.5 at their radius": ours(radius=1.5),
    },
    "speed": {"ours": ours(), "direct solve": direct},
}

if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = command.parse_args()
    suite = list(cases.load(arguments.data, "lasso"))
    warm_up()
    print("| method | error, % | seconds |\n|---|---|---|")
    for part in arguments.parts:
        for name, method in PARTS[part].items():
            start = time.perf_counter()
            found = [method(case) for case in suite]
            seconds = time.perf_counter() - start
            error = np.mean([case.error(labels) for case, labels in zip(suite, found, strict=True)])
            print(f"| {name} | {error:.2f} | {seconds:.1f} |", flush=True)
