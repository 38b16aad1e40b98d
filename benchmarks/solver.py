"""Time a whole `segment` call against approx-chol's factorisation and CG alone, on the same system.

The peer is given the matrix ready-made, and is stopped by an oracle at the first step that is within 0.01.
"""

import approx_chol
import numpy as np
from harness import case, parser, retina, timed
from scipy import sparse
from scipy.sparse.linalg import cg

from napari_transduction import Kernel, Segmenter, segment, warm_up


def compare(name, image, seeds, sharpness, **facts):
    steps = np.diff(image.astype(float), axis=1).reshape(seeds.shape[0], -1, image.size // seeds.size)
    kernel = Kernel(1.5, 10, np.sqrt(np.mean(np.sum(steps**2, -1))) / sharpness, 0, 1)
    ours, result = timed(lambda: segment(image, seeds, kernel=kernel, prior=None, **facts))

    weights = Segmenter(image, kernel=kernel, **facts).problem(seeds, prior=None).weights
    free = seeds.ravel() == 0
    links = weights[free]
    matrix = sparse.csr_array(sparse.diags_array(links.sum(1)) - links[:, free])
    pull, start = links @ (seeds.ravel() == 2), np.full(free.sum(), 0.5)
    factorising, factor = timed(lambda: approx_chol.factorize(matrix))
    exact = cg(matrix, pull, start, rtol=1e-11, M=factor)[0]
    errors = []
    cg(matrix, pull, start, rtol=1e-11, M=factor, callback=lambda x: errors.append(np.abs(x - exact).max()))
    needed = 1 + int(np.argmax(np.array(errors) <= 0.01))
    solving, _ = timed(lambda: cg(matrix, pull, start, rtol=0, maxiter=needed, M=factor))
    error = np.abs(result.probability(2).ravel()[free] - exact).max()
    print(
        f"| {name} | {seeds.size / 1e6:.2f} | {sharpness} | {ours:.2f} | {result.iterations} | {error:.4f} "
        f"| {factorising:.2f} + {solving:.2f} | {(factorising + solving) / ours:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    warm_up()
    print("| image | megapixels | rms / sigma_c | ours, s | iterations | error | approx-chol, s | ratio |")
    print("|---" * 8 + "|")
    ct = case(folder, "tumours", "STS_002_CT")
    for sharpness in (1, 3):
        compare("retina", *retina(), sharpness, channel_axis=-1)
        compare("CT", ct.image, ct.seeds, sharpness, spacing=ct.spacing)
