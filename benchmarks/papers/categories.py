"""Whole pictures of Caltech-101: against background, by training size, and by dictionary size."""

import cv2
import numpy as np
import yaml

import foveate
from benchmarks.common import DATA, WORK, plot, print_table
from foveate.operators.learning.classic.readouts import fit_readout
from foveate.operators.learning.recipe import load_recipe

FOLDER = DATA / "categories"
ANIMALS = ["butterfly", "elephant", "Leopards"]
DRAWS = 20


def pictures(names: list[str]) -> list[np.ndarray]:
    paths = [path for name in names for path in sorted((FOLDER / name).glob("*.jpg"))]
    return [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in paths]


def accuracy(
    positive: np.ndarray, negative: np.ndarray, train: int, test: int, spent: int
) -> float:
    """Over draws of so many of each side. The first `spent` gave the prototypes: none is tested."""
    rng, right = np.random.default_rng(0), []
    for _ in range(DRAWS):
        trained, tested = [], []
        for side in (positive, negative):
            order = spent + rng.permutation(len(side) - spent)
            tested.append(side[order[:test]])
            trained.append(side[rng.permutation(np.r_[:spent, order[test:]])[:train]])
        readout = fit_readout(np.concatenate(trained), np.repeat([0, -1], train), 1)
        right.append(
            np.mean((readout(np.concatenate(tested))[:, 0] > 0) == np.repeat([1, 0], test))
        )
    return float(np.mean(right))


def caltech() -> None:
    """One dictionary, from 10 pictures of each object; 50 + 50 to train and 50 + 50 to test."""
    names = ["airplanes", "Motorbikes", "Faces", "car_side"]
    *objects, background = (pictures([name]) for name in [*names, "BACKGROUND_Google"])
    rows = []
    for precision in ("int8", "float32"):
        features = foveate.HmaxFeatures(precision=precision).fit(
            [p for each in objects for p in each[:10]]
        )
        negative = features.transform(background)
        rows.append(
            [
                precision,
                *(accuracy(features.transform(each), negative, 50, 50, 10) for each in objects),
            ]
        )
    print_table(["hmax against background", *names], rows)
    with plot("caltech") as (axes,):
        for offset, (precision, *values) in enumerate(rows):
            axes.bar(np.arange(4) + 0.4 * offset, values, 0.4, label=precision, tick_label=names)
        axes.set(ylim=(0.8, 1), ylabel="accuracy")
        axes.legend()


def scaling() -> None:
    """Animals against other objects, as accuracy = a + b ln N."""
    rng = np.random.default_rng(0)
    others = pictures([each.name for each in sorted(FOLDER.glob("*/")) if each.name not in ANIMALS])
    sides = [
        [each[i] for i in rng.permutation(len(each))[:120]] for each in (pictures(ANIMALS), others)
    ]
    counts, rows = np.array([10, 20, 40, 80, 160]), []
    with plot("scaling") as (axes,):
        for name, starts in {
            "Gabor, imprinted": ("gabor", "imprinted"),
            "Hebbian": ("hebbian",) * 2,
        }.items():
            recipe = load_recipe("pann").model_dump(mode="json")
            recipe["first"]["v1"]["start"], recipe["second"]["v2"]["start"] = starts
            (path := WORK / "scaling.yaml").write_text(yaml.safe_dump(recipe))
            features = foveate.HmaxFeatures(path, size=96).fit(sides[0][:20] + sides[1][:20])
            c2 = [features.transform(side) for side in sides]
            accuracies = [accuracy(*c2, count // 2, 40, 20) for count in counts]
            b, a = np.polyfit(np.log(counts), accuracies, 1)
            rows.append([name, *accuracies, a, b, round(np.exp((1 - a) / b))])
            (dots,) = axes.semilogx(counts, accuracies, "o", label=name)
            axes.plot(counts, a + b * np.log(counts), color=dots.get_color())
        axes.set(xlabel="training pictures", ylabel="accuracy")
        axes.legend()
    print_table(["pann", *map(str, counts), "a", "b", "N for 100%"], rows)


def prototypes() -> None:
    """The thesis's first experiment, through SIEVE: its counts, and prototypes by orientation."""
    recipe, counts = load_recipe("hmax").model_dump(mode="json"), (100, 250, 500)
    recipe["second"]["v2"]["per_orientation"], recipe["second"]["size"] = True, 100
    (WORK / "thesis.yaml").write_text(yaml.safe_dump(recipe))
    experiment = {
        "corpus": str(FOLDER),
        "positive": {"objects": ANIMALS, "train": 50, "test": 28},
        "negative": {"train": 50, "test": 28},
        "models": {str(count): {"recipe": "thesis.yaml", "prototypes": count} for count in counts},
        "runs": 3,
    }
    (WORK / "prototypes.yaml").write_text(yaml.safe_dump(experiment))
    models = foveate.sieve(WORK / "prototypes.yaml")["models"]
    print_table(
        ["prototypes", "F", "deviation", "AUC"],
        (
            [name, m["mean"]["f"], m["deviation"]["f"], m["mean"]["auc"]]
            for name, m in models.items()
        ),
    )
