"""Take values out of JSON whose shape nobody promised. A wrong shape reads as absent."""

import json
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Raw

Json = dict[str, Any]
NULL = Raw(b"null")
JSON_ERRORS = (ValueError, RecursionError, msgspec.DecodeError)


def clean(text: str) -> str:
    """Without NUL and lone surrogates, which files and indexes downstream cannot hold."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "")


def mended(data: bytes) -> bytes:
    """Strict JSON from JSON with lone surrogates, raw control characters or bad UTF-8."""
    value = json.loads(data.decode("utf-8", "replace").strip("\0\ufeff \r\n"), strict=False)
    finite = json.loads(clean(json.dumps(value, ensure_ascii=False)), parse_constant=lambda _: None)
    return msgspec.json.encode(finite)


def loads(data: bytes | str | Raw) -> Any:
    """Decode JSON leniently. Raises one of JSON_ERRORS."""
    try:
        return msgspec.json.decode(data)
    except JSON_ERRORS:
        return msgspec.json.decode(mended(data.encode() if isinstance(data, str) else bytes(data)))


def parsed(data: object) -> Any:
    """The value of JSON that is stored as text, or None. What is already decoded passes through."""
    if not isinstance(data, bytes | str | Raw):
        return data
    try:
        return loads(data)
    except JSON_ERRORS:
        return None


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def string(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def mapping(value: Any, *keys: str) -> Json:
    found = dig(value, *keys)
    return found if isinstance(found, dict) else {}


def objects(value: Any, *keys: str) -> list[Json]:
    found = dig(value, *keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def strings(value: Any, *keys: str) -> list[str]:
    found = dig(value, *keys)
    return [item for item in found if isinstance(item, str)] if isinstance(found, list) else []


def text_of(content: Any) -> str:
    """The words of a string, or of a list of content blocks without its thinking and images."""
    if isinstance(content, Raw):
        content = parsed(content)
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if string(content, "type") in ("thinking", "reasoning") or dig(content, "thought"):
        return ""
    return string(content, "text")


def moment(stamp: object) -> datetime | None:
    """UTC from ISO 8601 (UTC unless it says otherwise), or from epoch seconds or milliseconds."""
    try:
        if isinstance(stamp, str) and "-" in stamp:
            time = datetime.fromisoformat(stamp)
            return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
        if isinstance(stamp, int | float | str) and (number := float(stamp)) > 0:
            return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return stamp if isinstance(stamp, datetime) else None


def seconds(stamp: object, default: float) -> float:
    time = moment(stamp)
    return time.timestamp() if time else default
