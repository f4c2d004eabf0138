import os

import pytest

from foveate.operators.labels.document import MAX_BYTES, MAX_DEPTH, MAX_YAML_BYTES
from tests.operators.labels.samples import CAR, objects, refusal, voc


@pytest.mark.parametrize(
    "entities",
    [
        '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9)),
        '<!ENTITY e9 SYSTEM "name.txt">',
    ],
    ids=["bomb", "external"],
)
def test_xml_entities_are_refused(write, entities):
    write("name.txt", "car")
    path = write("a.xml", f"<!DOCTYPE annotation [{entities}]>{voc('&e9;')}")
    assert refusal(path) == "a.xml: XML entities are not allowed"


def test_xml_may_nest_up_to_the_limit(write):
    def nested(depth):
        return write("a.xml", voc().replace("<size>", "<a>" * depth + "</a>" * depth + "<size>"))

    write("a.jpg")
    assert objects(nested(MAX_DEPTH - 1)) == CAR
    assert refusal(nested(MAX_DEPTH)) == f"a.xml: nested more than {MAX_DEPTH} deep"


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_endless_nesting_is_refused(write, name):
    assert refusal(write(name, "[" * 200_000)) == f"{name}: nested too deeply"


def test_yaml_aliases_are_not_expanded(write):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
    assert "names" in refusal(write("data.yaml", f"a0: &a0 x\n{levels}names: *a12"))


@pytest.mark.parametrize(
    ("name", "limit"),
    [("a.json", MAX_BYTES), ("a.xml", MAX_BYTES), ("a.csv", MAX_BYTES), ("a.yaml", MAX_YAML_BYTES)],
)
def test_a_file_past_the_size_limit_is_refused(write, name, limit):
    os.truncate(write(name, ""), limit + 1)
    assert "larger than the limit" in refusal(name)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b'{"images": [', "not valid JSON"),
        ("a.xml", b"<annotation>", "not valid XML"),
        ("a.xml", b"", "not valid XML"),
        ("a.yaml", b"names: [a", "not valid YAML"),
        ("a.csv", b"x,y,label\n1,2,caf\xe9", "not UTF-8"),
    ],
)
def test_a_damaged_file_is_named(write, name, content, cause):
    write(name, "").write_bytes(content)
    assert refusal(name).startswith(f"{name}: {cause}")
