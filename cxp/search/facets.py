"""A text in four parts: its goal, the people and things it names, its mood and its timing.

Word lists do this, not a model, so goals, moods and times are recognised in English only.
"""

import re
from functools import cache, lru_cache

from cxp.search.analysis import analyzer

Facets = dict[str, frozenset[str]]

_GOALS = {
    "repair": "fix repair debug resolve solve patch troubleshoot workaround",
    "choose": "decide decision choose chose chosen pick prefer adopt",
    "build": "add build built create implement introduce",
    "remove": "remove delete drop deprecate retire uninstall",
    "speed up": "faster speed optimize optimise accelerate",
    "ship": "deploy release ship publish launch rollout",
    "check": "test verify validate review audit",
    "move": "migrate upgrade convert replace switch",
    "tidy": "refactor simplify cleanup rename tidy",
    "protect": "secure protect prevent avoid harden",
    "set up": "install configure setup",
    "plan": "plan schedule organize organise prepare",
    "learn": "learn study research investigate understand",
    "buy": "buy bought purchase",
}
_MOODS = {
    "annoyed": "angry annoyed frustrated furious hate irritated upset complain unhappy",
    "worried": "afraid anxious concerned fear nervous scared worried risky dangerous",
    "pleased": "delighted excited glad happy love pleased proud relieved thrilled enjoy",
    "urgent": "urgent asap emergency hurry rush",
    "unsure": "confused doubt puzzled uncertain unclear unsure",
    "sad": "sad disappointed regret sorry",
}
_TIMES = re.compile(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july"
    r"|august|september|october|november|december|morning|afternoon|evening|night|weekend"
    r"|tomorrow|hourly|daily|weekly|monthly|yearly|spring|summer|autumn|winter|q[1-4]|20\d\d)"
)
_NAMES = re.compile(r"`([^`\n]{2,60})`|\b([A-Z]\w+|[a-z]+[A-Z_]\w+|\w\w+\.[a-z]{1,4})\b")
_READ = 1000  # characters; what a text is about stands at its start


@lru_cache(maxsize=4096)
def facets(text: str) -> Facets:
    """`words` has every term, since people who ask often write a name in lower case."""
    text = text[:_READ]
    analyze = analyzer().analyze
    words = frozenset(analyze(text))
    goals, moods = _kinds()
    times = frozenset(_TIMES.findall(text.lower()))
    names = frozenset(analyze(" ".join(map("".join, _NAMES.findall(text)))))
    return {
        "goal": frozenset(goals[word] for word in words & goals.keys()),
        "things": names.difference(goals, moods, analyze(" ".join(times))),
        "mood": frozenset(moods[word] for word in words & moods.keys()),
        "timing": times,
        "words": words,
    }


def shared(asked: Facets, said: Facets) -> dict[str, float]:
    """For each part, how much of the query's the memory has, from 0 to 1."""
    things = asked["things"] | (asked["words"] & said["things"])
    found = {"things": len(things & said["words"]) / max(len(things), 1)}
    for part in ("goal", "mood", "timing"):
        found[part] = len(asked[part] & said[part]) / max(len(asked[part]), 1)
    return found


@cache
def _kinds() -> list[dict[str, str]]:
    """From stems to goals, and from stems to moods."""
    return [
        {stem: kind for kind, words in table.items() for stem in analyzer().analyze(words)}
        for table in (_GOALS, _MOODS)
    ]
