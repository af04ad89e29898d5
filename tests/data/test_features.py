import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import seqcritic
from seqcritic.data.features import FeatureCache
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.io.images import open_photo
from seqcritic.models.hardware import Hardware
from seqcritic.models.image_encoders import open_encoder
from tiny_encoders import SMALL, SQUARE, VISION

FP32 = Hardware.choose("cpu", "fp32")


class Counting:
    revision = None
    """A photo's feature is its grey level."""

    def __init__(self, key, fail_after=None):
        self.key, self.seen, self.fail_after = key, 0, fail_after

    def __call__(self, images):
        if self.seen == self.fail_after:
            raise KeyboardInterrupt
        self.seen += len(images)
        return np.array([np.full((2, 3), image.getpixel((0, 0))[0]) for image in images], "f2")


@pytest.fixture
def examples(tmp_path):
    for level in range(20):
        Image.new("L", (4, 4), level).save(tmp_path / f"{level}.png")
    return [Example(n, tmp_path / f"{n}.png", place=f"a.csv:{n + 2}") for n in range(20)]


def levels(encoder, examples):
    cache = FeatureCache(encoder)
    cache.check(examples)
    cache.fill()
    return cache[examples][:, 1, 2].tolist()


def test_the_cache_resumes_and_follows_content(examples, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        levels(Counting(tmp_path.name, fail_after=8), examples)
    encoder = Counting(tmp_path.name)
    assert levels(encoder, examples) == list(range(20))
    assert encoder.seen == 12

    Image.new("L", (4, 4), 99).save(examples[0].source)
    renamed = Example("x", examples[1].source.rename(tmp_path / "x.png"))
    assert levels(encoder, [examples[0], renamed]) == [99, 1]
    assert encoder.seen == 13


@pytest.mark.parametrize("name", ["rows.bin", "keys.bin"])
def test_a_cut_off_cache_mends_itself(examples, tmp_path, name):
    encoder = Counting(tmp_path.name)
    levels(encoder, examples)
    file = FeatureCache(encoder).folder / name
    file.write_bytes(file.read_bytes()[:101])
    assert levels(encoder, examples[::-1]) == list(range(20))[::-1]
    assert levels(Counting(tmp_path.name, fail_after=0), examples) == list(range(20))


def test_two_writers_share_one_cache(examples, tmp_path):
    first, second = (FeatureCache(Counting(tmp_path.name)) for _ in range(2))
    first.check(examples[:12])
    second.check(examples[5:])
    first.fill()
    second.fill()
    assert first[examples[:12]][:, 0, 0].tolist() == list(range(12))
    assert second[examples[5:]][:, 0, 0].tolist() == list(range(5, 20))


def test_all_unreadable_photos_are_listed_before_any_is_encoded(examples, tmp_path):
    examples[3].source.write_text("<html>")
    noise = np.random.default_rng(0).integers(0, 255, (99, 99), np.uint8)
    Image.fromarray(noise).save(examples[15].source, "JPEG")
    examples[15].source.write_bytes(examples[15].source.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"a.csv:5: .*3.png: not a pic.*\n.*a.csv:17: .*trunc"):
        levels(Counting(tmp_path.name, fail_after=0), examples)


def test_photos_open_as_a_viewer_shows_them(tmp_path):
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    Image.fromarray(np.full((2, 2), 0x4000, np.uint16)).save(tmp_path / "deep.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("CMYK", (8, 2)).save(tmp_path / "turned.jpg", exif=exif)
    assert open_photo(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)
    assert open_photo(tmp_path / "deep.png").getpixel((0, 0)) == (64, 64, 64)
    assert open_photo(tmp_path / "turned.jpg").size == (2, 8)


BOTH = {"vision_config": VISION, "text_config": SMALL}
CROPPED = {"size": {"shortest_edge": 36}, "crop_size": {"height": 32, "width": 32}}
FAMILIES = {
    "Dinov2": (VISION, "Bit", CROPPED),
    "ViT": (VISION, "ViT", SQUARE),
    "CLIP": (BOTH, "CLIP", CROPPED),
    "Siglip": (BOTH, "Siglip", SQUARE),
    "ResNet": (
        {"embedding_size": 8, "hidden_sizes": [8, 8], "depths": [1, 1]},
        "ConvNext",
        {"size": {"shortest_edge": 32}},
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_encoded_with_its_own_preprocessing(tmp_path, family):
    sizes, processor_name, steps = FAMILIES[family]
    model = getattr(transformers, f"{family}Model")(
        getattr(transformers, f"{family}Config")(**sizes)
    )
    kind = getattr(transformers, f"{processor_name}ImageProcessorPil")
    processor = kind(**steps, image_mean=[0.1, 0.5, 0.9], image_std=[0.2, 0.3, 0.4])
    model.eval().save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 255, (50, 70, 3), np.uint8))

    with torch.no_grad():
        vision = getattr(model, "vision_model", model)
        output = vision(**processor(images=image, return_tensors="pt"))
    hidden = output.last_hidden_state[0]
    patches = hidden.permute(1, 2, 0) if family == "ResNet" else hidden[-16:].view(4, 4, 8)
    summary = patches.mean((0, 1)) if family == "ResNet" else hidden[0]
    summary = output.pooler_output[0] if family == "Siglip" else summary
    cells = [patches[r : r + 2, c : c + 2].mean((0, 1)) for r in (0, 2) for c in (0, 2)]
    encoder = open_encoder(str(tmp_path), 2, FP32)
    found = encoder([image, Image.new("RGB", (9, 3)), Image.new("RGB", (1, 1))])[0]
    np.testing.assert_allclose(found, torch.stack([summary, *cells]), rtol=2e-3, atol=1e-4)

    kind(**steps).save_pretrained(tmp_path)
    assert open_encoder(str(tmp_path), 2, FP32).key != encoder.key
    with pytest.raises(InputError, match="has changed"):
        open_encoder(str(tmp_path), 2, FP32, encoder.revision)


def test_an_encoder_that_lacks_weights_is_refused(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**VISION)).save_pretrained(tmp_path)
    transformers.ViTConfig(**{**VISION, "num_hidden_layers": 2}).save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil(**SQUARE).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="has no weights for"):
        open_encoder(str(tmp_path), 2, FP32)([Image.new("RGB", (8, 8))])


def test_a_run_keeps_an_encoder_that_came_from_a_folder(shapes, tmp_path):
    config = transformers.ViTConfig(**VISION)
    processor = transformers.ViTImageProcessorPil(size={"height": 32, "width": 32})
    for part in (transformers.ViTModel(config), processor):
        part.save_pretrained(tmp_path / "vit")
    sets = {"model.encoder": str(tmp_path / "vit"), "model.width": 8, "cross-entropy.max_steps": 1}
    seqcritic.train(shapes, tmp_path / "a", recipe="cross-entropy", overrides=sets)
    Image.new("RGB", (40, 40), "red").save(photo := tmp_path / "new.png")
    shutil.rmtree(tmp_path / "vit")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert len(seqcritic.generate(moved, photo)) == 1
    options = {"recipe": "mixer", "overrides": ["mixer.max_steps=1"]}
    seqcritic.train(None, tmp_path / "c", start_from=moved, **options)
    assert (tmp_path / "c/base/model.safetensors").exists()
