"""Cut a message into passages: runs of statements that can be read on their own."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import zip_longest

from msgspec import Struct
from msgspec.structs import replace

from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.cleaning import is_prose, statements, without_connective
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.markdown import Block, blocks
from cxp.summarize.builtin.words import Cue

LONGEST = 600
_COMFORTABLE = 420  # neighbours on one subject are joined up to this length
_SLIGHT = 110  # less of a passage than this is not worth keeping
_LONGEST_CODE = 160
_LONG_ITEM = 130  # a long list whose items average this holds separate points

_FILE_FIRST = re.compile(r"\S{1,120}\.\w{1,5}`?(?::| [—–-]) ")
_DIFF = re.compile(r"^(?:diff --git |@@ -\d)", re.MULTILINE)
_LISTED = ("item", "subitem")
_CHORES = frozenset(words.phrases(words.CHORE_HEADINGS))
_EXPLAINS = frozenset({Cue.REASON, Cue.ALTERNATIVE, Cue.CONTRAST, Cue.DIAGNOSIS, Cue.CHOICE})


class Passage(Struct, frozen=True, dict=True):
    text: str
    sentences: tuple[Sentence, ...]
    heading: str = ""

    @cached_property
    def cues(self) -> frozenset[Cue]:
        return frozenset().union(*[sentence.cues for sentence in self.sentences])

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*[sentence.terms for sentence in self.sentences])

    @cached_property
    def opening(self) -> Sentence:
        """The first statement, past a label such as "In the parser:"."""
        first, *rest = self.sentences
        if not (rest and first.text.endswith((":", "："))) or first.cues & {Cue.FAULT, Cue.CHANGE}:
            return first
        return first if first.states and not _is_idle(first) else rest[0]

    @cached_property
    def dangles(self) -> bool:
        """Whether it opens by pointing at something that came before."""
        first = self.sentences[0]
        return Cue.DANGLING in first.cues or language.lacks_subject(first.text)


def passages(message: str, pasted: bool = False) -> list[Passage]:
    """The passages of a message, in order. If it may hold `pasted` logs, those are left out."""
    if pasted and (diff := _DIFF.search(message)):
        message = message[: diff.start()]
    found: list[Passage] = []
    for heading, section in _sections(blocks(message)):
        if pasted:
            section = [b for b in section if b.kind in ("code", "other") or is_prose(b.text)]
        opens, adjacent = True, True
        for lead, attached in _units(section):
            if opens and not lead and _names_the_subject(heading):
                lead = f"{heading}:"
            made = list(_unit(lead, attached, heading))
            for passage in made:
                passage = _under_heading(heading, passage) if opens else passage
                if found and _belong_together(found[-1], passage, adjacent):
                    found[-1] = joined(found[-1], passage)
                else:
                    found.append(_detached(passage))
                opens, adjacent = False, True
            table = bool(attached) and attached[0].kind == "other"  # the heading is about that
            opens, adjacent = opens and not (made or table), bool(made)
    return found


def _detached(passage: Passage) -> Passage:
    """Mend the opening of a passage that has lost the one before it, if that can be done."""
    first, *rest = passage.sentences
    if Cue.DANGLING not in first.cues:
        return passage
    mended = language.sentence(without_connective(first.text))
    if Cue.DANGLING not in mended.cues:
        text = passage.text.replace(first.text, mended.text, 1)
        return Passage(text, (mended, *rest), passage.heading)
    dispensable = "`" not in first.text and Cue.DIAGNOSIS not in first.cues
    if dispensable and rest and "\n" not in passage.text and not paragraph(rest).dangles:
        return paragraph(rest, passage.heading)
    return passage


def joined(first: Passage, second: Passage, gap: str = "\n\n") -> Passage:
    text = first.text + gap + second.text
    return Passage(text, first.sentences + second.sentences, first.heading)


def paragraph(sentences: Iterable[Sentence], heading: str = "") -> Passage:
    kept = tuple(sentences)
    return Passage(" ".join(sentence.text for sentence in kept), kept, heading)


def abridged(passage: Passage, room: int) -> Passage | None:
    """The passage in so many characters: a list without its brackets, or the start of prose."""
    if len(passage.text) <= room:
        return passage
    if "\n- " in passage.text:
        text = language.without_asides(passage.text)
        return replace(passage, text=text) if len(text) <= room else None
    for count in range(len(passage.sentences) - 1, 0, -1):
        text = passage.text.rpartition(passage.sentences[count].text)[0].rstrip()
        if _SLIGHT <= len(text) <= room and text.endswith((".", "。")):
            return Passage(text, passage.sentences[:count], passage.heading)
    return None


def _under_heading(heading: str, passage: Passage) -> Passage:
    if not _names_the_subject(heading) or len(heading) + len(passage.text) + 2 > LONGEST:
        return passage
    label = language.sentence(f"{heading}:")
    if label.terms <= passage.terms:
        return passage
    return joined(paragraph([label], passage.heading), passage, "\n")


def _names_the_subject(heading: str) -> bool:
    """True of "Leak in the connection pool", but not of "Summary"."""
    if not heading or "?" in heading:
        return False
    label = language.sentence(f"{heading}:")
    needed = 6 if language.is_chinese(heading) else 3
    talk = label.cues & {Cue.NARRATION, Cue.STATUS}
    return language.specific(label.terms) >= needed and not talk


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


def _units(section: list[Block]) -> list[tuple[str, list[Block]]]:
    """Paragraphs, each with the list or the code that it introduces."""
    units: list[tuple[str, list[Block]]] = []
    for block in section:
        lead, attached = units[-1] if units else ("", [])
        introduced = not attached and lead.endswith((":", "："))
        in_a_list = attached and attached[0].kind in _LISTED and block.kind != "other"
        if block.kind == "paragraph":
            units.append((block.text, []))
        elif introduced or in_a_list:
            attached.append(block)
        else:
            units.append(("", [block]))
    return units


def _unit(lead: str, attached: list[Block], heading: str) -> Iterator[Passage]:
    if attached and attached[0].kind in _LISTED:
        return _list(lead, [block for block in attached if block.kind in _LISTED], heading)
    return _prose(lead, heading, attached[0].text if attached else "")


def _prose(text: str, heading: str, code: str = "") -> Iterator[Passage]:
    kept = statements(text)
    if kept and kept[-1].text.endswith((":", "：")):
        last = kept.pop()
        if code and len(code) <= _LONGEST_CODE and "\n" not in code and "`" not in code:
            kept.append(language.sentence(f"{last.text} `{code.strip()}`"))
        elif _stands_alone(last):
            kept.append(_closed(replace(last, text=last.text[:-1]), "."))
    return (paragraph(run, heading) for run in _runs(kept))


def _stands_alone(lead: Sentence) -> bool:
    last = lead.text[:-1].rpartition(" ")[2]
    finished = last not in language.STOP and not last.endswith("ing")
    return lead.states and finished and language.specific(lead.terms) >= 5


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
    opening = statements(lead)
    if _is_chore(lead) or (not opening and language.cues(lead) & {Cue.OFFER, Cue.NARRATION}):
        return  # choices on offer, or steps that are about to be taken
    if len(opening) == 1 and _is_idle(opening[0]) and not items[0].text[:1].islower():
        heading = f"{heading} {opening.pop().text}"  # "Two details:" only counts for its cues
    if Cue.PROPOSAL in language.cues(lead):
        heading = f"{heading} {lead}"
    points = _points(items)
    if (
        points
        and opening
        and not _are_separate(points)
        and _size(opening) + _size(points[0]) < LONGEST
    ):
        yield _bullets(opening, points, heading)
    else:
        yield from _prose(lead, heading)
        yield from (paragraph(run, heading) for point in points for run in _runs(point))


def _is_idle(lead: Sentence) -> bool:
    return language.specific(lead.terms) < 2 and not language.names_code(lead.text)


def _size(sentences: list[Sentence]) -> int:
    return sum(len(sentence.text) + 3 for sentence in sentences)


def _are_separate(points: list[list[Sentence]]) -> bool:
    """Whether the items are long statements that do not need the line above them."""
    size = sum(map(_size, points))
    whole = all(not paragraph(point).dangles for point in points[:2])
    return whole and size > _COMFORTABLE and size >= _LONG_ITEM * len(points)


def _points(items: list[Block]) -> list[list[Sentence]]:
    """Each item with its subitems, less those that only report an edit."""
    points: list[list[Sentence]] = []
    for item, following in zip_longest(items, items[1:], fillvalue=Block("item", "")):
        kept = statements(item.text)
        introduces = f" the {item.text.rpartition(' ')[2]} " in following.text
        if item.kind == "item" or not points:
            points.append([])
        if kept and (introduces or not _only_reports_an_edit(kept)):
            points[-1] += [*kept[:-1], _closed(kept[-1], ":" if _is_a_path(kept) else ".")]
    return [p for p in points if p and not p[-1].text.endswith((":", "：")) and not _is_a_path(p)]


def _is_a_path(point: list[Sentence]) -> bool:
    return len(point) == 1 and " " not in point[0].text and point[0].text.isascii()


def _closed(sentence: Sentence, stop: str) -> Sentence:
    if sentence.text.endswith((".", ":", "!", "。", "：", "！", ";", ",")):
        return sentence
    return replace(
        sentence, text=sentence.text + ("。" if language.is_chinese(sentence.text) else stop)
    )


def _only_reports_an_edit(item: list[Sentence]) -> bool:
    file = _FILE_FIRST.match(item[0].text)
    cues = language.cues(item[0].text[file.end() :]) if file else item[0].cues
    return Cue.CHANGE in cues and not any(sentence.cues & _EXPLAINS for sentence in item)


def _bullets(opening: list[Sentence], points: list[list[Sentence]], heading: str) -> Passage:
    text, sentences = paragraph(opening).text, list(opening)
    for point in points:
        line = f"\n- {paragraph(point).text}"
        if len(text) + len(line) > LONGEST:
            break
        text += line
        sentences += point
    return Passage(text.strip(), tuple(sentences), heading)


def _belong_together(first: Passage, second: Passage, adjacent: bool) -> bool:
    size = len(first.text) + len(second.text) + 2
    if size > LONGEST:
        return False
    if Cue.REMEDY in second.sentences[0].cues | language.cues(second.heading) and (
        second.heading == first.heading or language.specific(language.terms(second.heading)) == 0
    ):
        return Cue.REMEDY not in first.cues and bool(first.cues & {Cue.DIAGNOSIS, Cue.FAULT})
    if not second.heading.startswith(first.heading) or (second.heading and not first.heading):
        return False
    if second.dangles:
        return adjacent
    if not adjacent or second.cues & {Cue.PROCESS, Cue.PERSONAL, Cue.PROPOSAL}:
        return False
    if first.heading and first.text.startswith(f"{first.heading}:"):
        return first.heading == second.heading  # the author put them under one name
    return size <= _COMFORTABLE and language.specific(first.terms & second.terms) >= 2
