"""What the rest of the session says about a passage: repeated, withdrawn, or only an echo."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from cxp.model import Memory, Turn
from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.exchanges import Exchange
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.overlap import Texts
from cxp.summarize.builtin.words import Cue

_RESTATED = 0.4  # of the shorter passage's terms
_ECHO = 0.5  # of a passage's terms, found in what cxp recalled
_IDLE_ECHO = 0.25  # the same, when the agent did no work that it could have learnt from
_RECALLED = 1200  # characters compared at a time: a whole pool has every word in it
_REACH = 20  # diagnoses that a retraction looks back over
_UNDO_REACH = 60  # passages that a removal looks back over

_FILE_NAME = re.compile(r"[\w-]{1,80}\.[a-z]{1,5}\b")
# "Removed the retry loop" and ", no retry loop," but not ", no row is lost".
_REMOVED = re.compile(
    r"(?:\b(?:[Rr]emoved|[Rr]everted|[Dd]ropped|[Dd]eleted|no longer (?:use|need)s?)"
    r"|[—,] no(?= \S{1,40} \S{1,40}[,.])) ([^.,;:—\n]{5,60})"
)
_LASTING = frozenset({Cue.DIAGNOSIS, Cue.CHOICE, Cue.REMEDY, Cue.RULE, Cue.RISK})
_MENDED = frozenset({Cue.CHANGE, Cue.CHANGED, Cue.CHOICE})
_MEASURES = _MENDED | {Cue.REMEDY, Cue.ALTERNATIVE, Cue.REASON}


def without_echoes(found: Sequence[Candidate], turns: Sequence[Turn]) -> Iterator[Candidate]:
    """Leave out what the agent only repeats from cxp."""
    recalls = [(at, turn.text) for at, turn in enumerate(turns) if turn.kind == "recall"][::-1]
    recalled = Texts()
    for candidate in found:
        while recalls and recalls[-1][0] < candidate.turn:
            text = recalls.pop()[1].replace("\\n", " ")  # it may be JSON
            for at in range(0, len(text), _RECALLED // 2):
                recalled.add(language.terms(text[at : at + _RECALLED]))
        if not (recalled.sizes and _is_echo(candidate, recalled)):
            yield candidate


def _is_echo(candidate: Candidate, recalled: Texts) -> bool:
    share = recalled.covers(candidate.terms)
    if candidate.voice in ("rule", "wish"):
        return share > 0.8
    limit = _ECHO if candidate.exchange.worked else _IDLE_ECHO
    return Cue.RECALLED in candidate.cues or share >= limit


def restatements(found: Sequence[Candidate]) -> Counter[int]:
    """For each candidate, by position, how many passages of other turns say much the same."""
    counts: Counter[int] = Counter()
    texts = Texts()
    for at, candidate in enumerate(found):
        for other, shared in texts.shared(candidate.terms).items():
            if shared < 4 or found[other].turn == candidate.turn:
                continue
            if shared >= _RESTATED * min(len(candidate.terms), texts.sizes[other]):
                counts.update((at, other))
        texts.add(candidate.terms)
    return counts


def withdrawn(found: Sequence[Candidate], spans: Sequence[Exchange]) -> set[int]:
    """The positions of diagnoses that were refuted, taken back or left behind."""
    claims = [at for at, candidate in enumerate(found) if _is_claim(candidate)]
    gone = {at for at in claims if found[at].exchange.refuted}
    for turn, doubt in (doubt for exchange in spans for doubt in exchange.doubts):
        end = bisect_left(claims, turn, key=lambda at: found[at].turn)
        before = claims[max(end - _REACH, 0) : end]
        gone.update(at for at in before if _takes_back(doubt, found[at], found[before[-1]]))
    for at, candidate in enumerate(found):
        following = bisect_right(claims, at)
        if _was_left_behind(candidate, [found[n] for n in claims[following : following + _REACH]]):
            gone.add(at)
    return gone


def outdated(found: Sequence[Candidate], spans: Sequence[Exchange]) -> set[int]:
    """The positions of passages that tell how things stood before the session changed them."""
    changed = {path.rpartition("/")[2]: span.first for span in spans for path in span.files}
    reports = (c for c in found if c.voice == "answer" and c.turn > c.exchange.first_edit)
    changed |= {term: c.exchange.first for c in reports for term in c.terms}
    soon = {span.first for n, span in enumerate(spans) if any(s.files for s in spans[n : n + 2])}
    gone = {at for at, c in enumerate(found) if _was_changed(c, changed, c.exchange.first in soon)}
    for at, report in enumerate(found):
        for removed in _removals(report):
            earlier = range(max(at - _UNDO_REACH, 0), at)
            gone.update(n for n in earlier if _is_undone(found[n], removed, report))
    return gone


def _was_changed(c: Candidate, changed: dict[str, int], edits_follow: bool) -> bool:
    """A gap that was then filled, or a description of code that was then edited."""
    opening = c.passage.opening.cues
    if c.turn > c.exchange.first_edit or c.voice == "rule" or Cue.DIAGNOSIS in opening:
        return False
    if Cue.ABSENCE in opening:
        return edits_follow
    fails = Cue.FAULT in language.asserted(c.passage.sentences)
    if fails or c.cues & _LASTING or opening & {Cue.TRAP, Cue.CHANGED, Cue.REASON}:
        return False
    if c.voice == "aside" and opening >= {Cue.LIMIT, Cue.CONTRAST}:
        return False  # a diagnosis, just before its edit
    if edits_follow and c.cues & {Cue.PRESENT, Cue.ABSENCE}:
        return True
    if c.voice == "brief":  # a plan names what it is about to change
        return False
    files, names = _FILE_NAME.findall(c.passage.text), language.code_terms(c.passage.text)
    touched = {name for name in (*files, *names) if changed.get(name, -1) >= c.exchange.first}
    return not touched.isdisjoint(files) or len(touched) >= max(3, 0.6 * len(names))


def _removals(report: Candidate) -> list[list[str]]:
    """What a report of work says is gone, each as the beginnings of two words."""
    if report.voice != "answer" or not report.cues & _MENDED:
        return []
    named = (language.tokens(match) for match in _REMOVED.findall(report.passage.text))
    pairs = ([word[:5] for word in said if word not in language.STOP][:2] for said in named)
    return [pair for pair in pairs if len(pair) == 2]


def _is_undone(earlier: Candidate, removed: list[str], report: Candidate) -> bool:
    """A workaround or a choice goes when what it relied on is taken out again."""
    if earlier.exchange.first == report.exchange.first or not earlier.cues & _MEASURES:
        return False
    if is_problem(earlier) or earlier.voice == "rule":
        return False
    said = {word[:5] for word in language.tokens(earlier.passage.text)}
    return said.issuperset(removed) and language.specific(earlier.terms & report.terms) >= 3


def _was_left_behind(theory: Candidate, later: Sequence[Candidate]) -> bool:
    """Nothing was done about it, and the hunt for the same fault went on: the last word wins."""
    exchange = theory.exchange
    if theory.voice not in ("answer", "aside") or exchange.files:
        return False
    if Cue.REMEDY in theory.cues or Cue.TRAP in theory.passage.opening.cues:
        return False  # a way out, or a fact about a tool, holds whatever the cause proves to be
    rounds = {
        claim.exchange.first
        for claim in later
        if claim.exchange.first > exchange.first
        and _goes_on_hunting(claim.exchange)
        and language.specific(claim.terms & theory.terms) >= 3
    }
    return len(rounds) >= 2


def _goes_on_hunting(exchange: Exchange) -> bool:
    """It mends nothing, and the user brings up no new fault."""
    fresh = Cue.FAULT in exchange.asked and Cue.COMPLAINT not in exchange.asked
    return not (exchange.files or fresh)


def is_problem(candidate: Candidate) -> bool:
    """Whether it tells of something that went wrong, and not yet of the remedy."""
    opening = candidate.passage.opening.cues
    if Cue.REMEDY in candidate.passage.cues or opening & {Cue.CHANGE, Cue.CHANGED}:
        return False
    limited = candidate.exchange.troubled and Cue.LIMIT in candidate.cues
    return limited or bool(candidate.cues & {Cue.DIAGNOSIS, Cue.FAULT})


def _takes_back(doubt: Sentence, claim: Candidate, last_claim: Candidate) -> bool:
    shared, latest = language.specific(doubt.terms & claim.terms), claim.turn == last_claim.turn
    if Cue.RETRACTION in doubt.cues:  # "I was wrong" needs no subject
        return latest or shared >= max(3, 0.4 * len(doubt.terms))
    # "The real cause is X" takes back the last diagnosis, unless that was X.
    agrees = 2 * shared >= language.specific(doubt.terms) > 0 and Cue.CONTRAST not in doubt.cues
    return latest and Cue.DIAGNOSIS in claim.cues and not agrees


def _is_claim(candidate: Candidate) -> bool:
    cues = candidate.cues
    faulty = Cue.FAULT in cues or (candidate.exchange.troubled and candidate.exchange.refuted)
    explains = bool(cues & {Cue.DIAGNOSIS, Cue.REMEDY}) or (faulty and Cue.REASON in cues)
    return explains and candidate.voice in ("answer", "aside", "report")


def overturned(candidate: Candidate, earlier: Sequence[Memory]) -> tuple[str, ...]:
    """The id of the published diagnosis that a candidate clearly takes the place of."""
    exchange = candidate.exchange
    doubts = [doubt for turn, doubt in exchange.doubts if turn <= candidate.turn]
    if not (_is_claim(candidate) and (doubts or Cue.COMPLAINT in exchange.asked)):
        return ()
    subject = candidate.terms.union(exchange.terms, *(doubt.terms for doubt in doubts))
    shared = [
        (language.specific(subject & language.terms(memory.content)), memory.id)
        for memory in earlier
        if memory.id and memory.type in ("bug", "fix", "gotcha")
    ]
    count, closest = max(shared, default=(0, ""))
    return (closest,) if count >= 2 else ()
