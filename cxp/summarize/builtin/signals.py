"""How much a passage is worth keeping: a sum of named signals."""

import re
from collections.abc import Callable

from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate, Voice
from cxp.summarize.builtin.words import Cue

# A passage under this is not kept, however much room there is.
FLOOR = 1.8
# Nor is one that falls under this for repeating part of a better one.
REPEAT_FLOOR = 0.8
# A passage over this may still be kept as part of the insight next to it.
CONTEXT_FLOOR = 1.0

VOICES: dict[Voice, float] = {
    "rule": 7.0,  # nothing in the code tells the next agent about it
    "wish": 1.0,
    "answer": 1.0,  # the considered result of the work
    "brief": 1.0,
    "aside": 0.5,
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
    Cue.PROCESS: -0.5,  # about branches, reviews and plans, which pass
    Cue.PRAISE: -1.5,  # a list of benefits
    Cue.HEDGE: -1.0,
    Cue.BACKWARD: -0.7,  # points at text that the reader will not have
    Cue.PERSONAL: -0.5,  # about the conversation more than about the project
}


_TRIALS = ("If it ", "If you ", "If they ")
_COMMIT = re.compile(r"`(?=[a-f]{0,9}\d)[0-9a-f]{7,10}\b")
_SUBSTANCE = frozenset(cue for cue, weight in CUES.items() if weight > 0) | {Cue.WISH, Cue.DEBT}


def _leads_the_answer(c: Candidate) -> bool:
    return c.voice == "answer" and c.place == 0


def _answers_the_request(c: Candidate) -> bool:
    """It is about what the user brought up, in the words that they used."""
    return c.turn > c.exchange.first and language.specific(c.terms & c.exchange.terms) >= 2


def _follows_a_correction(c: Candidate) -> bool:
    return c.exchange.corrects and _answers_the_request(c)


def _comes_late(c: Candidate) -> bool:
    return c.place >= 4


def _explains_an_error(c: Candidate) -> bool:
    error = c.exchange.pasted or c.exchange.repaired
    return bool(error and c.cues & {Cue.DIAGNOSIS, Cue.REASON, Cue.REMEDY})


def _names_code(c: Candidate) -> bool:
    return language.names_code(c.passage.text)


def _dangles(c: Candidate) -> bool:
    return c.passage.dangles


def _is_a_bare_list(c: Candidate) -> bool:
    return c.passage.text.startswith("- ")


def _reports_an_edit(c: Candidate) -> bool:
    return Cue.CHANGE in c.passage.sentences[0].cues


def _is_about_tests_or_docs(c: Candidate) -> bool:
    return Cue.TESTING in c.passage.sentences[0].cues and Cue.FAULT not in c.cues


def _was_only_proposed(c: Candidate) -> bool:
    return Cue.PROPOSAL in c.cues and Cue.APPROVAL not in c.exchange.reaction.cues


def _opens_with_a_guess(c: Candidate) -> bool:
    return Cue.HEDGE in c.passage.sentences[0].cues and Cue.REVIEW not in c.exchange.asked


def _is_an_inventory(c: Candidate) -> bool:
    return 5 * sum(sentence.states for sentence in c.passage.sentences) < 2 * len(
        c.passage.sentences
    )


def _follows_own_slip(c: Candidate) -> bool:
    """Failures met while editing are mostly the agent's own, and gone by the end."""
    return c.voice == "aside" and c.turn > c.exchange.first_edit


def _only_describes(c: Candidate) -> bool:
    """Nothing in it explains, limits or warns; the code says as much."""
    asked_how = Cue.HOW_TO in c.exchange.asked and _leads_the_answer(c)
    return not (c.cues & _SUBSTANCE or asked_how or c.voice == "rule" or _was_taken_up(c))


def _is_an_instruction(c: Candidate) -> bool:
    """Steps for the user to take now, or for the agent to follow."""
    if c.voice in ("rule", "wish") or Cue.RULE in c.cues or _was_taken_up(c):
        return False
    first, *rest = (sentence.text for sentence in c.passage.sentences)
    labelled = rest[0] if rest and first.endswith(":") else first.partition(" — ")[2]
    return language.is_order(first) or language.is_order(labelled) or first.startswith(_TRIALS)


def _opens_on_the_process(c: Candidate) -> bool:
    """It is about commits, plans or the review itself, or says that nothing is wrong."""
    first = c.passage.sentences[0]
    return bool(first.cues & {Cue.PROCESS, Cue.ALL_CLEAR} or _COMMIT.search(first.text))


def _guesses_in_passing(c: Candidate) -> bool:
    return c.voice == "aside" and Cue.HEDGE in c.cues


def _is_one_of_the_choices(c: Candidate) -> bool:
    return c.offers_a_choice and c.place > 0 and not (Cue.DIAGNOSIS in c.cues or _was_taken_up(c))


def _was_taken_up(c: Candidate) -> bool:
    """The user said yes, and named it."""
    agreed = c.voice == "answer" and Cue.APPROVAL in c.exchange.reaction.cues
    return agreed and language.specific(c.terms & c.exchange.reaction.terms) > 0


def _opens_with_a_proposal(c: Candidate) -> bool:
    return Cue.PROPOSAL in c.passage.sentences[0].cues and _was_only_proposed(c)


def _is_a_survey(c: Candidate) -> bool:
    """A subagent's tour of the code. What matters in it, the parent repeats."""
    return c.voice == "report" and Cue.DIAGNOSIS not in c.passage.cues


def _is_a_numbered_option(c: Candidate) -> bool:
    return c.passage.text.startswith(("Option ", "- Option "))


def _finds_nothing(c: Candidate) -> bool:
    first = c.passage.sentences[0].cues
    return {Cue.ALL_CLEAR, Cue.ABSENCE} <= first


def _lists_new_tests(c: Candidate) -> bool:
    return {Cue.CHANGE, Cue.TESTING} <= c.passage.sentences[0].cues


def _is_slight(c: Candidate) -> bool:
    return len(c.terms) < 7 and Cue.RULE not in c.cues and c.voice != "rule"


def _is_full(c: Candidate) -> bool:
    return language.width(c.passage.text) >= 200


SHAPES: dict[Callable[[Candidate], bool], float] = {
    _leads_the_answer: 0.8,
    _answers_the_request: 0.5,
    _follows_a_correction: 0.3,
    _comes_late: -0.5,
    _explains_an_error: 0.8,
    _names_code: 0.5,
    _was_taken_up: 1.0,
    _is_full: 0.7,
    _is_slight: -1.2,
    _only_describes: -1.5,
    _is_an_instruction: -2.0,
    _opens_on_the_process: -2.2,
    _is_one_of_the_choices: -1.0,
    _opens_with_a_guess: -1.0,
    _guesses_in_passing: -1.0,
    _is_a_survey: -2.0,
    _is_a_numbered_option: -3.0,
    _finds_nothing: -3.0,
    _lists_new_tests: -3.0,
    _is_an_inventory: -1.5,
    _follows_own_slip: -1.0,
    _dangles: -3.0,
    _is_a_bare_list: -0.5,
    _reports_an_edit: -0.7,
    _is_about_tests_or_docs: -1.2,
    _was_only_proposed: -0.7,
    _opens_with_a_proposal: -1.5,
}

_RESTATED = 0.6  # for each repeat, up to three: what matters gets said again


def worth(candidate: Candidate, restated: int) -> float:
    return (
        VOICES[candidate.voice]
        + sum(weight for cue, weight in CUES.items() if cue in candidate.cues)
        + sum(weight for holds, weight in SHAPES.items() if holds(candidate))
        + _RESTATED * min(restated, 3)
    )


def clarity(title_merit: float) -> float:
    """A passage with no clause that would do as a title seldom makes a point."""
    return 0.8 * min(title_merit - 2.3, 0.0)


def importance(score: float) -> int:
    """From 3 to 9. The ends of the scale are left for people to give."""
    return max(3, min(9, round(2.5 + score * 0.75)))
