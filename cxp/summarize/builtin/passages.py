"""Cut a message into passages: runs of statements that can be read on their own."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.cleaning import is_prose, statements
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.markdown import Block, blocks
from cxp.summarize.builtin.words import Cue

LONGEST = 600
_COMFORTABLE = 420  # neighbours on one subject are joined up to this length
_LONGEST_CODE = 160
_LONG_ITEM = 130  # a list whose items average this holds separate points

_CHORES = frozenset(words.phrases(words.CHORE_HEADINGS))
_EXPLAINS = frozenset({Cue.REASON, Cue.ALTERNATIVE, Cue.CONTRAST, Cue.DIAGNOSIS, Cue.CHOICE})


class Passage(Struct, frozen=True):
    text: str
    sentences: tuple[Sentence, ...]
    heading: str = ""
    listed: bool = False  # it is mostly a list

    @property
    def cues(self) -> frozenset[Cue]:
        return frozenset().union(*(sentence.cues for sentence in self.sentences))

    @property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*(sentence.terms for sentence in self.sentences))

    @property
    def dangles(self) -> bool:
        """Whether it opens by pointing at something that came before."""
        return Cue.DANGLING in self.sentences[0].cues


def passages(message: str, pasted: bool = False) -> list[Passage]:
    """The passages of a message, in order. If it may hold `pasted` logs, those are left out."""
    found: list[Passage] = []
    for heading, section in _sections(blocks(message)):
        if pasted:
            section = [b for b in section if b.kind != "paragraph" or is_prose(b.text)]
        for passage in _section(heading, section):
            if found and _belong_together(found[-1], passage):
                found[-1] = joined(found[-1], passage)
            else:
                found.append(passage)
    return found


def joined(first: Passage, second: Passage, gap: str = "\n\n") -> Passage:
    text = first.text + gap + second.text
    return Passage(text, first.sentences + second.sentences, first.heading, first.listed)


def paragraph(sentences: Iterable[Sentence], heading: str = "") -> Passage:
    kept = tuple(sentences)
    return Passage(" ".join(sentence.text for sentence in kept), kept, heading)


def _sections(message: Iterable[Block]) -> Iterator[tuple[str, list[Block]]]:
    sections: list[tuple[str, list[Block]]] = [("", [])]
    for block in message:
        if block.kind == "heading" and not block.text.endswith((".", "。")):
            sections.append((block.text.rstrip(":："), []))
        else:
            kind = "paragraph" if block.kind == "heading" else block.kind
            sections[-1][1].append(Block(kind, block.text))
    return (section for section in sections if not _is_chore(section[0]))


def _is_chore(label: str) -> bool:
    return label.lower().rstrip(":：") in _CHORES


def _section(heading: str, section: list[Block]) -> Iterator[Passage]:
    """Paragraphs, each with the list or the code that it introduces."""
    lead: Block | None = None
    for listed, group in groupby(section, lambda block: block.kind in ("item", "subitem")):
        if listed:
            introduced = lead is not None and lead.text.endswith((":", "："))
            if lead and not introduced:
                yield from _prose(lead.text, heading)
            yield from _list(lead.text if lead and introduced else "", list(group), heading)
            lead = None
            continue
        for block in group:
            if lead:
                yield from _prose(lead.text, heading, block.text if block.kind == "code" else "")
            lead = block if block.kind == "paragraph" else None
    if lead:
        yield from _prose(lead.text, heading)


def _prose(text: str, heading: str, code: str = "") -> Iterator[Passage]:
    kept = statements(text)
    if kept and kept[-1].text.endswith((":", "：")):
        last = kept.pop()
        if code and len(code) <= _LONGEST_CODE and "\n" not in code and "`" not in code:
            kept.append(language.sentence(f"{last.text} `{code.strip()}`"))
        elif _stands_alone(last):
            kept.append(Sentence(last.text[:-1] + ".", last.cues, last.terms))
    return (paragraph(run, heading) for run in _runs(kept))


def _stands_alone(lead: Sentence) -> bool:
    return len(lead.terms) >= 6


def _runs(sentences: list[Sentence]) -> Iterator[list[Sentence]]:
    """Whole sentences, as many at a time as fit."""
    run: list[Sentence] = []
    size = 0
    for sentence in sentences:
        if run and size + len(sentence.text) > LONGEST:
            yield run
            run, size = [], 0
        if len(sentence.text) <= LONGEST:
            run.append(sentence)
            size += len(sentence.text) + 1
    if run:
        yield run


def _list(lead: str, items: list[Block], heading: str) -> Iterator[Passage]:
    if _is_chore(lead):
        return
    opening = statements(lead)
    if lead and not opening and language.cues(lead) & {Cue.OFFER, Cue.NARRATION}:
        return  # choices on offer, or steps that are about to be taken
    points = _points(items)
    sizes = [sum(len(sentence.text) + 3 for sentence in point) for point in points]
    if points and sum(sizes) > _COMFORTABLE and sum(sizes) >= _LONG_ITEM * len(points):
        yield from _prose(lead, heading)
        yield from (paragraph(run, heading) for point in points for run in _runs(point))
    elif points and sum(map(len, (s.text for s in opening))) + sizes[0] <= LONGEST:
        yield _bullets(opening, points, heading)
    else:
        yield from _prose(lead, heading)


def _points(items: list[Block]) -> list[list[Sentence]]:
    """Each item with its subitems, less those that only report an edit."""
    points: list[list[Sentence]] = []
    for item in items:
        kept = statements(item.text)
        if item.kind == "item" or not points:
            points.append([])
        if kept and not _only_reports_an_edit(kept):
            points[-1] += [*kept[:-1], _closed(kept[-1])]
    return [point for point in points if point and not point[-1].text.endswith((":", "："))]


def _closed(sentence: Sentence) -> Sentence:
    if sentence.text.endswith((".", ":", "!", "。", "：", "！", ";", ",")):
        return sentence
    stop = "。" if language.is_chinese(sentence.text) else "."
    return Sentence(sentence.text + stop, sentence.cues, sentence.terms)


def _only_reports_an_edit(item: list[Sentence]) -> bool:
    return Cue.CHANGE in item[0].cues and not any(s.cues & _EXPLAINS for s in item)


def _bullets(opening: list[Sentence], points: list[list[Sentence]], heading: str) -> Passage:
    if len(points) == 1 and not opening:
        return paragraph(points[0], heading)
    text, sentences = paragraph(opening).text, list(opening)
    for point in points:
        line = f"\n- {paragraph(point).text}"
        if len(text) + len(line) > LONGEST:
            break
        text += line
        sentences += point
    return Passage(text.strip(), tuple(sentences), heading, listed=True)


def _belong_together(first: Passage, second: Passage) -> bool:
    size = len(first.text) + len(second.text) + 2
    if size > LONGEST:
        return False
    if Cue.REMEDY in second.sentences[0].cues | language.cues(second.heading):
        return Cue.REMEDY not in first.cues and bool(first.cues & {Cue.DIAGNOSIS, Cue.FAULT})
    if first.heading != second.heading:
        return False
    return second.dangles or (size <= _COMFORTABLE and len(first.terms & second.terms) >= 2)
