"""What the rest of the session says about a passage: repeated, withdrawn, or only an echo."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence

from cxp.model import Memory, Turn
from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.overlap import Texts
from cxp.summarize.builtin.words import Cue

_RESTATED = 0.4  # of the shorter passage's terms
_ECHO = 0.5  # of a passage's terms, found in what cxp recalled
_IDLE_ECHO = 0.25  # the same, when the agent looked something up and changed nothing
_REACH = 20  # diagnoses that a retraction looks back over
_SECOND_THOUGHTS = frozenset({Cue.RETRACTION, Cue.REVISION})


def without_echoes(found: Sequence[Candidate], turns: Sequence[Turn]) -> Iterator[Candidate]:
    """Leave out what the agent only repeats from cxp."""
    recalls = [(at, turn.text) for at, turn in enumerate(turns) if turn.kind == "recall"][::-1]
    recalled = Texts()
    for candidate in found:
        while recalls and recalls[-1][0] < candidate.turn:
            recalled.add(language.terms(recalls.pop()[1]))
        if not (recalled.sizes and _is_echo(candidate, recalled)):
            yield candidate


def _is_echo(candidate: Candidate, recalled: Texts) -> bool:
    share = recalled.covers(candidate.terms)
    if candidate.voice in ("rule", "wish"):
        return share > 0.8
    idle = candidate.exchange.recalled and not candidate.exchange.files
    return Cue.RECALLED in candidate.cues or share >= (_IDLE_ECHO if idle else _ECHO)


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


def withdrawn(found: Sequence[Candidate]) -> set[int]:
    """The positions of diagnoses that the user refuted or the assistant took back."""
    gone: set[int] = set()
    claims: deque[int] = deque(maxlen=_REACH)
    for at, candidate in enumerate(found):
        if candidate.cues & _SECOND_THOUGHTS:
            before = [n for n in claims if found[n].turn < candidate.turn]
            gone.update(n for n in before if _takes_back(candidate, found[n], found[before[-1]]))
        if _is_claim(candidate):
            claims.append(at)
            if candidate.exchange.refuted:
                gone.add(at)
    return gone


def _takes_back(later: Candidate, claim: Candidate, last_claim: Candidate) -> bool:
    said = next(s for s in later.passage.sentences if s.cues & _SECOND_THOUGHTS)
    shared = language.specific(said.terms & claim.terms)
    if Cue.RETRACTION in said.cues:  # "I was wrong" needs no subject
        return claim.turn == last_claim.turn or shared >= max(3, 0.4 * len(said.terms))
    # "The real cause is X" takes back the last diagnosis, unless that was X.
    agrees = 2 * shared >= language.specific(said.terms) and Cue.CONTRAST not in said.cues
    return claim.turn == last_claim.turn and Cue.DIAGNOSIS in claim.cues and not agrees


def _is_claim(candidate: Candidate) -> bool:
    cues = candidate.cues
    explains = bool(cues & {Cue.DIAGNOSIS, Cue.REMEDY}) or {Cue.FAULT, Cue.REASON} <= cues
    return explains and candidate.voice in ("answer", "aside", "report")


def overturned(candidate: Candidate, earlier: Sequence[Memory]) -> tuple[str, ...]:
    """The id of the published diagnosis that a candidate clearly takes the place of."""
    refuted = Cue.COMPLAINT in candidate.exchange.asked and Cue.DIAGNOSIS in candidate.cues
    if not (refuted or candidate.cues & _SECOND_THOUGHTS):
        return ()
    shared = [
        (len(candidate.terms & language.terms(memory.content)), memory.id)
        for memory in earlier
        if memory.id and memory.type in ("bug", "fix", "gotcha")
    ]
    count, closest = max(shared, default=(0, ""))
    return (closest,) if count >= 2 else ()
