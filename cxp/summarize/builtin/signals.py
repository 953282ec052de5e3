"""Judge a passage: whether it is noise, whether it can stand alone, and how much it is worth."""

import re
from collections.abc import Callable

from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate, Voice
from cxp.summarize.builtin.titles import GOOD
from cxp.summarize.builtin.words import Cue

VOICES: dict[Voice, float] = {
    "rule": 7.0,  # nothing in the code tells the next agent about it
    "wish": 1.0,
    "answer": 1.0,  # the considered result of the work
    "brief": 0.6,
    "remark": 0.0,
    "aside": 0.3,
    "report": 0.0,
}

CUES: dict[Cue, float] = {
    Cue.DIAGNOSIS: 1.0,
    Cue.REASON: 1.0,  # the reason is what the code cannot tell
    Cue.CONTRAST: 0.4,  # what one would expect, against what is so
    Cue.LIMIT: 0.7,
    Cue.FAULT: 0.7,
    Cue.REMEDY: 0.8,
    Cue.CHANGED: 0.5,
    Cue.CHOICE: 1.0,
    Cue.ALTERNATIVE: 0.8,
    Cue.TRAP: 0.5,
    Cue.RULE: 1.0,
    Cue.PROCESS: -0.7,  # about branches, reviews and plans, which pass
    Cue.PRAISE: -1.5,  # a list of benefits
    Cue.HEDGE: -1.0,
    Cue.BACKWARD: -1.0,  # points at text that the reader will not have
    Cue.PERSONAL: -0.5,  # about the conversation more than about the project
}

_RESTATED = 0.6  # for each repeat, up to three: what matters gets said again
_EPHEMERAL = re.compile(
    r"`(?=[a-f]{0,9}\d)[0-9a-f]{7,10}\b|^\d+ |^(?:\w+ )?#\d|\b(?:[Ll]ines? |Q)\d"
)
_STEP = re.compile(r"\bstep \d")
_CHORES = language.terms("rebase conflicts commit lint")
_SUBSTANCE = frozenset(cue for cue, weight in CUES.items() if weight > 0) - {Cue.CHANGED} | {
    Cue.WISH,
    Cue.DEBT,
}
_JUSTIFIED = frozenset({Cue.REASON, Cue.ALTERNATIVE, Cue.CHOICE, Cue.CHANGED, Cue.REMEDY})
_FINDING = frozenset({Cue.DIAGNOSIS, Cue.TRAP, Cue.CHOICE, Cue.REMEDY})
_WHY = frozenset({Cue.REASON, Cue.FAULT})
_PASSING = frozenset({Cue.PROCESS, Cue.ALL_CLEAR, Cue.BACKWARD, Cue.PRAISE, Cue.RETRACTION})


def is_noise(c: Candidate) -> bool:
    """Whether it has no place even as part of another insight."""
    if c.voice == "rule":
        return False
    opening = c.passage.opening.cues
    return (
        (c.voice == "aside" and Cue.HEDGE in c.cues and Cue.REMEDY not in c.cues)
        or c.passage.sentences[0].cues >= {Cue.PERSONAL, Cue.PRESENT}
        or bool(language.cues(c.passage.heading) & {Cue.ALL_CLEAR, Cue.PRAISE, Cue.OFFER})
        or c.passage.text.startswith(("Option ", "- Option "))
        or _reports_tests_or_docs(c)
        or (Cue.PRAISE in opening and not c.cues & {Cue.DIAGNOSIS, Cue.REASON})
        or (Cue.ALL_CLEAR in c.cues and not c.cues & {Cue.DIAGNOSIS, Cue.FAULT, Cue.RISK})
        or (Cue.EXPERIMENT in c.cues and Cue.DIAGNOSIS not in opening)
        or _was_only_proposed(c)
        or _is_an_inventory(c)
    )


def stands_alone(c: Candidate) -> bool:
    """Whether it opens with a finding that a stranger can follow. If not, it can only support."""
    if c.voice == "rule" or (Cue.DEBT in c.cues and Cue.FAULT in c.passage.opening.cues):
        return True
    return not (
        c.passage.dangles
        or is_passing(c)
        or _is_unsure(c)
        or _is_an_instruction(c)
        or _only_reports_work(c)
        or _is_thinking_aloud(c)
        or _is_undecided(c)
        or _is_about_the_process(c)
    )


def answers_plainly(c: Candidate) -> bool:
    """Whether it states a choice, or is the reply to "why", "how" or a report of trouble."""
    asked = c.exchange.troubled or Cue.HOW_TO in c.exchange.asked
    settles = bool(c.passage.opening.cues & {Cue.CHOICE, Cue.ALTERNATIVE})
    replies = asked and Cue.PERSONAL not in c.cues and language.specific(c.terms) >= 5
    return _leads_the_answer(c) and (settles or replies) and stands_alone(c)


def is_passing(c: Candidate) -> bool:
    """Whether it opens on commits, counts, the review itself, or "step 4" of something."""
    opening = c.passage.opening
    numbered = _EPHEMERAL.search(c.passage.sentences[0].text) or _STEP.search(c.passage.text)
    return bool(opening.cues & _PASSING or numbered)


def _is_unsure(c: Candidate) -> bool:
    opening = c.passage.opening
    argues = c.cues & {Cue.PERSONAL, Cue.DIAGNOSIS, Cue.BACKWARD} or opening.text[:6] == "If we "
    if (opening.text.startswith(("If ", "Without ")) and argues) or " would " in opening.text[:50]:
        return True  # a supposition, or a step in an argument
    return Cue.HEDGE in opening.cues and not opening.cues & {Cue.DIAGNOSIS, Cue.DEBT}


def _only_reports_work(c: Candidate) -> bool:
    """Like "Added a flag" or "The page will now load": the commit says as much."""
    opening = c.passage.opening.cues
    if Cue.OUTCOME in opening:
        return not c.cues & {Cue.FAULT, Cue.DIAGNOSIS}
    lists_a_feature = c.place > 0 and not (_names_code(c) or c.cues & (_FINDING | _WHY))
    if c.turn > c.exchange.first_edit and (_only_describes(c) or lists_a_feature):
        return True
    return Cue.CHANGE in opening and not c.cues & _JUSTIFIED


def _is_thinking_aloud(c: Candidate) -> bool:
    """In the middle of the work, a symptom or a description is only a step on the way."""
    explains = Cue.REASON in c.cues and bool(c.cues & {Cue.FAULT, Cue.LIMIT})
    contrasts = c.cues >= {Cue.LIMIT, Cue.CONTRAST} and not c.cues & {Cue.FAULT, Cue.PROCESS}
    return c.voice == "aside" and not (explains or contrasts or c.cues & _FINDING)


def was_taken_up(c: Candidate) -> bool:
    """The user said yes, and named it."""
    agreed = c.voice == "answer" and Cue.APPROVAL in c.exchange.reaction.cues
    return agreed and language.specific(c.terms & c.exchange.reaction.terms) > 0


def _was_only_proposed(c: Candidate) -> bool:
    if c.voice != "answer" or was_taken_up(c):
        return False
    if c.offers_a_choice and c.place > 0 and Cue.REMEDY in c.passage.opening.cues:
        return True
    opening = c.passage.sentences[0].cues | c.passage.opening.cues
    return Cue.PROPOSAL in opening and Cue.APPROVAL not in c.exchange.reaction.cues


def _reports_tests_or_docs(c: Candidate) -> bool:
    first, files = c.passage.sentences[0], c.exchange.files
    cues = first.cues | c.passage.opening.cues
    if Cue.CHANGE in cues:
        return Cue.TESTING in cues or (bool(files) and all(path.endswith(".md") for path in files))
    about_them = Cue.TESTING in first.cues or ".md" in first.text.partition(" ")[0]
    done = Cue.CHANGED in first.cues or not first.states
    return about_them and done and c.turn > c.exchange.first_edit


def _is_an_inventory(c: Candidate) -> bool:
    sentences = c.passage.sentences
    stated = sum(sentence.states for sentence in sentences)
    return 3 * stated < len(sentences) and Cue.ALTERNATIVE not in c.cues


def _is_an_instruction(c: Candidate) -> bool:
    """Steps for the user to take now, or for the agent to follow."""
    if c.voice == "wish" or Cue.RULE in c.cues or was_taken_up(c):
        return False
    opening = c.passage.opening.text
    clauses = [opening, opening.partition(" — ")[2], opening.partition(": ")[2]]
    if c.voice == "brief" and len(c.passage.sentences) > 1:
        clauses.append(c.passage.sentences[1].text)
    return any(map(language.is_order, clauses)) and Cue.ALTERNATIVE not in c.passage.opening.cues


def _only_describes(c: Candidate) -> bool:
    """Nothing in it explains, limits or warns; the code says as much."""
    asked_how = Cue.HOW_TO in c.exchange.asked and c.voice == "answer" and c.place < 2
    return not (c.cues & _SUBSTANCE or asked_how or was_taken_up(c))


def _leads_the_answer(c: Candidate) -> bool:
    return c.voice == "answer" and c.place == 0


def _answers_the_request(c: Candidate) -> bool:
    """It is about what the user brought up, in the words that they used."""
    return c.turn > c.exchange.first and language.specific(c.terms & c.exchange.terms) >= 2


def _explains_the_trouble(c: Candidate) -> bool:
    return c.exchange.troubled and bool(c.cues & {Cue.DIAGNOSIS, Cue.REASON, Cue.REMEDY})


def _comes_late(c: Candidate) -> bool:
    return c.place >= 5


def _names_code(c: Candidate) -> bool:
    return language.names_code(c.passage.text)


def _is_full(c: Candidate) -> bool:
    return language.width(c.passage.text) >= 200


def _is_slight(c: Candidate) -> bool:
    told = c.cues & {Cue.RULE, Cue.REASON, Cue.DIAGNOSIS, Cue.CHOICE} or c.voice == "rule"
    return language.width(c.passage.text) < 120 and not told


def _follows_own_slip(c: Candidate) -> bool:
    """Failures met while editing are mostly the agent's own, and gone by the end."""
    return c.voice == "aside" and c.turn > c.exchange.first_edit


def _reports_an_edit(c: Candidate) -> bool:
    return Cue.CHANGE in c.passage.opening.cues


def _is_about_tests_or_docs(c: Candidate) -> bool:
    return Cue.TESTING in c.passage.opening.cues and Cue.FAULT not in c.cues


def _is_about_the_process(c: Candidate) -> bool:
    """Talk of reviews and branches, or while committing, unless it finds something."""
    if Cue.PROCESS in c.cues:
        return not c.cues & (_FINDING | {Cue.ALTERNATIVE})
    chore = len(c.exchange.terms) < 8 and not c.exchange.terms.isdisjoint(_CHORES)
    return chore and not c.cues & {Cue.DIAGNOSIS, Cue.FAULT}


def _is_undecided(c: Candidate) -> bool:
    offered = Cue.PROPOSAL in c.cues or (c.offers_a_choice and c.place > 0)
    first = c.passage.sentences[0]
    if first.cues >= {Cue.PROPOSAL, Cue.PERSONAL} and first.text.endswith(":"):
        return True  # a list of things to do; the report of the work says what came of it
    return offered and not c.cues & {Cue.DIAGNOSIS, Cue.FAULT} and not was_taken_up(c)


SHAPES: dict[Callable[[Candidate], bool], float] = {
    _leads_the_answer: 1.2,
    _answers_the_request: 0.6,
    _explains_the_trouble: 0.5,
    _names_code: 0.5,
    was_taken_up: 1.0,
    _is_full: 0.7,
    _only_describes: -1.5,
    _comes_late: -0.5,
    _is_slight: -1.2,
    _follows_own_slip: -1.8,
    _reports_an_edit: -0.7,
    _is_about_tests_or_docs: -1.2,
}


def worth(candidate: Candidate, restated: int) -> float:
    return (
        VOICES[candidate.voice]
        + sum([weight for cue, weight in CUES.items() if cue in candidate.cues])
        + sum([weight for holds, weight in SHAPES.items() if holds(candidate)])
        + _RESTATED * min(restated, 3)
    )


def clarity(title_merit: float, c: Candidate) -> float:
    """A passage with no clause that would do as a title seldom makes a point."""
    if was_taken_up(c) or c.voice == "rule":
        return 0.0
    shortfall = min(title_merit - GOOD, 0.0)
    if language.is_foreign(c.passage.text):  # the word lists are too thin to be sure
        return 0.5 * shortfall
    return max(2 * shortfall, -3.0) if c.cues & {Cue.DIAGNOSIS, Cue.DEBT} else 3.5 * shortfall


def importance(score: float, lead: Candidate, rank: int) -> int:
    """From 3 to 9. The ends of the scale are left for people to give."""
    # A short session repeats nothing, so its diagnosis scores lower than it deserves.
    least = 7 if rank < 2 and (Cue.DIAGNOSIS in lead.cues or _explains_the_trouble(lead)) else 3
    return max(least, min(9, round(2.5 + score * 0.75)))
