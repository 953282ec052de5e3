"""Give a text a title: the claim that it makes, with its subject."""

import re
from collections.abc import Iterator, Sequence

from cxp.summarize.builtin import clauses, language, words
from cxp.summarize.builtin.clauses import COMFORTABLE, FILE, LEADING_ON, POINTED
from cxp.summarize.builtin.cleaning import without_opener
from cxp.summarize.builtin.markdown import blocks
from cxp.summarize.builtin.words import Cue

LONGEST = 120  # a whole claim of this length is better than a shorter one that is cut
GOOD = 2.0  # the merit of a clause that reads well and makes a point

_LONGEST_HEADING = 90
_HEADLINE = 3.5  # the merit of a heading that will do
_BEST_LIKELY = 5.0  # few clauses have more merit, so dearer ones are not worth weighing
_NEXT_SENTENCE = 1.0  # what a clause loses for each sentence that comes before it
_NEXT_ITEM = 0.4  # the same in a list, where the first is less often the main point
_NO_TITLE = (-9.0, "")

_EXTENSIONS = frozenset(words.EXTENSIONS.split())
_PLACES = ("In ", "On ", "At ")
_POINTERS = frozenset({"it", "it's", "its", "them", "they", "one", "here", "your"})
_ELSEWHERE = frozenset({"same", "their", "those", "these", "this", "other", "our"})
_VAGUE = frozenset(
    {Cue.DANGLING, Cue.PERSONAL, Cue.HEDGE, Cue.BACKWARD, Cue.NARRATION, Cue.PROCESS, Cue.ALL_CLEAR}
)
_SPAN = re.compile(r"`[\w./-]{3,60}(?:\([\w:]{0,20}\))?`")
_TOPIC = re.compile(rf"(?:Added |Created )?({_SPAN.pattern}|{FILE.pattern}(?=:| [—–-] ))")
_OPENS_MIDWAY = re.compile(r"(?:is|are|was|were|has|have|does|can|will|[a-z]{2,20}(?:ing|ed)) ")
_IT = re.compile(r"(?:^It|(?<=, )it)(?= (?:now|first|no longer)\b)")
_WHEREABOUTS = re.compile(r"(?:The [\w ]{1,20} is )?[Ii]n \S+(?: \(\S+\))?:?$")
_VERDICT = re.compile(r"This is ([\w -]{8,60})(?:[.,;]| —)")
_THIS_THING = re.compile(r"^[Tt]his (?=[a-z]{3,20} (?:is|was) )")
# "Changed the parser in a.py so it now skips" and "`parser` - Now skips" are "parser now skips".
_NOW = re.compile(
    rf"^(?:(?:Changed|Updated|Fixed|Modified|Rewrote) )?([^,:—]{{3,60}}?)(?: in {FILE.pattern})?"
    r"(?:,? so (?:that )?it|(?::| [—–-])(?: [Ii]t)?) [Nn](ow|o longer) (?!the |a |it |`)"
)


def title_of(text: str) -> str:
    """A title for a memory that was written without one."""
    prose = [block for block in blocks(text[:2000]) if block.text and block.kind != "code"]
    if prose and prose[0].kind == "heading" and not clauses.is_label(prose[0].text):
        return shortened(prose[0].text)
    sentences = [without_opener(s) for b in prose for s in language.split_sentences(b.text)]
    title = best_title(sentences, COMFORTABLE + 4)[1]
    return title or shortened(" ".join((next(filter(None, sentences), text)).split()))


def shortened(text: str, limit: int = COMFORTABLE) -> str:
    """The text, cut at a word with an ellipsis if it is too long."""
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    return (head.rpartition(" ")[0] if " " in head[limit // 2 :] else head).rstrip(",;:") + "…"


def best_title(
    sentences: Sequence[str], limit: int = LONGEST, subject: str = ""
) -> tuple[float, str]:
    """The best title in the first sentences, and its merit.

    `subject` is what an "it now" in the first sentence is about.
    """
    said = list(sentences[:5])
    if len(said) > 1 and _WHEREABOUTS.match(said[0]) and (name := _SPAN.search(said[0])):
        said[1] = _IT.sub(name[0], said[1])  # "The fix is in `f()`:", and then "It now ..."
    elif said and subject:
        said[0] = _IT.sub(lambda _: _short(subject), said[0])
    merit, title = _composed(said, limit) if said else _NO_TITLE
    return merit, language.capitalized(title).replace("`", "")


def _composed(sentences: Sequence[str], limit: int) -> tuple[float, str]:
    lead, *rest = sentences
    if rest and lead.endswith("?"):
        merit, claim = _best_claim([rest[0].removeprefix("Because "), *rest[1:]], limit)
        if rest[0].startswith("Because "):
            return _HEADLINE, _first_that_fits(limit, f"{lead} Because {claim}", claim)
        return merit, claim
    if rest and (heading := _heading(lead)):
        return _under(heading, rest, limit)
    named = _TOPIC.match(lead)
    topic = _short(named[1]) if named else ""
    merit, claim = _best_claim(list(_joined(sentences)), limit, topic)
    if claim and topic.strip("`") not in claim and not _TOPIC.match(claim.removeprefix("The ")):
        return merit, _first_that_fits(limit, f"{topic}: {claim}", claim)
    return merit, claim


def _heading(sentence: str) -> str:
    """The author's own name for what follows, as in "Deadlock on shutdown:"."""
    if not sentence.endswith(":") or _leads_on(sentence) or _WHEREABOUTS.match(sentence):
        return ""
    text = language.without_asides(sentence[:-1])
    if text.count(" ") < 2 and "`" not in sentence:  # too short to spare what is in brackets
        text = sentence[:-1]
    tag, _, rest = text.partition(": ")
    said = language.sentence(rest if rest and (tag.isupper() or clauses.is_label(tag)) else text)
    announces = said.cues & {Cue.DIAGNOSIS, Cue.PROPOSAL} and Cue.FAULT not in said.cues
    if announces or said.cues & _VAGUE or clauses.is_subordinate(said.text):
        return ""
    fits = len(said.text) <= _LONGEST_HEADING and not language.is_chinese(text)
    names = language.specific(said.terms) >= 2 and not clauses.is_label(said.text)
    return said.text if fits and names else ""


def _under(heading: str, body: Sequence[str], limit: int) -> tuple[float, str]:
    """A heading that only names a topic is completed by the claim under it, or by its subject."""
    said = language.sentence(heading)
    specific, faulty = language.specific(said.terms), Cue.FAULT in said.cues
    if said.states and specific >= 4 and (said.cues & POINTED or "`" in heading or ": " in heading):
        return _HEADLINE, heading
    if verdict := _VERDICT.match(body[0]):
        return _HEADLINE, _first_that_fits(limit, f"{heading}: {verdict[1]}", heading)
    name = "" if "`" in heading else _first_name(body[:2], heading)
    if faulty and name and specific <= 3:
        return _HEADLINE, f"{heading} in {name}"
    merit, claim = _best_claim(body[:3], limit - len(heading) - 2, step=_NEXT_ITEM)
    # A fault that is fully named lacks only its fix.
    wanted = {Cue.CHANGED} if faulty and specific >= 4 else POINTED
    if merit >= GOOD and language.cues(claim) & wanted:
        return merit, f"{heading}: {claim}"
    return _HEADLINE if faulty else 0.6 * specific, heading


def _first_name(sentences: Sequence[str], heading: str) -> str:
    """The first identifier in them, unless it is a file or the heading has it."""
    found = _SPAN.search(" ".join(sentences))
    if not found or found[0].strip("`()").lower() in heading.lower():
        return ""
    return "" if found[0].strip("`").rpartition(".")[2] in _EXTENSIONS else found[0]


def _leads_on(sentence: str) -> bool:
    """Whether it is like "It now:" or "The job uses:", which the first item completes."""
    return sentence.endswith(":") and sentence[:-1].endswith(LEADING_ON)


def _joined(sentences: Sequence[str]) -> Iterator[str]:
    """The sentences, with a lead-in such as "It now:" joined to its first item."""
    lead = ""
    for sentence in sentences[:4]:
        if _leads_on(sentence):
            lead = sentence[:-1]
            continue
        whole = f"{lead} {_uncapitalized(sentence)}" if lead else sentence
        lead = ""
        now = _NOW.match(whole)
        named = now and language.specific(language.terms(now[1]))
        yield f"{now[1]} n{now[2]} {whole[now.end() :]}" if now and named else whole


def _best_claim(
    sentences: Sequence[str], limit: int, topic: str = "", step: float = _NEXT_SENTENCE
) -> tuple[float, str]:
    best, delay = _NO_TITLE, 0.0
    for sentence in sentences[:4]:
        decisive = Cue.DIAGNOSIS in language.cues(sentence)
        if decisive or not _is_enough(*best, sentences[0]):
            for cost, clause in sorted(clauses.options(sentence, limit)):
                loss = cost if decisive else cost + delay
                if best[0] >= _BEST_LIKELY - loss:
                    break
                claim = _with_subject(clause, topic)
                merit = _merit(claim, announced=cost < 0) - loss
                best = (merit, claim) if merit > best[0] else best
        step = _NEXT_ITEM if sentence.endswith((":", "：")) else step
        delay += step
    return best


def _is_enough(merit: float, claim: str, first: str) -> bool:
    """What follows a claim only supports it, as do the items under a statement."""
    if language.is_chinese(claim):
        return merit >= 0
    heads_a_list = first == f"{claim}:"
    return merit >= GOOD and (heads_a_list or bool(language.cues(claim) & POINTED))


def _with_subject(clause: str, topic: str) -> str:
    if topic and language.lacks_subject(clause):
        return f"{topic} {_uncapitalized(clause)}"
    return _THIS_THING.sub("The ", clause)


def _short(name: str) -> str:
    """A name as a code span, without its folders."""
    return f"`{name.strip('`').rstrip('/').rpartition('/')[2]}`"


def _uncapitalized(text: str) -> str:
    return text[0].lower() + text[1:] if text.partition(" ")[0][1:].islower() else text


def _first_that_fits(limit: int, longer: str, shorter: str) -> str:
    return longer if 0 < clauses.size(longer) <= limit else shorter


def _merit(clause: str, announced: bool) -> float:
    """A good title is specific, makes a claim, and points at nothing outside itself."""
    said, sequence = language.sentence(clause), language.tokens(language.masked(clause))
    specific = language.specific(said.terms)
    if language.is_chinese(clause):
        specific //= 2  # each word is in two pairs of characters
    leans = clauses.is_subordinate(clause) and not clause.startswith(_PLACES)
    states = said.states or language.is_order(clause.partition(", ")[2] or clause)
    points = _POINTERS & {*sequence[:5], *sequence[-1:]} or _ELSEWHERE.intersection(sequence)
    names_a_fault = specific >= 3 and (announced or Cue.FAULT in said.cues)
    return (
        0.4 * min(specific, 5)
        + 0.1 * min(specific, 8)
        - 1.5 * (specific < 3)
        + 0.4 * language.names_code(clause)
        - 3.0 * bool(FILE.fullmatch(clause))
        + 1.4 * bool(said.cues & POINTED)
        + 0.4 * (Cue.FAULT in said.cues)
        - 0.8 * (Cue.CHANGE in said.cues and Cue.ALTERNATIVE not in said.cues)
        - 2.0 * (not states and not names_a_fault)
        - 2.0 * bool(said.cues & _VAGUE or _WHEREABOUTS.match(clause))
        - 2.0 * (language.lacks_subject(clause) or _OPENS_MIDWAY.match(clause) is not None)
        - 1.3 * bool(points)
        - 2.0 * (leans and ", " not in clause and "，" not in clause)
        - 0.7 * leans
    )
