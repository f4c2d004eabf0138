import json

import pytest

from foveate.operators.layers import Layer
from foveate.stream import InputError


def read(folder, *points):
    shapes = [each and {"type": "Point", "coordinates": each} for each in points]
    features = [{"type": "Feature", "properties": {}, "geometry": shape} for shape in shapes]
    (path := folder / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return Layer.read(path)


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        ([float("inf"), 5], "feature 2 cannot be read"),
        ([733596, 3724684], "not the longitudes and latitudes"),
        ([34.1, -118.3], "not the longitudes and latitudes"),
    ],
)
def test_a_shape_that_would_be_misplaced_is_refused(tmp_path, point, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, [4, 5], point)


def test_a_feature_may_have_no_shape_and_a_longitude_may_pass_the_date_line(tmp_path, caplog):
    assert [shape and shape.x for shape in read(tmp_path, None, [190, 5]).shapes] == [None, 190]
    assert "left out 1 features with no shape" in caplog.text
