"""Choose a title: the clause of a text that best says what it is about."""

import re
from collections.abc import Iterator, Sequence

from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.cleaning import without_opener
from cxp.summarize.builtin.markdown import blocks
from cxp.summarize.builtin.words import Cue

LONGEST = 80
_STRETCHED = 116  # a whole clause of this length is better than a shorter one that is cut
_HEADLINE = 3.0  # the merit of a heading that will do as it is
_BEST_LIKELY = 4.6  # few clauses have more merit, so dearer ones are not worth weighing
_GOOD_ENOUGH = 1.7  # later sentences are not looked at once a title has this merit

_LABELS = frozenset(words.phrases(words.LABELS))
_SUBORDINATE = frozenset(words.phrases(words.SUBORDINATE))
_JOINTS = frozenset(words.phrases(f"{words.CONJUNCTIONS}, {words.PREPOSITIONS}"))
_CLAUSAL = frozenset(words.phrases(words.CONJUNCTIONS))
_PRONOUNS = frozenset(
    {"it", "this", "them", "they", "these", "those", "here", "your", "their", "lines"}
)
_ELSEWHERE = frozenset({"same", "their", "those", "this"})
_LEADING_ON = tuple(f" {word}" for word in words.phrases(words.LEADING_ON))
_PLACES = ("In ", "On ", "At ")
_COMMAS = (", ", ", and ", "，")

_CLAUSE_END = re.compile(r" [—–-] |[:;] |, (?:so |but |and |because )?| because |[，：；]|——")
_ASIDE = re.compile(r"(`[^`]{1,300}`)| \([^()]{1,200}\)|（[^（）]{1,200}）")
_FRAME = re.compile(
    r"(?:the (?:[\w-]{1,20} ){0,2}"
    r"(?:issue|problem|cause|bug|reason|explanation|fix|change) (?:is|was) "
    r"(?:that |to )?|(?:it )?turns out (?:that )?|a bug where |note that |remember (?:that |to )"
    r"|(?:but|and|so|also|now(?! that)) )",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(r"[Tt]he [\w -]{1,30} (?:is|was)")
_FILE = re.compile(r"`?[\w./-]{1,120}\.[a-z]{1,5}`?")
_CITED = re.compile(rf"(?::| —) {_FILE.pattern}$")
_SUBJECTLESS = re.compile(r"[Nn]o(?:w| longer) ")
_OPENS_MIDWAY = re.compile(r"(?:is|are|was|were|has|have|does|can|will|[a-z]{2,20}(?:ing|ed)) ")
_TELLING = frozenset({Cue.FAULT, Cue.LIMIT, Cue.CHANGED, Cue.RULE, Cue.CHOICE, Cue.ALTERNATIVE})
_VAGUE = frozenset(
    {Cue.DANGLING, Cue.PERSONAL, Cue.HEDGE, Cue.BACKWARD, Cue.NARRATION, Cue.PROCESS, Cue.ALL_CLEAR}
)


def title_of(text: str) -> str:
    """A title for a memory that was written without one."""
    prose = [block for block in blocks(text[:2000]) if block.text and block.kind != "code"]
    if prose and prose[0].kind == "heading" and prose[0].text.lower() not in _LABELS:
        return shortened(prose[0].text)
    sentences = [without_opener(s) for b in prose for s in language.split_sentences(b.text)]
    return best_title(sentences, LONGEST + 4)[1] or shortened(" ".join(text.split()))


def best_title(sentences: Sequence[str], limit: int = _STRETCHED) -> tuple[float, str]:
    """The best title in the first sentences, and its merit: above 1 if it reads well."""
    if len(sentences) > 1:
        lead, item, *rest = sentences
        if lead.endswith("?") and item.startswith("Because "):
            return _HEADLINE, shortened(f"{lead} {item}".replace("`", "").rstrip("."), limit)
        if lead.endswith(":") and lead[:-1].endswith(_LEADING_ON):  # "It now:", and then a list
            sentences = [f"{lead[:-1]} {item[0].lower()}{item[1:]}", *rest]
        elif headline := _headline(lead):
            return _HEADLINE, headline
    best = (-9.0, "")
    for position, sentence in enumerate(sentences[:3]):
        names_the_cause = position and Cue.DIAGNOSIS in language.cues(sentence)
        if best[0] >= _GOOD_ENOUGH and not names_the_cause:
            continue
        delay = 0.0 if names_the_cause else 1.1 * position
        for cost, clause in sorted(_clauses(sentence, limit), key=lambda option: option[0]):
            if cost and best[0] >= _BEST_LIKELY - cost:
                break
            merit = _merit(clause) - cost - delay
            if merit > best[0]:
                best = merit, clause
    return best[0], language.capitalized(best[1]).replace("`", "")


def _headline(sentence: str) -> str:
    """The author's own name for what follows, as in "Deadlock on shutdown:"."""
    if not sentence.endswith(":"):
        return ""
    text = _ASIDE.sub(lambda match: match[1] or "", sentence[:-1])
    if text.count(" ") < 2 and "`" not in sentence:  # too short to spare what is in brackets
        text = sentence[:-1]
    tag, _, rest = text.partition(": ")
    said = language.sentence(rest if rest and (tag.isupper() or _is_label(tag)) else text)
    if said.cues & _VAGUE or _is_subordinate(said.text) or _FILE.fullmatch(said.text):
        return ""
    needed = 2 if Cue.FAULT in said.cues else 3
    if len(said.text) > LONGEST or language.specific(said.terms) < needed or _FRAME.match(text):
        return ""
    return language.capitalized(said.text).replace("`", "")


def shortened(text: str, limit: int = LONGEST) -> str:
    """The text, cut at a word with an ellipsis if it is too long."""
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    return (head.rpartition(" ")[0] if " " in head[limit // 2 :] else head).rstrip(",;:") + "…"


def _clauses(sentence: str, limit: int) -> Iterator[tuple[float, str]]:
    """Runs of whole clauses that fit, each with a cost for what it leaves out."""
    text = _ASIDE.sub(lambda match: match[1] or "", sentence).rstrip(".!:。！：～ ")
    text = _CITED.sub("", text)
    ends = list(_CLAUSE_END.finditer(language.masked(text)))[:4]
    starts = [0, *(end.end() for end in ends)]
    stops = [*(end.start() for end in ends), len(text)]
    parts = [text[start:stop] for start, stop in zip(starts, stops, strict=True)]
    joints = [*(end[0] for end in ends), ""]
    cost = 0.0
    for n, part in enumerate(parts):
        if joints[n] and _is_label(part):
            if _FILE.fullmatch(part) and _SUBJECTLESS.match(parts[n + 1]):  # "a.py: now uses"
                told = f"{part} {parts[n + 1][0].lower()}{parts[n + 1][1:]}"
                yield from _runs([told, *parts[n + 2 :]], joints[n + 1 :], limit)
            continue
        yield from ((cost + more, run) for more, run in _runs(parts[n:], joints[n:], limit))
        if joints[n] == ": " and Cue.ALL_CLEAR in language.cues(part):
            return  # what follows "Not a bug:" is not so
        if n or not _is_a_tag(part, joints[n]):
            cost = 1.8 if joints[n] in _COMMAS else 0.6 if joints[n] == ", but " else 1.3


def _runs(parts: list[str], joints: list[str], limit: int) -> Iterator[tuple[float, str]]:
    """The first clause, the first two, and so on, until they have to be cut."""
    frame = _FRAME.match(parts[0])
    parts = [parts[0][frame.end() if frame else 0 :], *parts[1:]]
    run = ""
    for part, joint, following in zip(parts, joints, [*parts[1:], ""], strict=True):
        shown = len(run)
        run += part
        if _size(run) > limit:
            cuts = _cuts(run, limit)
            yield from (c for c in cuts if not shown or language.sentence(c[1][shown:]).states)
            return
        cost = _unfinished(part, joint, following) + 3.0 * run.endswith(_LEADING_ON)
        yield cost + 0.04 * max(_size(run) - LONGEST, 0), run.strip()
        if frame and joint == ", so ":
            return  # the cause has been named; the rest is its effect
        run += joint


def _unfinished(clause: str, joint: str, following: str) -> float:
    """The cost of stopping at a joint."""
    if joint == ", but ":  # the point comes after it
        return 3.0 if following.startswith(("not ", "never ", "only ")) else 2.2
    if joint in (" because ", ", because "):
        return 0.3
    if joint not in _COMMAS:
        return 0.0
    in_a_series = following.startswith("or ") or min(clause.count(" "), following.count(" ")) < 2
    return 3.0 if _is_subordinate(clause) or (in_a_series and clause.isascii()) else 0.9


def _is_label(clause: str) -> bool:
    """Whether it is like "Root cause" or "The error is clear", or only the name of a file."""
    if clause.lower() in _LABELS or _ANNOUNCES.fullmatch(clause) or _FILE.fullmatch(clause):
        return True
    if "`" in clause or len(clause) > 40 or clause.lower().startswith(("no", "false")):
        return False
    return not language.specific(language.terms(clause))


def _is_a_tag(clause: str, joint: str) -> bool:
    """Whether it is like "Parser:" in front of the statement itself."""
    return joint in (": ", " — ") and clause.count(" ") < 3 and not language.names_code(clause)


def _is_subordinate(clause: str) -> bool:
    return clause.partition(" ")[0].lower() in _SUBORDINATE or clause.startswith(
        ("若", "如果", "即使", "導致", "导致", "因為", "因为")
    )


def _cuts(clause: str, limit: int) -> Iterator[tuple[float, str]]:
    """A long clause up to a preposition or a conjunction; failing that, up to an ellipsis."""
    for word in re.finditer(r" (\w+)(?= )", language.masked(clause)[: limit + 20]):
        head = clause[: word.start()]
        if (
            word[1] in _JOINTS
            and 35 <= _size(head) <= limit
            and _ends_well(head)
            and not head.endswith("ed")
            and (word[1] in _CLAUSAL or not language.is_action(head.rpartition(" ")[2]))
        ):
            yield (
                0.6 + 1.8 * (word[1] not in _CLAUSAL) + 1.5 * _loses_the_point(clause[len(head) :]),
                head,
            )
    yield 3.0, shortened(clause.replace("`", ""))


def _loses_the_point(rest: str) -> bool:
    return any(
        word in rest for word in (" without ", " not ", "n't ", " never ", " unless ", " only ")
    )


def _ends_well(head: str) -> bool:
    last = head.rpartition(" ")[2]
    if head.endswith(_LEADING_ON):
        return False
    return last not in language.STOP and not last.endswith(("ing", "ly", "except"))


def _size(text: str) -> int:
    return (len(text) + language.width(text)) // 2 - text.count("`")


def _merit(clause: str) -> float:
    """A good title is specific, is a whole statement, and points at nothing outside itself."""
    said, sequence = language.sentence(clause), language.tokens(language.masked(clause))
    specific = language.specific(said.terms)
    if language.is_chinese(clause):
        specific //= 2  # each word is in two pairs of characters
    leans = _is_subordinate(clause) and not (clause.startswith(_PLACES) and said.states)
    return (
        0.5 * min(specific, 5)
        + 0.1 * min(specific, 8)
        - 1.5 * (specific < 3)
        + 0.4 * language.names_code(clause)
        - 3.0 * bool(_FILE.fullmatch(clause))
        + 0.8 * bool(said.cues & _TELLING)
        + 0.5 * (Cue.FAULT in said.cues)
        - 2.0 * (not said.states and not (Cue.FAULT in said.cues and specific >= 3))
        - 2.0 * bool(said.cues & _VAGUE)
        - 2.0 * (language.lacks_subject(clause) or _OPENS_MIDWAY.match(clause) is not None)
        - 1.3 * bool(_PRONOUNS.intersection(sequence[:5]) or _ELSEWHERE.intersection(sequence))
        - 2.0 * (leans and ", " not in clause and "，" not in clause)
        - 0.7 * leans
    )
