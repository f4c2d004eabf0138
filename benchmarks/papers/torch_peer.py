"""Standard HMAX as one would write it in PyTorch, in float32: the peer for speed."""

import cv2
import numpy as np

import foveate
from benchmarks.common import DATA, median_milliseconds, one_core, print_table
from foveate.operators.learning.classic.areas import ANGLES
from foveate.operators.learning.prototypes import gabor_filter


def features() -> None:
    """C2 of a 256 x 256 picture with 400 prototypes, on one core. Needs `pip install torch`."""
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    paths = sorted((DATA / "categories" / "Faces").glob("*.jpg"))[:4]
    picture, *others = (cv2.resize(cv2.imread(path, 0), (256, 256)) for path in paths)
    ours, exact = (
        foveate.HmaxFeatures("hmax", 400, None, each).fit(others) for each in ("int8", "float32")
    )
    gabors = [
        torch.tensor(np.float32([gabor_filter(n, a, 2 * n / (4 - 0.05 * k)) for a in ANGLES]))[
            :, None
        ]
        for k, n in enumerate(range(7, 39, 2))
    ]
    patches = [
        torch.tensor(each.prototypes.transpose(3, 2, 0, 1).copy())
        for each in exact.areas_.area2.layers
    ]

    def s1(image, filters):
        half = filters.shape[-1] // 2
        energy = functional.conv2d(image**2, torch.ones_like(filters[:1]), padding=half)
        out = functional.conv2d(image, filters, padding=half).abs() / energy.clamp(min=1).sqrt()
        return functional.pad(out[..., half + 1 : -half, half + 1 : -half], (half + 1, half) * 2)

    def least_distances(c1, prototypes):
        m = prototypes.shape[-1]
        c1 = functional.pad(c1, (m // 2 - 1, m // 2) * 2)
        energy = functional.conv2d(c1**2, torch.ones_like(prototypes[:1]))
        squares = (
            energy
            - 2 * functional.conv2d(c1, prototypes)
            + (prototypes**2).sum((1, 2, 3))[:, None, None]
        )
        return squares.clamp(min=0).sqrt().amin((0, 2, 3))

    @torch.inference_mode()
    def peer():
        image, c2 = torch.tensor(np.float32(picture))[None, None], []
        for band in range(8):
            both, s = (
                torch.maximum(*(s1(image, each) for each in gabors[2 * band : 2 * band + 2])),
                4 + band,
            )
            c1 = functional.max_pool2d(functional.pad(both, (0, 2 * s) * 2), 2 * s, s)
            c2.append(torch.cat([least_distances(c1, each) for each in patches]))
        return torch.stack(c2).amin(0).numpy()

    with one_core():
        contenders = {
            "Foveate int8": lambda: ours.transform([picture])[0],
            "Foveate float32": lambda: exact.transform([picture])[0],
            "PyTorch float32": peer,
        }
        errors = {name: f"{np.abs(run() - peer()).max():.1e}" for name, run in contenders.items()}
        times = median_milliseconds(contenders, repeats=7)
    rows = ([name, ms, times["PyTorch float32"] / ms, errors[name]] for name, ms in times.items())
    print_table(["hmax", "ms", "times as fast as PyTorch", "largest difference from it"], rows)
