import json
import re

import pytest

import seqcritic
from common import TINY

OBJECTS = """person, man, woman, child, baby, passenger
dog, puppy
hot dog
bear
teddy bear
bus
train
knife
chair, seat
toilet
"""


@pytest.fixture
def objects(tmp_path):
    (path := tmp_path / "objects.txt").write_text(OBJECTS)
    return path


@pytest.mark.parametrize(
    ("caption", "reference", "invented", "named"),
    [
        ("Two men and their children walk puppies.", "A woman.", 1, 3),
        ("A dog, a dog and a bus.", "Buses.", 2, 3),
        ("A man eats hot dogs with knives.", "A person's dog and a knife.", 1, 3),
        ("A bear.", "A teddy bear.", 1, 1),
        ("A baby bear by a passenger train.", "A bear and a train.", 0, 2),
        ("People on train tracks.", "A man.", 0, 1),
        ("The seat of a toilet.", "A toilet.", 0, 1),
        ("A seat.", "A toilet seat.", 1, 1),
    ],
)
def test_worked_cases(objects, caption, reference, invented, named):
    found = seqcritic.score([caption], [[reference]], f"chair@{objects}").scores
    assert list(found.values()) == pytest.approx([100 * (invented > 0), 100 * invented / named])


def test_the_corpus_counts_mentions_and_not_captions(objects):
    outputs, refs = ["a dog, a man and a bus", "a knife", "grass"], [["a dog", "a man"]] * 3
    found = seqcritic.score(outputs, refs, f"chair@{objects}")
    assert list(found.scores.values()) == pytest.approx([200 / 3, 50])
    assert found.per_item[f"chair-i@{objects}"] == pytest.approx([100 / 3, 100, 0])


@pytest.mark.parametrize("ids", [[7, 9], ["COCO_007.jpg", "COCO_009.jpg"]])
def test_annotated_objects_are_in_the_photo(objects, tmp_path, cli, ids):
    def written(name, content):
        (tmp_path / name).write_text(json.dumps(content))
        return tmp_path / name

    def instances(key, categories):
        return {
            "images": [{"id": key, "file_name": f"COCO_00{key}.jpg"}],
            "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "teddy bear"}],
            "annotations": [{"image_id": key, "category_id": n} for n in categories],
        }

    outputs = written("out.json", [{"image_id": key, "caption": "a dog, a bear"} for key in ids])
    refs = written("refs.json", {key: ["a bus"] for key in ids})
    first, second = written("a.json", instances(7, [1, 2])), written("b.json", instances(9, []))
    line = "score", outputs, "--refs", refs, "--json", "--metrics"
    found = json.loads(cli(*line, f"chair-i@{objects}@{first}@{second}")[1])
    assert list(found["scores"].values()) == [75]
    assert "instances+references" in found["signature"]
    assert f"no photo {ids[1]}" in cli(*line, f"chair-i@{objects}@{first}")[2]
    assert "instances_val2014.json" in cli(*line, f"chair-i@{objects}@{refs}")[2]


@pytest.mark.parametrize(
    "saved",
    [
        OBJECTS.upper().replace("\n", "\r\n"),
        OBJECTS.replace(", ", ";").replace("\n", ";;\n\n"),
        OBJECTS.replace(", ", "\t"),
        "# Objects\n" + re.sub(r"\w[\w ]*", r'"\g<0>"', OBJECTS),
    ],
)
def test_a_list_saved_another_way_is_the_same_list(objects, saved):
    texts = ["men, a hot dog and a puppy"], [["a woman"]]
    clean = seqcritic.score(*texts, f"chair-i@{objects}")
    objects.write_text(saved, "utf-8-sig", newline="")
    assert seqcritic.score(*texts, f"chair-i@{objects}").as_json() == clean.as_json()


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("dog, pup\nseal, pup\n", "objects.txt:2: 'pup' is on line 1 too"),
        ("dog, cat, bus\n", "fewer than two objects"),
        ("1 dog\n2 cat\n", "objects.txt:1: '1 dog' is no object's name"),
        ("dog: puppy\ncat: kitten\n", "objects.txt:1: 'dog: puppy' is no object's name"),
    ],
)
def test_an_unclear_list_is_refused(objects, saved, message):
    objects.write_text(saved)
    with pytest.raises(seqcritic.InputError, match=message):
        seqcritic.score(["a"], [["a"]], f"chair@{objects}")


def test_it_rewards_selects_and_reranks_but_shows_a_decoder_no_annotations(shapes, tmp_path):
    (colours := tmp_path / "colours.txt").write_text("red\ngreen\nblue\nyellow\n")
    name, out = f"chair-s@{colours}", tmp_path / "run"
    results = seqcritic.train(shapes, out, recipe="demo", overrides=TINY, reward=name)
    result = results["self-critical"]
    assert result["chosen_by"] == {name: 1.0}
    assert result["splits"]["validation"]["scores"][name] <= result["start"]["scores"][name]
    photos = sorted(shapes.parent.glob("images/*"))[:3]
    assert len(seqcritic.generate(out, photos, mbr=name, seed=0)) == 3
    images = [{"id": n, "file_name": photo.name} for n, photo in enumerate(photos)]
    layout = {"images": images, "categories": [], "annotations": []}
    (instances := tmp_path / "instances.json").write_text(json.dumps(layout))
    with pytest.raises(seqcritic.InputError, match="may not see annotations"):
        seqcritic.generate(out, photos, mbr=f"{name}@{instances}", seed=0)
