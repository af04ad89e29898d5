"""Reading data and splitting it, in one call."""

from seqcritic.formats import alignment
from seqcritic.formats.columns import Columns
from seqcritic.formats.corpus import read_corpus
from seqcritic.formats.dataset import read_dataset
from seqcritic.formats.layouts import Reading
from seqcritic.formats.unreferenced import read_unreferenced


def load_dataset(data, images=None, columns=None, *, encoding="utf-8", split_seed=0, **options):
    reading = Reading(columns or Columns(), encoding)
    return read_dataset(data, reading, images, **options).split(split_seed)


def load_corpus(data, task, columns=None, *, encoding="utf-8", separate_rows=False):
    return read_corpus(data, task, Reading(columns or Columns(), encoding, separate_rows)).split()


def load_unreferenced(data, task, *, encoding="utf-8"):
    return read_unreferenced(data, task, Reading(encoding=encoding)).split()


def align(outputs, references, encoding="utf-8"):
    return alignment.align(outputs, references, Reading(encoding=encoding))
