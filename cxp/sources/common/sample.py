"""Look at the start of a file, to tell its format."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cxp.sources.common import database
from cxp.sources.common.contract import Sample, Unreadable
from cxp.sources.common.streams import document, opened
from cxp.sources.common.values import objects, parsed

TEXT_BYTES = 1 << 16
# Most formats show in a few lines, but bookkeeping of unknown types can come first.
LINE_COUNTS = (8, 1000)
LONGEST_LINE = 1 << 22
LARGEST_DOCUMENT = 1 << 28


def samples(path: Path) -> Iterator[Sample]:
    """Ever longer samples; at least one."""
    if database.is_database(path):
        yield Sample(path, tables=database.inspect(path, database.tables))
        return
    with opened(path) as file:
        text = file.read(TEXT_BYTES).decode("utf-8", "replace")
    if not text.strip():
        yield Sample(path, fault="the file is empty", empty=True)
        return
    for count in LINE_COUNTS:
        with opened(path) as file:
            lines = islice((line for line in file if not line.isspace()), count)
            values = [_object(line) for line in lines]
        records = objects(values)
        if len(records) * 2 <= len(values) and text.lstrip()[0] in "{[":
            yield _of_document(Sample(path, records=records))
        else:
            yield Sample(path, text=text, records=records)
        if len(values) < count or not (records or path.suffix == ".jsonl"):
            return


def _object(line: bytes) -> object:
    return parsed(line) if len(line) < LONGEST_LINE and line.lstrip()[:1] == b"{" else None


def _of_document(lines: Sample) -> Sample:
    if lines.path.stat().st_size > LARGEST_DOCUMENT:
        return lines
    try:
        whole = document(lines.path)
    except Unreadable as error:
        return Sample(lines.path, records=lines.records, fault=str(error))
    return Sample(lines.path, records=objects(whole if isinstance(whole, list) else [whole]))
