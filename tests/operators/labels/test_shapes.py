"""The formats that differ only in how they write a shape."""

import pytest

from tests.operators.labels.samples import CAR, objects, refusal, voc


def labelme(kind, *points):
    return {
        "imagePath": r"..\a.jpg",
        "shapes": [{"label": "car", "shape_type": kind, "points": points}],
    }


def cvat(tag, attributes):
    shape = f'<tag label="day"/><{tag} label="car" {attributes}/>'
    return f'<annotations><image name="a.jpg" width="100" height="80">{shape}</image></annotations>'


def labelme_xml(deleted):
    points = "".join(
        f"<pt><x>{x}</x><y>\n{y}\n</y></pt>" for x, y in [(10, 30), (40, 20), (20, 60)]
    )
    return (
        f"<object><name>car</name><deleted>{deleted}</deleted><polygon>{points}</polygon></object>"
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xml", voc(box=("10.0", " 20.00 ", "4e1", 60))),
        ("a.xml", voc().replace("</object>", "<part><name>wheel</name></part></object>")),
        ("a.xml", voc().replace("<annotation>", '<annotation xmlns="urn:labels">')),
        ("a.xml", f"<annotation>{labelme_xml(0)}{labelme_xml(1)}</annotation>"),
        ("a.json", labelme("rectangle", [40, 60], [10, 20])),
        ("a.json", labelme("polygon", [10, 30], [40, 20], [20, 60])),
        ("l.xml", cvat("box", 'xtl="10" ytl="20" xbr="40" ybr="60"')),
        ("l.xml", cvat("box", 'xtl="5" ytl="25" xbr="45" ybr="55" rotation="270"')),
        ("l.xml", cvat("ellipse", 'cx="25" cy="40" rx="20" ry="15" rotation="90"')),
        ("l.xml", cvat("polygon", 'points="10,30;40,20;20,60"')),
        ("l.xml", cvat("mask", 'left="10" top="20" width="30" height="40"')),
        ("a.txt", "imagesource:GoogleEarth\ngsd:null\n10 30 30 20 40 50 20 60 car 1\n"),
        ("a.txt", "\n10 30 30 20 40 50 20 60 car"),
    ],
)
def test_every_shape_gives_its_upright_box(write, name, content):
    write("a.jpg")
    assert objects(write(name, content)) == CAR


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", labelme("point", [30, 40])),
        ("a.json", labelme("circle", [30, 40], [33, 44])),
        ("l.xml", cvat("points", 'points="30,40"')),
    ],
)
def test_points_and_circles_give_squares(write, name, content):
    write("a.jpg")
    assert objects(write(name, content), size=10) == [("car", 25, 35, 35, 45)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", voc(box=(1, 2, "", 4)), "a.xml, object 1: expected a number, found nothing"),
        ("a.xml", voc(name=" "), "a.xml, object 1: the class has no name"),
        ("l.xml", cvat("cuboid", ""), "l.xml, image 'a.jpg': cannot make a box of a <cuboid>"),
        ("a.txt", "gsd:1\n1 2 3 4 car", "a.txt, line 2: expected four corners and a class"),
    ],
)
def test_a_broken_shape_is_refused_with_its_place(write, name, content, message):
    write("a.jpg")
    assert refusal(write(name, content)) == message
