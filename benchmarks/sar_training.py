"""What the SAR benchmarks that train share."""

from benchmarks.harness import real_data
from edge.sar import ReadOptions
from edge.sar.labels import read_labelled
from trainer.sar.data.atlas import Example
from trainer.sar.data.corpus import class_names, read_examples
from trainer.sar.settings import SarSettings


def load(relative: str, settings: SarSettings) -> tuple[list[Example], tuple[str, ...]]:
    items = read_labelled([real_data(f"sar/{relative}")])
    classes = class_names(items)
    return read_examples(items, settings.details(classes), ReadOptions()), classes
