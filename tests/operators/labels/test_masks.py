from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from foveate.operators.labels import read_labels
from tests.operators.labels.samples import objects, refusal


@pytest.mark.parametrize("name", ["a_mask.png", "masks/a.png"])
@pytest.mark.parametrize(
    ("canvas", "green", "red"),
    [("black", "lime", "red"), ("clear", "green", "red"), ("copy", "#22b14c", "#ed1c24")],
)
def test_green_is_target_red_is_background_and_the_rest_unknown(name, canvas, green, red):
    scene = Image.new("RGB", (100, 80), "grey")
    scene.paste((40, 190, 60), (70, 60, 90, 75))
    scene.save("a.png")
    blank = Image.new("RGBA" if canvas == "clear" else "RGB", scene.size)
    mask = scene if canvas == "copy" else blank
    mask.paste(green, (10, 20, 40, 60))
    mask.paste(red, (50, 0, 100, 30))
    Path(name).parent.mkdir(exist_ok=True)
    mask.save(name)
    known = np.zeros((80, 100), bool)
    known[20:60, 10:40] = known[:30, 50:] = True
    assert objects(".") == objects(name) == [("object", 10, 20, 40, 60)]
    assert np.array_equal(read_labels(Path(name)).images[0].known, known)


def test_a_mask_needs_paint_and_the_size_of_its_picture(write):
    write("a.png")
    assert "no green (target) or red (background) paint" in refusal(write("a_mask.png"))
    Image.new("RGB", (10, 8), "lime").save("a_mask.png")
    assert refusal("a_mask.png") == "a_mask.png: is 10x8, but a.png is 100x80"
