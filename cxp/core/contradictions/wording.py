"""Whether two near-identical English texts cannot both be true.

A cosine cannot tell a changed value from a changed subject. So the texts must differ in one place
only, after the verb and outside any condition, and in a way that is known to exclude the other.
"""

import re
from collections.abc import Sequence

Words = Sequence[str]


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TOKEN = re.compile(r"\d+(?:[.,:]\d+)*|\w+(?:[-./@]\w+)*|[^\w\s`'\"*]")
_FILLER = _set("a an the now currently do does")
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
_SPELLINGS = (
    (r"\bcan(?:['’]t|not)\b", "can not"),
    (r"\bwon['’]t\b", "will not"),
    (r"n['’]t\b", " not"),
    (r"\bno longer\b", "not"),
    (r"\banymore\b|(?<=\d),(?=\d{3}\b)", ""),
)

_COPULAS = _set("is are be =")
# Verbs of which a subject has one value at a time; `supports` and `has` are not among them.
_SETTING = _COPULAS | _set(
    """must should run expire listen default allow hold keep time retry last live take use require
    stay wait refresh rotate start happen cost retain poll target pin"""
)
_AUXILIARIES = _set("is are must should can will has have")
_CONDITIONS = _set(
    """if when whenever unless while where who whose which that with without until whether during
    except over under above below than before also some sometimes often"""
)
_EVENTS = _set("was were had did took yesterday today said says")
_UNITS = _set(
    """ms millisecond s sec second min minute h hour d day week month year am pm byte kb mb gb tb
    kib mib gib % percent character token px time retry attempt request connection worker thread
    replica node instance item row space approval reviewer core cent dollar euro"""
)
_MEASURES = _set(
    """timeout limit size count port version threshold ttl interval maximum minimum max min length
    depth factor level quota budget rate period delay capacity concurrency default cap"""
)
_SINGLE = _set("default primary owner lead maintainer manager main preferred official current")
_DAYS = _set("monday tuesday wednesday thursday friday saturday sunday")
_OPPOSITES = [
    _set(pair)
    for pair in (
        *("enabled disabled", "true false", "always never", "required optional", "on off"),
        *("mandatory optional", "allowed forbidden", "allowed prohibited", "public private"),
        *("synchronous asynchronous", "synchronously asynchronously", "mutable immutable"),
        *("supported unsupported", "encrypted unencrypted", "hourly daily weekly monthly yearly"),
    )
]
# All that may stand between a verb and its amount. Another word could make it a circumstance.
_GLUE = _set(
    """to at for after every on out up most least within about set kept retained cached limited
    capped retried rotated refreshed pinned valid port $ €"""
)
_AFTER_VALUE = _set("and by in for on at to of per with before after during from utc long")


def contradicts(old: str, new: str) -> bool:
    before, was, now, after = _difference(_claim(old), _claim(new))
    ends = [number + 1 for number, word in enumerate(before) if word in ".!?;"]
    lead = [word.lower() for word in before[max(ends, default=0) :]]
    rest = [word.lower() for word in after]
    if not (was or now) or (_CONDITIONS | _EVENTS) & {*lead} or "also" in rest:
        return False
    if _negated([w.lower() for w in was], [w.lower() for w in now], lead, rest):
        return True
    verbs = [number for number, word in enumerate(lead) if number and _stem(word) in _SETTING]
    if len(was) != 1 or len(now) != 1 or not verbs or {"not", "never"} & {*lead}:
        return False
    return _other_value(was[0], now[0], lead[: verbs[-1]], lead[verbs[-1] :], rest)


def _claim(text: str) -> list[str]:
    """The words that assert something, without a reason given at the end."""
    text = re.sub(r"(?i),? because [^.\n]*\.?$", "", text.strip())
    for spelling, plain in _SPELLINGS:
        text = re.sub(spelling, plain, text, flags=re.IGNORECASE)
    words = (word for word in _TOKEN.findall(text.rstrip(".!")) if not _is_filler(word))
    return [_DIGITS.get(word.lower(), word) for word in words]


def _is_filler(word: str) -> bool:
    return word.lower() in _FILLER and word != "A"  # as in "plan A"


def _stem(word: str) -> str:
    word = word.lower()
    plural = len(word) > 3 and word.endswith("s") and word != "always"
    return re.sub("ie$", "y", word[:-1]) if plural else word


def _difference(a: Words, b: Words) -> tuple[Words, Words, Words, Words]:
    """What both start with, what each has in the middle, and what both end with."""

    def shared(x: Words, y: Words) -> int:
        unlike = (n for n, (p, q) in enumerate(zip(x, y, strict=False)) if _stem(p) != _stem(q))
        return next(unlike, min(len(x), len(y)))

    start = shared(a, b)
    end = shared(a[start:][::-1], b[start:][::-1])
    return a[:start], a[start : len(a) - end], b[start : len(b) - end], a[len(a) - end :]


def _negated(was: Words, now: Words, lead: Words, rest: Words) -> bool:
    """One says that it is so, and the other that it is not."""
    changed = {*was, *now}
    if changed in ({"not"}, {"never"}, {"always", "never"}):
        if not rest or rest[0] in ("only", "all") or _AUXILIARIES & {*lead[:-1]}:
            return False
        # Otherwise it may only pick out a kind: "files not tracked by git are deleted".
        on_main_verb = not rest[0].endswith("ed") and not _AUXILIARIES & {*rest}
        return not lead or lead[-1] in _AUXILIARIES or on_main_verb
    opposed = len(was) == len(now) == 1 and any(changed <= pair for pair in _OPPOSITES)
    # Before a noun it would only pick out a kind: "runs daily reports", "uses private keys".
    ends = not rest or rest[0] in _set(". , ; by in for on at to")
    return opposed and ends and any(_stem(word) in _SETTING for word in lead[1:][-3:])


def _other_value(was: str, now: str, subject: Words, link: Words, rest: Words) -> bool:
    """`link` runs from the verb up to the value."""
    if was[0].isdigit() and now[0].isdigit():
        return _other_number(now, subject, link, rest)
    if {_stem(was), _stem(now)} <= _DAYS:
        return _stem(link[0]) in ("run", "happen") and list(link[1:]) in (["on"], ["every"])
    names = all(not word.islower() or not word.isalpha() for word in (was, now))
    ends = not rest or rest[0] == "."
    return names and ends and list(link) == ["is"] and bool(_SINGLE & {*subject})


def _other_number(number: str, subject: Words, link: Words, rest: Words) -> bool:
    """Only an amount counts. A number that names a thing, such as a shard or a code, does not."""
    verb = _stem(link[0])
    unit = bool(rest) and _stem(rest[0]) in _UNITS
    after = rest[unit:]
    if after and after[0].isalpha() and after[0] not in _AFTER_VALUE:
        return False  # it describes a noun: "30 day averages"
    if verb in ("require", "target", "pin") and "." in number:
        return len(link) <= 2  # a version, after the name of its product
    if not _GLUE.issuperset(link[1:]):
        return False
    if link[-1] == "port":
        return verb in ("listen", "run")
    named = {_stem(part) for word in subject for part in word.split("_")}
    clock = ":" in number and verb in ("run", "start", "happen")
    return unit or clock or (verb in (*_COPULAS, "default") and bool(named & _MEASURES))
