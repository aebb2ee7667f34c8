import pytest

from hsitune.data.formats.text import decode
from hsitune.errors import UserError
from hsitune.spec.document import read_document
from tests.formats import counting, save_envi, save_npy, save_roi

NAMES = {
    "cp1251": ["трава", "почва", "вода"],
    "cp1252": ["Forêt", "Blé", "Maïs"],
    "gbk": ["草地", "土壤", "水体"],
    "cp932": ["水田", "森林①", "はたけ"],
    "cp949": ["잔디", "토양", "물"],
    "cp874": ["หญ้า", "ดิน", "น้ำ"],
    "utf-16": ["Forêt", "草地", "soil"],
    "utf-8-sig": ["Forêt", "草地", "soil"],
}


def save(path, names, encoding):
    save_roi(path, (6, 7), [(name, [(row, 0), (row, 1)]) for row, name in enumerate(names)])
    path.write_bytes(path.read_text("utf-8").encode(encoding))
    return path


@pytest.mark.parametrize("encoding", NAMES)
def test_code_pages_keep_their_names(cli, tmp_path, encoding):
    facts = cli("inspect", save(tmp_path / "a.txt", NAMES[encoding], encoding), "--json").json
    assert [row["name"] for row in facts["classes"]] == NAMES[encoding]
    assert ("Read a.txt as " in " ".join(facts["notes"])) == (encoding != "utf-8-sig")


def test_the_spec_can_state_the_encoding(cli, tmp_path, save_spec):
    labels = save(tmp_path / "a.txt", ["Łąka", "Las"], "cp852")
    data = {"cube": str(save_npy(tmp_path / "cube.npy", counting())), "labels": str(labels), "encoding": "cp852"}
    split = {"protocol": "masks", "train": str(labels), "test": "b.txt"}
    save_roi(tmp_path / "b.txt", (6, 7), [("Las", [(5, 5)])])
    spec = save_spec({"name": "a", "data": data, "split": split, "space": {"model": "svm"}})
    assert [row["name"] for row in cli("check", spec, "--json").json["classes"]] == ["Łąka", "Las"]
    assert "a.txt is not text in utf-8" in cli("check", spec, "--set", "data.encoding=utf-8").err
    assert "'rot13' is not a text encoding" in cli("check", spec, "--set", "data.encoding=rot13").err


def test_inspect_takes_an_encoding(cli, tmp_path):
    regions, points = save(tmp_path / "a.txt", ["Łąka", "Las"], "cp852"), tmp_path / "a.csv"
    points.write_text("row,column,class\n1,1,Łąka\n2,2,Las", "cp852")
    header = save_envi(tmp_path / "b.img", counting((2, 2, 1), "u1"), extra="class names = {none, Łąka}")
    header.write_text(header.read_text("utf-8"), "cp852")
    for path in regions, points, header:
        assert "Łąka" in cli("inspect", path, "--encoding", "cp852").out
    assert "not a text encoding" in cli("inspect", header, "--encoding", "rot13").err


def test_binary_is_refused():
    with pytest.raises(UserError, match="binary"):
        decode(b"a\0b\0c\0", "a.txt")


def test_control_characters_are_spelt_out_and_keep_names_apart(cli, tmp_path):
    path = save(tmp_path / "a.txt", ["a\x1b[2J", "a\x07[2J", "b\u202e"], "utf-8")
    assert [row["name"] for row in cli("inspect", path, "--json").json["classes"]] == [
        r"a\x1b[2J",
        r"a\x07[2J",
        r"b\u202e",
    ]
    assert "\x1b" not in cli("inspect", tmp_path / "\x1b[2J").err


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16"])
def test_a_spec_from_a_word_processor(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text("name:\xa0пшеница\ndata:\n\xa0 classes: [трава,\xa0почва]\n", encoding)
    document = read_document(tmp_path / "a.yaml")
    assert document.tree == {"name": "пшеница", "data": {"classes": ["трава", "почва"]}}
    assert document.notes[0].startswith("Read a.yaml as ")


def test_a_spec_with_braces_for_a_key(cli, tmp_path):
    (tmp_path / "a.yaml").write_text("name: {{a: [b]}}")
    assert "braces where a key should be" in cli("check", tmp_path / "a.yaml").err
