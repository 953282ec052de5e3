"""What the rest of the session says about a passage: repeated, withdrawn, or only an echo."""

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
    explains = bool(cues & {Cue.DIAGNOSIS, Cue.REMEDY}) or {Cue.FAULT, Cue.REASON} <= cues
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
