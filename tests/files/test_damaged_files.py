"""Seeded mutations of every format that we parse: a result or one clear line, and nothing else."""

import json
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command_line import attempt, blobs, failure, run, write_libsvm
from scipy import sparse

import svmqp

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TRIALS = 200
PIECES = [b"", b" ", b"\n", b":", b"-", b".", b"e", b"#", b"0", b"7", b"nan", b"\xff", b"\0"]
PIECES += [b"99999999999999999999", b"1e999", b",", b'"', b";"]


def mutated(content, chance):
    start = chance.randrange(len(content))
    lines = content.splitlines(keepends=True)
    k = chance.randrange(len(lines))
    word = chance.choice(list(re.finditer(rb"[^\s:,]+", content)))
    return chance.choice(
        [
            content[:start],
            content[:start] + chance.choice(PIECES) + content[start + chance.randrange(3) :],
            content[:start] + chance.randbytes(1) + content[start + 1 :],
            content[: word.start()] + chance.choice(PIECES) + content[word.end() :],
            b"".join(lines[:k] + lines[k + 1 :]),
            b"".join(lines[: k + 1] + lines[k:]),
        ]
    )


def outcomes(name, command):
    """Each mutation of a file, with what the command made of it."""
    content, chance, refused = Path(name).read_bytes(), random.Random(0), 0
    for _ in range(TRIALS):
        Path(name).write_bytes(changed := mutated(content, chance))
        result = attempt(command)
        if result.status:
            refused += 1
            assert result.err.splitlines()[-1].startswith("svmqp: error: ")
            assert name in result.err.splitlines()[-1], changed
        yield changed, result
    assert refused > TRIALS / 10


@pytest.fixture(autouse=True)
def data(in_empty_folder):
    write_libsvm("data", *blobs((3, 1, 2), 9))


@pytest.mark.slow
def test_libsvm_text_is_read_as_a_plain_parser_reads_it_or_is_refused():
    Path("sum.model").write_text(
        "svm_type epsilon_svr\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 0\n"
        "SV\n1 1:1 2:2 3:4\n"
    )
    for content, result in outcomes("data", "predict -q data sum.model"):
        if result.status == 0:
            lines = [re.sub(rb"#.*|(?<=:)\s+", b"", line).split() for line in content.splitlines()]
            rows = [dict(word.split(b":") for word in line[1:]) for line in lines if line]
            weight = {1: 1, 2: 2, 3: 4}
            sums = [sum(weight.get(int(k), 0) * float(v) for k, v in row.items()) for row in rows]
            assert list(map(float, result.out.split())) == pytest.approx(sums), content


@pytest.mark.slow
@pytest.mark.parametrize("options", ["-b 1", "-s 3 -t 1", "-t 0"])
def test_libsvm_models(options):
    run("train", options, "data the.model")
    list(outcomes("the.model", "predict data the.model out"))


def test_range_files():
    run("scale -y 0 1 -s ranges data")
    list(outcomes("ranges", "scale -r ranges data"))


@pytest.mark.slow
def test_csv_files():
    X, y = blobs((3, 1, 2), 9)
    np.savetxt("t.csv", np.column_stack([X, y]), "%g", ",", header="a,b,c,label", comments="")
    run("train t.csv m")
    list(outcomes("t.csv", "predict t.csv m out"))


@pytest.mark.slow
def test_idx_files():
    Path("t.idx").write_bytes(b"\0\0\x08\x02\0\0\0\x04\0\0\0\x03" + bytes(range(65, 77)))
    run("train data m")
    list(outcomes("t.idx", "predict t.idx m out"))


@pytest.mark.parametrize("format", ["svmqp", "libsvm"])
def test_every_truncation_of_a_model_is_noticed(format):
    run("train --format", format, "data whole")
    content = Path("whole").read_bytes()
    # A libsvm model may end without a line break, so any digit of its last value may be the last.
    end = content.rindex(b":") + 2 if format == "libsvm" else len(content) - 1
    for length in range(0, end, len(content) // 150):
        Path("cut").write_bytes(content[:length])
        assert "cut" in failure("predict data cut out")


def test_damage_to_our_format_never_changes_a_prediction():
    run("train data m.svmqp")
    expected = run("predict data m.svmqp")
    for _, result in outcomes("m.svmqp", "predict data m.svmqp"):
        assert result.status or result.out == expected


@pytest.mark.slow
def test_a_well_formed_file_with_wrong_entries():
    X, y = blobs((3, 1, 2), 9)
    svmqp.save(svmqp.SVM(probability=True).fit(sparse.csr_array(X), y), "whole")
    with zipfile.ZipFile("whole") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def places(node):
        keys = node if isinstance(node, dict) else range(len(node))
        for key in keys:
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    chance = random.Random(0)
    for _ in range(TRIALS):
        document = json.loads(members["model.json"])
        node, key = chance.choice(list(places(document)))
        array = {"$array": f"{chance.randrange(9)}.npy"}
        node[key] = chance.choice([None, -1, 2**70, 0.5, "x", [], {}, array, array])
        with zipfile.ZipFile("edited", "w") as archive:
            for name, content in (members | {"model.json": json.dumps(document)}).items():
                archive.writestr(name, content)
        result = attempt("predict data edited out")
        assert result.status == 0 or "edited" in result.err, (key, node[key])
