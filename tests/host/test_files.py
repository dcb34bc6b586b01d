"""Input files as users save them give what a clean one gives, or a message."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.host.files import REFERENCE, assert_same, passed_through, refusal
from tests.host.graphs import identity, node, save_model

COUNTING = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("saved", "wanted"),
    [
        *[(name, name) for name in ("f4", "f2", "i1", "u1", "i4", "i8", "bool")],
        *[(saved, "f4") for saved in (">f4", "f8", ">f8", ">f2", "i8", ">i8")],
        *[(saved, "i8") for saved in (">i8", "i4", ">i2", "i1", "f8", "bool")],
        ("f8", "f2"),
        ("i8", "i4"),
        ("i8", "i1"),
    ],
)
def test_npy_types_and_orders(host, saved, wanted, order):
    array = np.asarray((COUNTING - 12).astype(saved), order=order)
    np.save("x.npy", array)
    assert_same(passed_through(host, identity(array.shape, wanted), "x.npy"), array.astype(wanted))


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        (np.array(1.5), "f4"),
        (np.zeros((2, 0)), "f4"),
        (np.array([0.1, np.nan, -np.inf, 1e-300]), "f4"),
        (np.array([2**63 - 1, -(2**63), 2**53 + 1], ">i8"), "i8"),
        (np.array([0, 1]), "bool"),
    ],
)
def test_npy_edge_values(host, array, wanted):
    np.save("x.npy", array)
    assert_same(passed_through(host, identity(array.shape, wanted), "x.npy"), array.astype(wanted))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions_under_any_name(host, version):
    with Path("x.bin").open("wb") as file:
        np.lib.format.write_array(file, COUNTING, version)
    assert_same(passed_through(host, identity(COUNTING.shape, "i8"), "x.bin"), COUNTING)


@pytest.mark.parametrize(
    ("array", "wanted", "words"),
    [
        (np.array([1, 1e39]), "f4", r"element 1 \(1e\+39\)"),
        (np.array([7e4], "f4"), "f2", "cannot hold"),
        (np.array([2**31]), "i4", "2147483648"),
        (np.array([2**63], "u8"), "i8", "cannot hold"),
        (np.array([-1]), "u1", "cannot hold"),
        (np.array([2]), "bool", "cannot hold"),
        (np.array([2**24 + 1]), "f4", "cannot hold"),
        (np.array([0.5]), "i8", "cannot hold"),
        (np.array([np.nan]), "i8", "cannot hold"),
        (np.array([1], "f4"), "i8", "float32, but the model takes int64"),
        (np.array([1], "i4"), "f4", "int32, but the model takes float32"),
        (np.array([1j]), "f4", "c16"),
        (np.array(["text"]), "f4", "U4"),
        (np.array([None]), "f4", "not a plain"),
        (np.zeros(1, [("shape", "f4")]), "f4", "not a plain"),
    ],
)
def test_unsafe_conversions_are_refused(host, array, wanted, words):
    np.save("x.npy", array)
    assert re.search(f"x.npy.*{words}", refusal(host, identity(array.shape, wanted), "x.npy"))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:9], "truncated"),
        (lambda data: data[:60], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + data, "more than one array"),
        (lambda data: data.replace(b"(2, 3, 4)", b"(2,-3, 4)"), "damaged"),
        (lambda data: data.replace(b"4), }" + b" " * 18, b"9" * 18 + b"), }  "[:5]), "damaged"),
        (lambda data: data.replace(b"4), }" + b" " * 12, b"4" + b",1" * 6 + b"), }"), "rank"),
        (lambda data: data.replace(b"NUMPY\1", b"NUMPY\7"), "version"),
        (lambda data: b"PK\3\4" + data, "npz"),
        (lambda data: b"1.0,2.0\n", "not a .npy"),
    ],
)
def test_damaged_npy(host, damage, words):
    np.save("x.npy", COUNTING)
    Path("x.npy").write_bytes(damage(Path("x.npy").read_bytes()))
    assert words in refusal(host, identity(COUNTING.shape, "i8"), "x.npy")


@pytest.mark.parametrize(("saved", "wanted"), [("f4", "f4"), ("f8", "f4"), ("i8", "i8")])
def test_protobuf_tensor(host, saved, wanted):
    onnx.save_tensor(onnx.numpy_helper.from_array(COUNTING.astype(saved)), "x.pb")
    actual = passed_through(host, identity(COUNTING.shape, wanted), "x.pb")
    assert_same(actual, COUNTING.astype(wanted))


def top_two(host, labels, **options):
    np.save("x.npy", np.array([[1, 3, 2], [5, 4, 5]], np.float32).reshape(2, 3, 1, 1))
    Path("labels.txt").write_bytes(labels)
    arguments = ["--input", "x.npy", "--top", 2, "--labels", "labels.txt", "--json", *REFERENCE]
    return host("run", identity([2, 3, 1, 1]), *arguments, **options)


@pytest.mark.parametrize(
    "labels", ["a\nb\né", "a\nb\né\n\n \t\n", "a\r\nb\r\né\r\n", "a\rb\ré", "\ufeffa\nb\né\n"]
)
def test_labels(host, labels):
    top = json.loads(top_two(host, labels.encode()).stdout)["runs"][0]["top"]
    found = [[(each["label"], each["score"]) for each in item] for item in top]
    assert found == [[("b", 3), ("é", 2)], [("a", 5), ("é", 5)]]


@pytest.mark.parametrize(
    ("labels", "words"),
    [(b"none\na\nb\nc\n", "4 lines, but the model has 3"), ("a\nb\nc".encode("utf-16"), "UTF-16")],
)
def test_ambiguous_labels(host, labels, words):
    assert words in top_two(host, labels, status=1).stderr


@pytest.mark.parametrize(
    "path", ["./date=2024/a.npy", "date=2024/a.npy", "x=1/a.npy", "lr=0.1,x=2.npy", "=a.npy"]
)
@pytest.mark.parametrize("name", ["", "x="])
def test_a_path_may_hold_equals_signs(host, path, name):
    Path(path).parent.mkdir(exist_ok=True)
    np.save(path, COUNTING)
    assert_same(passed_through(host, identity(COUNTING.shape, "i8"), name + path), COUNTING)


def test_a_name_wins_if_both_readings_are_files(host):
    np.save("a.npy", COUNTING)
    np.save("x=a.npy", -COUNTING)
    model = identity(COUNTING.shape, "i8")
    assert_same(passed_through(host, model, "x=a.npy"), COUNTING)
    assert_same(passed_through(host, model, "./x=a.npy"), -COUNTING)
    assert "no file './y=a.npy'" in refusal(host, model, "./y=a.npy")


def test_a_shorter_name_wins_if_only_its_file_exists(host):
    model = save_model(
        [onnx.helper.make_node("Sub", ["a", "a=b"], ["y"])], {"a": [1], "a=b": ["n"]}, ["y"]
    )
    np.save("b=1.npy", np.float32([5]))
    np.save("2.npy", np.float32([1, 2]))
    others = ["--input", "a=b=2.npy", "--shape", "a=b=2"]
    assert passed_through(host, model, "a=b=1.npy", *others).tolist() == [4, 3]


def test_names_stay_text(host):
    names = ["a", "a=b", '"\\\n\t\x01 %s%n é漢😀 ../..']
    nodes = [onnx.helper.make_node("Sum", names, [names[2] * 2], name=names[2])]
    model = save_model(nodes, dict.fromkeys(names, (1,)), [names[2] * 2])
    inputs = []
    for index, name in enumerate(names):
        np.save(f"{index}=.npy", np.float32([10**index]))
        inputs += ["--input", f"{name}={index}=.npy"]
    run = host.json("run", model, *inputs, "--output-dir", "out", *REFERENCE)["runs"][0]
    assert [each["name"] for each in run["inputs"] + run["outputs"]] == [*names, names[2] * 2]
    assert np.load("out/output_0.npy") == 111


@pytest.mark.parametrize("bad", [b"\xff..", b"\xc0\xaf.", b"\xed\xa0\x80", b".\xe2\x82"])
def test_json_is_utf8_whatever_the_names(host, bad):
    model = Path(save_model([node("Relu", "x", "@@@")], {"x": [1]}, ["@@@"]))
    model.write_bytes(model.read_bytes().replace(b"@@@", bad))
    np.save("x.npy", np.float32([1]))
    run = host.json("run", model, "--input", "x.npy", *REFERENCE)["runs"][0]
    assert run["outputs"][0]["name"] == re.sub("[^.]", "\ufffd", bad.decode("latin-1"))
