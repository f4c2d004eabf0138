import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from foveate.operators.detections import iou
from foveate.operators.kernels.peaks import find_peaks, unbeaten
from foveate.operators.kernels.resample import halve, sample
from foveate.operators.kernels.retina import equalise, recolour


def reference_retina(luma, cb, cr):
    windows = sliding_window_view(np.pad(luma.astype(float), 7, "edge"), (15, 15))
    contrast = (luma - windows.mean(axis=(2, 3))) / np.sqrt(windows.var(axis=(2, 3)) + 100)
    channels = [contrast * 24 + 64.5, luma // 4 + 32, cb - 64.0, cr - 64.0]
    return np.dstack(channels).clip(0, 127).astype(np.uint8)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (41, 5), (37, 83)])
def test_the_retina_equals_a_plain_reference(shape):
    planes = np.random.default_rng(0).integers(0, 256, (4, 2, *shape), dtype=np.uint8)
    grey = np.full(shape, 128)
    for index, out in enumerate(equalise(planes)):
        groups = [planes[:3, index], (planes[3, index], grey, grey)]
        expected = np.dstack([reference_retina(*group) for group in groups])
        assert np.abs(out.astype(int) - expected).max() <= 1
        assert (out != expected).mean() < 0.001


def test_the_retina_survives_the_harshest_contrast():
    stripes = np.zeros((3, 1, 30, 30), np.uint8)
    stripes[:, :, ::2] = 255
    np.testing.assert_array_equal(equalise(stripes)[0], reference_retina(*stripes[:, 0]))


def test_recolouring_equals_opencv():
    rng = np.random.default_rng(0)
    planes = rng.integers(0, 256, (3, 1, 9, 70), dtype=np.uint8)
    matrix = (np.eye(3, 4) + rng.normal(0, 0.2, (3, 4))).astype(np.float32)
    expected = cv2.transform(np.dstack(planes[:, 0]), matrix)
    recolour(planes, matrix)
    assert np.abs(np.dstack(planes[:, 0]).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (65, 130)])
def test_halving_averages_blocks_and_repeats_an_odd_edge(shape):
    plane = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    even = np.pad(plane, [(0, side % 2) for side in shape], "edge").astype(int)
    expected = (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2] + 2) // 4
    np.testing.assert_array_equal(halve(plane), expected)


@pytest.mark.parametrize("seed", range(60))
def test_sampling_is_bilinear_inside_and_grey_outside(seed):
    rng = np.random.default_rng(seed)
    plane = rng.integers(0, 256, rng.integers(1, 50, 2), dtype=np.uint8)
    start, step = rng.uniform(-10, 40, 2), rng.uniform(-2, 2, 2) * 4 ** (seed % 3)
    out = np.zeros((1, 30, 37), np.uint8)
    sample(plane, np.array([[*start + 0.5 - step / 2, *step]]), np.array([0]), out)

    xs, ys = start[0] + step[0] * np.arange(37), start[1] + step[1] * np.arange(30)
    across = np.array([np.interp(xs, np.arange(len(row)), row) for row in plane])
    expected = np.array([np.interp(ys, np.arange(len(plane)), column) for column in across.T]).T
    expected[(ys < -0.5) | (ys > plane.shape[0] - 0.5)] = 128
    expected[:, (xs < -0.5) | (xs > plane.shape[1] - 0.5)] = 128
    assert np.abs(out[0] - expected).max() <= 2.5


def test_peaks_are_the_local_maxima_above_the_floor():
    heat = np.random.default_rng(0).normal(size=(23, 31)).astype(np.float32)
    around = sliding_window_view(np.pad(heat, 1, constant_values=-9), (3, 3)).max(axis=(2, 3))
    np.testing.assert_array_equal(find_peaks(heat, 1), np.argwhere((heat == around) & (heat > 1)))


@pytest.mark.parametrize("seed", range(5))
def test_a_box_survives_unless_a_better_one_overlaps_it(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 80, (300, 2))
    boxes, classes = np.hstack([corners, corners + rng.uniform(8, 30, (300, 2))]), corners[:, 0] % 1
    classes = (classes > 0.5).astype(np.int64)
    limits = np.where(classes[:, None] == classes, 0.5, 0.7)
    beaten = np.triu(iou(boxes[:, None], boxes) > limits, 1).any(axis=0)
    assert 0 < beaten.sum() < 300
    np.testing.assert_array_equal(unbeaten(boxes, classes, nested=False), ~beaten)


@pytest.mark.parametrize(
    ("other", "other_class", "kept"),
    [
        ((0, 0, 63, 39), 0, False),
        ((10, 12, 35, 28), 0, False),
        ((0, 0, 63, 39), 1, True),
        ((-50, -50, 150, 150), 0, True),
        ((30, 8, 75, 30), 0, True),
    ],
    ids=["around", "inside", "other class", "far larger", "beside"],
)
def test_a_second_box_on_the_same_object_is_dropped(other, other_class, kept):
    boxes = np.array([(5, 8, 50, 30), other], float)
    assert unbeaten(boxes, np.array([0, other_class]), nested=True).tolist() == [True, kept]
