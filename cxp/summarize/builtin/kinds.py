"""Give a text one of the memory types."""

from cxp.summarize.builtin import language
from cxp.summarize.builtin.candidates import Candidate
from cxp.summarize.builtin.drafts import Draft
from cxp.summarize.builtin.language import Sentence
from cxp.summarize.builtin.remarks import is_rule
from cxp.summarize.builtin.words import Cue

_DONE = frozenset({Cue.CHANGE, Cue.CHANGED, Cue.REMEDY})
_JUSTIFIED = frozenset({Cue.REASON, Cue.ALTERNATIVE, Cue.CHOICE})
_FLAWS = frozenset({Cue.LIMIT, Cue.FAULT, Cue.TRAP})


def classify(text: str) -> str:
    """The type of a memory that was written without one."""
    lines = text[:4000].splitlines()
    said = [language.sentence(s) for line in lines for s in language.split_sentences(line)]
    if not said:
        return "note"
    opening, cues = said[0].cues, language.asserted(said)
    if is_rule(said[0]):
        return "convention"
    if Cue.REMEDY in opening or (opening & _DONE and Cue.FAULT in cues):
        return "fix"
    if Cue.ALTERNATIVE in opening and not cues & {Cue.FAULT, Cue.HEDGE, Cue.TRAP}:
        return "decision"
    return _by_cues(opening, cues) or ("bug" if Cue.FAULT in cues else "note")


def kind_of(draft: Draft) -> str:
    """The type of an insight, from its words and from what happened around it."""
    lead, passage = draft.lead, draft.lead.passage
    if lead.voice == "rule" or _is_advice(passage.opening):
        return "convention"
    # The opening says what a passage is about; the rest only supports it.
    opening = language.asserted(
        [passage.sentences[0], passage.opening, language.sentence(draft.title)]
    )
    headed = lead.cues - passage.cues
    cues = language.asserted(passage.sentences) | headed
    approved = Cue.PROPOSAL in opening | headed and Cue.APPROVAL in lead.exchange.reaction.cues
    if lead.voice == "wish" or approved:
        return "decision"
    if _tells_what_was_done(lead, opening):
        return _kind_of_work(lead)
    if _is_a_diagnosis(lead, opening, cues):
        return "bug"
    mended = cues.union(*(part.cues & {Cue.REMEDY} for part in draft.parts))
    return _in_its_setting(_by_cues(opening, mended), lead, opening, cues)


def _is_a_diagnosis(lead: Candidate, opening: frozenset[Cue], cues: frozenset[Cue]) -> bool:
    if opening & {Cue.REMEDY, Cue.CHOICE}:
        return False
    announced = Cue.DIAGNOSIS in lead.cues - lead.passage.cues and lead.voice != "brief"
    about_a_fault = lead.exchange.troubled or opening & (_FLAWS | {Cue.DIAGNOSIS})
    if announced or (Cue.DIAGNOSIS in cues and about_a_fault):
        return True
    return Cue.TRAP not in opening and _explains_the_trouble(lead, cues)


def _in_its_setting(
    kind: str | None, lead: Candidate, opening: frozenset[Cue], cues: frozenset[Cue]
) -> str:
    """Where the words leave the type open, a report of work, a review or a plan settles it."""
    exchange, passage = lead.exchange, lead.passage
    reports_work = lead.voice == "answer" and lead.turn > exchange.first_edit
    if reports_work and "\n- " in passage.text and Cue.RISK not in cues:
        return _kind_of_work(lead)
    if (
        kind in (None, "gotcha")
        and Cue.ALTERNATIVE in opening
        and opening & {Cue.REASON, Cue.CHANGED}
    ):
        return "decision"
    if kind in (None, "gotcha") and Cue.REVIEW in exchange.asked and cues & _FLAWS:
        return "risk"
    worked = reports_work or (lead.voice == "brief" and exchange.files and Cue.REASON in cues)
    return kind or (_kind_of_work(lead) if worked else "learning")


def _kind_of_work(candidate: Candidate) -> str:
    fails = Cue.FAULT in language.asserted(candidate.passage.sentences)
    opening = candidate.passage.opening.cues
    if opening >= {Cue.ALTERNATIVE, Cue.REASON} and not (fails or Cue.CHANGE in opening):
        return "decision"
    if candidate.exchange.troubled or fails or Cue.REMEDY in candidate.cues:
        return "fix"
    return "decision" if candidate.cues & _JUSTIFIED else "architecture"


def _tells_what_was_done(candidate: Candidate, opening: frozenset[Cue]) -> bool:
    if Cue.DIAGNOSIS in opening and Cue.CHANGE not in opening:
        return False
    if opening >= {Cue.FAULT, Cue.REASON} and not opening & _DONE:
        return False  # "It failed because ...", whatever was then done about it
    edited = candidate.turn > candidate.exchange.first_edit
    if language.is_order(candidate.passage.opening.text) or Cue.CHANGE in opening:
        return True
    reported = opening & _DONE or (candidate.cues & _DONE and Cue.DIAGNOSIS not in candidate.cues)
    return edited and bool(reported)


def _is_advice(sentence: Sentence) -> bool:
    return sentence.text.startswith(("Always ", "Never ")) and ":" not in sentence.text


def _explains_the_trouble(candidate: Candidate, cues: frozenset[Cue]) -> bool:
    """It is the first thing said about something that did not work."""
    exchange = candidate.exchange
    lists_work = candidate.turn > exchange.first_edit and "\n- " in candidate.passage.text
    if lists_work or not (exchange.troubled and candidate.place == 0):
        return False
    about_it = language.specific(candidate.terms & exchange.terms) >= 2
    mended = (
        candidate.turn < exchange.first_edit < exchange.end
        and Cue.LIMIT in cues
        and Cue.CONDITION not in cues
    )
    reported = Cue.FAULT in exchange.asked and Cue.CONDITION not in exchange.asked
    asked_why = reported and "\n" not in exchange.request
    explains = asked_why and bool(cues & {Cue.REASON, Cue.CONTRAST})
    return Cue.FAULT in cues or explains or (about_it and mended)


def _by_cues(opening: frozenset[Cue], cues: frozenset[Cue]) -> str | None:
    """The first type whose test holds."""
    tests = (
        ("decision", Cue.CHOICE in opening and not opening & {Cue.HEDGE, Cue.DIAGNOSIS}),
        ("tech_debt", {Cue.ABSENCE, Cue.TESTING} <= opening),
        ("bug", Cue.DIAGNOSIS in opening or {Cue.DIAGNOSIS, Cue.FAULT} <= cues),
        ("fix", Cue.REMEDY in opening),
        ("tech_debt", Cue.DEBT in opening),
        ("decision", Cue.CHOICE in cues and not opening & {Cue.HEDGE, Cue.FAULT}),
        ("risk", Cue.RISK in cues),
        ("gotcha", Cue.TRAP in opening),
        ("bug", Cue.FAULT in opening or Cue.REMEDY in cues),
        ("bug", {Cue.FAULT, Cue.REASON, Cue.LIMIT} <= cues),
        ("gotcha", Cue.TRAP in cues),
        ("architecture", Cue.STRUCTURE in opening),
    )
    return next((kind for kind, holds in tests if holds), None)
