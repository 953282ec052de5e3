"""Masks secrets, and removes private spans, home folders and control codes from text.

This runs on every turn, so a pattern is tried only where a literal hint was found, and is compiled
on first use. Every repeat is bounded or possessive, which keeps the time linear.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple


class Secret(NamedTuple):
    """Where a secret stands: `text[start:end]`."""

    start: int
    end: int
    kind: str


def redact(text: str, roots: Sequence[str] = ()) -> str:
    """Return text that is safe to store and share, with paths under `roots` made relative."""
    # Taking something out can join its neighbours into something else that must go.
    for _ in range(8):
        cleaned = _shorten_paths(_mask(_drop_private(printable(text))), tuple(roots))
        if cleaned == text:
            break
        text = cleaned
    return text


def find_secrets(text: str) -> list[Secret]:
    """Return the secrets in `text`, in order and without overlaps."""
    merged: list[Secret] = []
    for secret in sorted([*_vendor_tokens(text), *_by_context(text)], key=lambda s: s.start):
        if not merged or secret.start >= merged[-1].end:
            merged.append(secret)
        elif secret.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=secret.end)
    return merged


def printable(text: str) -> str:
    """Remove terminal escapes, control codes but newline and tab, bidi overrides and surrogates."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return _re(_UNPRINTABLE).sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


_re = cache(re.compile)

_UNPRINTABLE = (
    r"(?:\x1b\[|\x9b)[0-?]{0,64}+[ -/]{0,4}+[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\x1b(?:[()][0-B]|[78=>Mc])"
    # The last range holds the invisible "tag" letters, which can hide orders from a reviewer.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)


def _drop_private(text: str) -> str:
    if "<" not in text:
        return text
    kept, position, depth = [], 0, 0
    for tag in _re(r"(?i)<(/?)private(?:\s[^<>]{0,80})?(?<!/)>").finditer(text):
        if tag[1]:
            position, depth = (tag.end(), depth - 1) if depth else (position, 0)
        elif text[tag.start() - 1 : tag.end() + 1] != f"`{tag[0]}`":  # else it is only named
            if not depth:
                kept.append(text[position : tag.start()])
            depth += 1
    return "".join(kept) + ("" if depth else text[position:])


def _mask(text: str) -> str:
    pieces, position = [], 0
    for start, end, kind in find_secrets(text):
        pieces += [text[position:start], f"[REDACTED:{kind}]"]
        position = end
    return "".join(pieces) + text[position:]


# Tokens that are known by their shape.

_VENDORS = {
    "anthropic": r"sk-ant-[a-z]{2,8}\d\d-[\w-]{12,}",
    "stripe": r"[sr]k_(?:live|test|prod)_\w{12,}|whsec_[\w+/=]{20,}",
    "github": r"gh[pousr]_\w{16,}|github_pat_\w{20,}",
    "gitlab": r"gl(?:pat|ptt|dt|rt|cbt|oas|soat|ft|agent)-[\w-]{16,}(?:\.\w\w\.\w{6,})?",
    "aws": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|ABSK[\w+/=]{60,}",
    "google": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}(?<!\.)|GOCSPX-[\w-]{20,}|1//0[\w-]{40,}",
    "slack": r"x(?:ox[a-z]|app)-[\w-]{12,}",
    "huggingface": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "pypi": r"pypi-Ag[\w-]{30,}",
    "sendgrid": r"SG\.[\w-]{16,}+\.[\w-]{16,}",
    "jwt": r"eyJ[\w-]{8,2000}+\.[\w-]{8,}+(?:\.[\w-]++){0,3}",
    "api-key": (
        r"(?:sk|nvapi|xai|pplx|tvly|csk|pcsk|gsk|r8|fw|sk_car|lsv2_(?:pt|sk))[-_][\w-]{20,}"
        r"|(?:key-|SK|dapi|pul-)[0-9a-f]{32,}|[0-9a-f]{32}-us\d\d?\b|AGE-SECRET-KEY-1\w{50,}"
        r"|[\w~.]{3}\dQ~[\w~.-]{31,34}"
    ),
    "token": (
        r"(?:do[opr]_v1|shp(?:at|ca|pa|ss)|dckr_[po]at|lin_(?:api|oauth)|ntn|sbp|sb_secret|glsa|glc"
        r"|sntry[su]|figd|nfp|rubygems|pscale_(?:tkn|pw|oauth)|fo1|rnd|vc[pik]|bkua|phx|napi"
        r"|CCIPAT|tskey|PMAK|NRAK|xkeysib|sq0(?:atp|csp)|CFPAT|squ)[-_][\w-]{20,}+=*"
        r"|(?:secret|re)_(?:[A-Za-z0-9]{8}_)?[A-Za-z0-9]{24,}|(?:hv[sbr]|dp\.(?:pt|st|sa))\.[\w-]{24,}"
        r"|ATATT3[\w=-]{30,}|AKCp\w{60,}|ops_eyJ[\w+/=]{40,}|pat\w{14}\.[0-9a-f]{64}"
        r"|\w{14}\.atlasv1\.[\w=-]{40,}|(?:bot)?\d{8,10}:AA[\w-]{30,}"
        r"|[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}"
    ),
}
_TOKEN_BYTES = bytes(
    ord("x" if chr(code).isalnum() or chr(code) in "_-.:~+/=" else " ") for code in range(256)
)


@cache
def _vendor_pattern() -> re.Pattern[str]:
    shapes = "|".join(f"({shape})" for shape in _VENDORS.values())
    return re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[23]\w))(?:{shapes})", re.ASCII)


def _vendor_tokens(text: str) -> Iterator[Secret]:
    # Every shape is a run of at least 16 token characters, and prose has few of those.
    runs = text.encode("ascii", "replace").translate(_TOKEN_BYTES) + b" "
    end = 0
    while (start := runs.find(b"x" * 16, end)) >= 0:
        end = runs.find(b" ", start)
        if not _re(r"\d|[A-Z][A-Z]|[A-Z][a-z]?[A-Z]").search(text, start, end):
            continue
        for match in _vendor_pattern().finditer(text, start, end):
            if _is_token(match[0]):
                yield Secret(*match.span(), list(_VENDORS)[(match.lastindex or 1) - 1])


def _is_token(value: str) -> bool:
    """Tell a token from a name or a sample that merely begins like one."""
    if _re(r"(?i)[-_](?:x++|0++|your[\w-]{0,40})$|^A[A-Z]{3}X++$").search(value):
        return False
    parts = _re(r"[-_.]").split(value)
    return any(len(part) >= 8 and not _re(_WORDS).fullmatch(part) for part in parts) or (
        sum(bool(_re(r"[a-z][A-Z]|\d[A-Za-z]").search(part)) for part in parts) >= 3
    )


# Secrets that are known by what stands before them. These patterns see the text in lower case.

_WORDS = r"[a-z]{0,20}+(?:[A-Z][a-z]{2,20}+)*+\d{0,3}"
_PLACEHOLDER = (
    r"(?i)[<{\[(]|\$(?:[{(]|(?-i:[A-Z_][A-Z_\d]*+|[a-z_:]++|[a-z]++[A-Z][A-Za-z]++)$)|%(?:[s(]|\w++%)"
    r"|[#@]\{|(?:your|my|the|some|an?|new|old|fake|dummy|test|sample|example)?[-_ ]?"
    r"(?:api|access|auth|secret|db)?[-_ ]?(?:pass(?:word|wd)?|pwd|pw|secret|token|key|value)s?$"
    r"|(?:your|insert|replace|enter)[-_ ]|change[-_ ]?(?:me|this|it)|redacted|placeholder"
    r"|[\w-]{0,16}(?:x{3,}+|\*{3,}+|\.\.\.|…|•++)$|.{0,40}(?:[-_]here$|\$\{|\{\{|\[REDACTED)|\W*+$"
)
_NOT_A_VALUE = (
    r"(?i)(?:str(?:ing)?|bytes|int|bool(?:ean)?|text|varchar|any|object|number|optional|required"
    r"|none|null|nil|undefined|true|false|yes|no|on|off|empty|unset|set|missing|hidden|invalid"
    r"|incorrect|wrong|expired|await|new|not|env|unknown|default|ok|error|failed|inherit)$"
    r"|(?:base|sha|md|utf|argon|pbkdf|aes|rsa|[hre]s|oauth|x|ed|u?int|[uv]|ipv|rfc)-?\d++[a-z]{0,2}"
    r"(?:$|[-(])|\d++-?(?:char|bit|byte|digit)|(?:[~.]{0,2}/[a-z.][a-z._-]*+(?:/|$)|[a-z]++://)"
)
_CODE = (
    r"[&*!@:]?[A-Za-z_][\w.:?>-]{0,80}[(\[<]|[&*@]?[a-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)++$"
    r"|_*+[A-Za-z]++(?:_[A-Za-z]++)++\d?$|[A-Z]?[a-z]++(?:[A-Z][a-z]++)++$"
)
_DIGEST = r"(?i)(?:sha\d++[-:].*|[0-9a-f]{7,}+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$"
_SECRET_KEY = (
    r"(?:api|access|secret|private|auth|encryption|signing|master|licen[cs]e|client|account|app"
    r"|subscription|service|admin|session|consumer|hmac|jwt|shared)[-_. ]?$"
)
_BARE = r"[^\s\"'`\\,;&\u2010-\u206f\u2e80-\uffff]"
_VALUE = (
    r"(?:[bru]?\\?(?P<quote>[\"'`“‘「])(?P<quoted>(?:(?!\\?(?P=quote))[^\n”’」]){1,400}+)"
    rf"(?=\\?(?P=quote)|[”’」])|[\"'`]?(?P<bare>{_BARE}++(?:[,;&](?![\w.-]{{1,40}}=){_BARE}++)*+))"
)
_NAMES = ("pass", "pwd", "secret", "token", "key", "auth", "credential")
_NAME = (
    r"(?P<name>pass(?:word|wd|phrase|code)?|pwd|secret|token|key|auth|credentials?)"
    r"(?:[-_]?(?:base|value|data|prod|dev|\d))?(?![a-z])"
)
_ASSIGNMENT = (
    rf"{_NAME}(?P<link>\\?[\"'`]?[\]*]{{0,2}}(?:: ?&?\w{{3,9}}(?= =))? {{0,20}}+(?::=|=>|[=:：])(?![=:])"
    rf"(?:\*\*)?[ \t]{{0,20}}+|[\"'], ?(?=[\"'])|>(?=[^<\s]{{1,200}}</)|[\"']?\s{{1,20}}+value[=:] ?"
    rf"|(?: (?:for|of|on) [^\n,]{{1,40}}?)? (?:is|was|to|est)(?: now| set to)?:? | ?[是为為は][:：]? ?| )"
    rf"{_VALUE}"
)
_Match = re.Match[str]


def _is_random(value: str) -> bool:
    """Whether a value is unlike a word, a number or a name."""
    if _re(r"\s").search(value) or not _re(r"[A-Za-z]").search(value):
        return False
    return bool(_re(r"\d|\w[!@#$%^&*+]|(?:[a-z][A-Z]{1,3}[a-z]?){3}").search(value))


def _is_named_secret(value: str, match: _Match, text: str) -> bool:
    name, link, quoted = match["name"], match["link"], bool(match["quote"])
    before = text[max(0, match.start() - 40) : match.start()]
    if _re(_NOT_A_VALUE).match(value) or (match["quote"] in (None, "`") and _re(_CODE).match(value)):
        return False
    flag = bool(_re(r"(?<![\w-])--?(?!no-)(?:[a-z]++-)*+$").search(before)) and link in " ="
    variable = link == "=" and text[match.start() : match.end("name")].isupper()
    prose = not flag and not _re(r"[=>]|^\S* *[:：]").search(link)
    if name in ("pass", "pwd") and not _re(r"[-_.;]$").search(before):
        return link != " " and not prose and len(value) >= 6 and _is_random(value) and name == "pwd"
    if name.startswith(("pass", "pwd")) or (name == "secret" and not prose):
        if link == " " and not flag:
            return len(value) >= 6 and _is_random(value) and not _re(_DIGEST).match(value)
        return _is_password(value, match, quoted or variable or (flag and link == "="), prose)
    if not _is_random(value):
        return len(value) >= 16 and value.isalnum() and (quoted or variable) and name != "key"
    if name == "key" and not _re(_SECRET_KEY).search(before.lower()):
        return len(value) >= 20 and value.isalnum() and not _re(_DIGEST).match(value)
    if prose:
        return len(value) >= 16 and _is_token(value) and not (link == " " and "/" in value)
    return len(value) >= 8


def _is_password(value: str, match: _Match, literal: bool, prose: bool) -> bool:
    if len(value) < 4 or _re(r"(?i)^[\s-]|\s$|\b(?:password|secret)s? | (?:password|secret)").search(value):
        return False
    if _is_random(value) or (value.isdigit() and len(value) >= 6):
        return True
    if prose:
        return bool(match["quote"]) and "," not in match["link"] and " " not in value
    # A plain word counts when it ends its line, as in YAML, and not when a sentence goes on.
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n")
    return literal or (ends_line and match["link"] != " = " and match[0].endswith(value.lower()))


def _is_credential(value: str, match: _Match, text: str) -> bool:
    return len(value) >= 8 and _is_random(value) and not _re(_NOT_A_VALUE).match(value)


def _always(value: str, match: _Match, text: str) -> bool:
    return True


class _Rule(NamedTuple):
    kind: str
    hints: tuple[str, ...]  # the pattern is tried where one of these begins
    pattern: str
    accepts: Callable[[str, _Match, str], bool] = _always


_RULES = (
    _Rule(
        "private-key",
        ("-----begin ",),
        # Whole lines of base64 follow, with or without the closing line.
        r"(?P<key>-----begin [a-z\d ]{0,20}private key(?: block)?-----"
        r"(?:(?:[\s\"'+>,#]|\\[nr]){0,40}+(?:\d{1,5}[\t→|:] *+)?(?:[a-z\d+/=]{16,}+"
        r"|(?:proc-type|dek-info|version|comment): [^\n\\]*+|[a-z\d+/=]++(?=[\r\n\\\"']|$| -)))++"
        r"(?:(?:[\s\"'+>,#\d→|:]|\\[nr]){0,40}+-----end [a-z\d ]{1,40}-----)?)",
    ),
    _Rule("password", ("://",), r"://[^\s:/@\"'<>\[]{0,200}+:(?!\d++[/?,])(?P<bare>[^\s/\"`]{1,300})@(?=[\w\[$<{])"),
    _Rule("token", ("://",), r"://(?P<bare>[\w-]{20,200}+)@", _is_credential),
    _Rule(
        "webhook",
        ("hooks.slack.com/", "/api/webhooks/"),
        r"(?:hooks.slack.com/[a-z]++|/api/webhooks/\d++)/(?P<bare>[\w/-]{20,}+)",
        _is_credential,
    ),
    _Rule("signature", ("sig",), r"(?<=[?&-])sig(?:nature)?=(?P<bare>[\w%+/=-]{20,}+)"),
    _Rule(
        "authorization",
        ("bearer ", "authorization"),
        r"(?a)(?:bearer|authorization[\\\"'\]]{0,3} ?[:=,] ?[\\\"'`]{0,2}(?:[a-z-]{3,10} )?) *+"
        r"(?P<bare>[\w.~+/-]++=*+)(?![(\[])",
        lambda value, match, text: value.endswith("=") or _is_credential(value, match, text),
    ),
    _Rule(
        "cookie",
        ("cookie",),
        r"(?a)cookie(?:[\"']?: ?| )[\"']?(?P<bare>[\w.-]{1,80}+=[!#-&(-:<-_a-~]*+"
        r"(?:; ?(?!path|domain|expires|max-age|samesite)[\w.-]{1,80}+=[!#-&(-:<-_a-~]*+)*+)",
        lambda value, *_: any(map(_is_random, _re(r"=([\w%.+/-]{8,})").findall(value))),
    ),
    _Rule(
        "password",
        ("curl ",),
        r"curl [^\n|]{0,300}?(?<= )(?:-u ?|--user[ =])[\"']?[^\s:]{1,80}+:" + _VALUE,
    ),
    _Rule(
        "password",
        ("mysql", "sshpass ", "redis-cli ", "docker login "),
        r"(?:mysql\w{0,8}(?: [^\n|]{0,120}?)? -p(?=\S)|sshpass -p ?|redis-cli(?: [^\n|]{0,120}?)? -a "
        r"|docker login(?: [^\n|]{0,120}?)? -p )" + _VALUE,
    ),
    _Rule("password", ("identified by ",), r"identified by (?=[\"'])" + _VALUE),
    _Rule(
        "password",
        ("密码", "密碼", "口令", "密钥", "令牌", "パスワード", "mot de passe"),
        r"(?:mot de passe(?: est)?|[^ -~]{2,5}?) ?[是为為は]?[:：=]? ?(?=[!-~“‘「])" + _VALUE,
        lambda value, *rest: _is_credential(value * 2, *rest) or (value.isdigit() and len(value) > 5),
    ),
    _Rule("secret", _NAMES, _ASSIGNMENT, _is_named_secret),
)
_HINTS = tuple((hint, rule) for rule in _RULES for hint in rule.hints)


def _by_context(text: str) -> Iterator[Secret]:
    lower = text.replace("İ", "i").lower()  # the one letter whose lower case is longer
    for hint, rule in [pair for pair in _HINTS if pair[0] in lower]:
        pattern, position = _re(rule.pattern), 0
        while (found := lower.find(hint, position)) >= 0:
            position = found + len(hint)
            if match := pattern.match(lower, found):
                start, end = _value_span(match)
                value = text[start:end]
                if not _re(_PLACEHOLDER).match(value) and rule.accepts(value, match, text):
                    yield Secret(start, end, rule.kind)
                    position = max(position, end)
                position = max(position, end - 100)  # a long value is not read again and again


def _value_span(match: _Match) -> tuple[int, int]:
    group = match.lastgroup or 0
    start, end = match.span(group)
    if group != "bare":
        return start, end
    value = match[group].partition("</")[0]
    return start, start + len(value.rstrip(".:?)]}>*") if "..." not in value else value)


# Paths.

# Not inside another path, a URL or a closing tag; but after `file://`, `-I` and an escaped newline.
_PATH_START = r"(?:(?<![A-Za-z0-9_./\\~<})\]-])|(?<=file://)|(?<=\s-[ILo])|(?<=\\[nt]))"
_PATH_END = r"(?![A-Za-z0-9_\u00c0-\u024f-]|\.\w)"
_SLASH = r"(?:/|\\{1,4})"
_ROUTE = (
    r"(?:\b(?:GET|POST|PUT|PATCH|DELETE) |(?i:\b(?:route|url|endpoint|href|to)=|\b(?:route|endpoint):? "
    r"|(?:route|\.get|\.post|mapping|navigate|redirect|fetch)\())[\"'`]?$"
)
_USER = r"(?:\w[\w.@-]{0,63}+(?=[/\\])|[A-Za-z_][A-Za-z0-9_.\u00c0-\u024f-]{0,63}(?<!\.))"
_HOMES = (
    rf"(?:/?[A-Za-z]:|(?:/mnt)?/[a-z]){_SLASH}(?i:users){_SLASH}(?!Public\b)"
    rf"(?:\w++(?: \w++){{1,2}}(?=\\)|{_USER})"
    rf"|(?:/var|/usr|/export)?/(?:home|Users)/(?!(?:Shared|linuxbrew|\d++)\b|\w++\.(?:html?|php|[jt]sx?)\b){_USER}"
    rf"|/root{_PATH_END}"
)
# Agents name a project's folder after its path, with dashes for slashes.
_DASHED_HOME = (
    r"(?<![\w-])(?:[A-Za-z]-)?-(?:home|Users)-[A-Za-z0-9_]++(?=-)"
    r"|(?<=projects[/\\])(?:-?(?:home|Users)-[A-Za-z0-9_]++(?=-)|-(?:home|Users)-\w++|-root\b)"
)


def _shorten_paths(text: str, roots: tuple[str, ...]) -> str:
    if "/" in text or "\\" in text:
        home = os.environ.get("USERPROFILE" if os.name == "nt" else "HOME", "")
        for hint, pattern, replace in _folders(roots, home):
            if hint in text or (hint.islower() and "(?i" in pattern and hint in text.lower()):
                text = _re(pattern).sub(replace, text)
        if "/home/" in text or "sers" in text or "/root" in text:
            text = _re(f"{_PATH_START}(?:{_HOMES})").sub(_tilde, text)
    if "home-" in text or "Users-" in text or "-root" in text:
        text = _re(_DASHED_HOME).sub("~", text)
    return text


@lru_cache(maxsize=64)
def _folders(roots: tuple[str, ...], home: str) -> list[tuple[str, str, Callable[[_Match], str]]]:
    """For each root and then the home folder: a hint, a pattern and its replacement."""
    folders: list[tuple[str, str, Callable[[_Match], str]]] = []
    for folder in [*sorted(roots, key=len, reverse=True), home]:
        parts = [part for part in _re(r"[/\\]").split(folder) if part]
        if len(parts) < 1 + folder[1:2].count(":") or not _re(r"[/\\]|\w:").match(folder):
            continue
        if folder[1] == ":":
            drive, rest = f"(?:/?{folder[0]}:|(?:/mnt)?/{folder[0]})", map(re.escape, parts[1:])
            hint, path = parts[-1].lower(), f"(?i:{_SLASH.join([drive, *rest])})"
        else:
            hint, path = parts[-1], re.escape(folder.rstrip("/\\"))
        if folder in roots:
            below = rf"(?:{_SLASH}(?P<below>[\w.@\[*][\w.\\-]*+))?"
            folders.append((hint, f"(?:file://)?{_PATH_START}{path}{_PATH_END}{below}", _relative))
        else:
            folders.append((hint, _PATH_START + path + _PATH_END, _tilde))
    return folders


def _relative(match: _Match) -> str:
    return match[0] if _is_route(match) else _re(r"\\++(?=[\w.])").sub("/", match["below"] or ".")


def _tilde(match: _Match) -> str:
    return match[0] if _is_route(match) else "~"


def _is_route(match: _Match) -> bool:
    return bool(_re(_ROUTE).search(match.string, max(0, match.start() - 12), match.start()))
