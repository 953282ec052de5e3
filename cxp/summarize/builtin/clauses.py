"""Cut a sentence into the runs of clauses that could serve as a title."""

import re
from collections.abc import Iterator

from cxp.summarize.builtin import language, words
from cxp.summarize.builtin.words import Cue

COMFORTABLE = 80
FILE = re.compile(r"`?[\w./-]{1,120}\.[a-z]{1,5}`?")
LEADING_ON = tuple(f" {word}" for word in words.phrases(words.LEADING_ON))
# What sets a claim apart from its background.
POINTED = frozenset(
    {Cue.FAULT, Cue.LIMIT, Cue.TRAP, Cue.DEBT, Cue.ABSENCE}
    | {Cue.CHANGED, Cue.RULE, Cue.CHOICE, Cue.ALTERNATIVE}
)

_LABELS = frozenset(words.phrases(words.LABELS))
_SUBORDINATE = frozenset(words.phrases(words.SUBORDINATE))
_CONJUNCTIONS = frozenset(words.phrases(words.CONJUNCTIONS))
_JOINTS = _CONJUNCTIONS.union(words.phrases(words.PREPOSITIONS))
_COMMAS = (", ", ", and ", "，")
_CAUSE = -1.2  # the cost of a clause that is announced as the cause

_CLAUSE_END = re.compile(
    r" [—–-] (?:but )?|[:;] |, (?:so |but |and |because )?| because |[，：；]|——"
)
_TRAILS = re.compile(r"(?:which|then|[a-z]{3,20}ing) ")
_PAIR = re.compile(r"\b(?:both|between|either)\b(?!.*\b(?:and|or)\b)")
_CITED = re.compile(rf"(?::| —) {FILE.pattern}$")
_FRAME = re.compile(
    r"(?:(?:the|this) (?:[\w-]{1,20} ){0,2}"
    r"(?:(?:issue|problem|cause|bug|reason|explanation|fix|change) (?:is|was) (?:that |to )?"
    r"|(?:is|was|shows|means|indicates) that )"
    r"|(?:it )?turns out (?:that )?|a bug where |note that |remember (?:that |to )"
    r"|(?:but|and|so|also|then|now(?! that)) )",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"[Tt]h(?:e [\w -]{1,30} (?:is|was)|(?:is|e \w+) (?:was )?(?:occur|happen)\w*)"
)


def options(sentence: str, limit: int) -> Iterator[tuple[float, str]]:
    """Runs of whole clauses that fit, each with a cost for what it leaves out."""
    text = _CITED.sub("", language.without_asides(sentence).rstrip(".!:。！：～ "))
    ends = list(_CLAUSE_END.finditer(language.masked(text)))[:4]
    starts = [0, *(end.end() for end in ends)]
    stops = [*(end.start() for end in ends), len(text)]
    parts = [text[start:stop] for start, stop in zip(starts, stops, strict=True)]
    joints = [*(end[0] for end in ends), ""]
    cost = 0.0
    for n, (part, joint) in enumerate(zip(parts, joints, strict=True)):
        if joint and is_label(part):
            cost = _CAUSE if Cue.DIAGNOSIS in language.cues(part) else cost
            continue
        yield from ((cost + more, run) for more, run in _runs(parts[n:], joints[n:], limit))
        if joint == ": " and Cue.ALL_CLEAR in language.cues(part):
            return  # what follows "Not a bug:" is not so
        if joint == ", so " and _FRAME.match(part) and Cue.DIAGNOSIS in language.cues(part):
            return  # the effect is no title once the cause is named
        cost = _late_start(part, joint, after_an_edit=Cue.CHANGE in language.cues(parts[0]))


def _late_start(skipped: str, joint: str, after_an_edit: bool) -> float:
    """The cost of starting after a joint."""
    if joint in _COMMAS:
        if skipped.lower().startswith(("instead of ", "since ")):
            return 0.9
        return 2.2 if is_subordinate(skipped) else 3.2
    turns = joint.endswith("but ") or (joint in (", so ", " — ") and after_an_edit)
    if turns and not language.cues(skipped) & POINTED:
        return 0.4  # only the background is left out
    is_a_tag = skipped.count(" ") < 3 and not language.names_code(skipped)  # "Parser:"
    return 0.0 if is_a_tag and joint in (": ", " — ") else 1.5


def _runs(parts: list[str], joints: list[str], limit: int) -> Iterator[tuple[float, str]]:
    """The first clause, the first two, and so on, until they have to be cut."""
    frame = _FRAME.match(parts[0])
    named = _CAUSE if frame and Cue.DIAGNOSIS in language.cues(frame[0]) else 0.0
    parts = [parts[0][frame.end() if frame else 0 :], *parts[1:]]
    run = ""
    for part, joint, following in zip(parts, joints, [*parts[1:], ""], strict=True):
        shown = len(run)
        run += part
        if size(run) > limit:
            for cost, head in _cuts(run, limit):
                if not shown or language.sentence(head[shown:]).states:
                    yield named + cost + _too_long(head), head
            return
        cost = _early_stop(part, joint, following) + 3.0 * run.endswith(LEADING_ON)
        yield named + cost + _too_long(run), run.strip()
        if named and joint == ", so ":
            return  # the cause has been named; the rest is its effect
        run += joint


def _too_long(text: str) -> float:
    return 0.03 * max(size(text) - COMFORTABLE, 0)


def _early_stop(clause: str, joint: str, following: str) -> float:
    """The cost of stopping at a joint."""
    if joint.endswith("but "):  # the point comes after it, unless it has been made
        made = language.cues(clause) & {Cue.LIMIT, Cue.FAULT}
        return 0.6 if made and not language.cues(following) & POINTED else 3.0
    if joint in (" because ", ", because "):
        return 0.5
    if joint not in _COMMAS:
        return 0.0
    if _TRAILS.match(following) and language.sentence(clause).states:
        return 0.2
    in_a_series = following.startswith("or ") or min(clause.count(" "), following.count(" ")) < 2
    return 3.0 if is_subordinate(clause) or (in_a_series and clause.isascii()) else 0.9


def _cuts(clause: str, limit: int) -> Iterator[tuple[float, str]]:
    """A long clause up to a preposition or a conjunction."""
    for word in re.finditer(r" (\w+)(?= )", language.masked(clause)[: limit + 20]):
        head, rest = clause[: word.start()], clause[word.start() :]
        last = head.rpartition(" ")[2]
        unfinished = last in language.STOP or head.endswith((*LEADING_ON, "ing", "ly", "ed"))
        if (
            word[1] not in _JOINTS
            or unfinished
            or _PAIR.search(head)
            or not 35 <= size(head) <= limit
        ):
            continue
        loses_the_point = Cue.LIMIT in language.cues(rest) - language.cues(head)
        if word[1] in _CONJUNCTIONS:
            yield 0.6 + 1.5 * loses_the_point, head
        elif not language.is_action(last):
            yield 2.0 + 1.5 * loses_the_point, head


def is_label(clause: str) -> bool:
    """Whether it is like "Root cause" or "The error is clear", or only the name of a file."""
    if clause.lower() in _LABELS or _ANNOUNCES.fullmatch(clause) or FILE.fullmatch(clause):
        return True
    if "`" in clause or len(clause) > 40 or clause.lower().startswith(("no", "false")):
        return False
    return not language.specific(language.terms(clause))


def is_subordinate(clause: str) -> bool:
    return clause.partition(" ")[0].lower() in _SUBORDINATE or clause.startswith(
        ("若", "如果", "即使", "導致", "导致", "因為", "因为", "否則", "否则")
    )


def size(text: str) -> int:
    return (len(text) + language.width(text)) // 2 - text.count("`")
