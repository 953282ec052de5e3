"""The archive's format: one compressed file for each redacted session."""

from pathlib import Path

import msgspec

from cxp.model import CxpError, Session
from cxp.pool import disk
from cxp.pool.page import safe_name

FORMAT = 1
SUFFIX = ".json.zst"


class _Header(msgspec.Struct):
    format: int


class _Archived(_Header):
    session: Session


def path_of(folder: Path, agent: str, session: str) -> Path:
    return folder / agent / f"{safe_name(session)}{SUFFIX}"


def save(folder: Path, session: Session) -> None:
    import zstandard

    data = msgspec.json.encode(_Archived(FORMAT, session))
    packed = zstandard.ZstdCompressor(write_checksum=True).compress(data)
    disk.write(path_of(folder, session.agent, session.id), packed)


def load(path: Path) -> Session | None:
    """None if there is no such file."""
    import zstandard

    try:
        data = zstandard.decompress(path.read_bytes())
        if msgspec.json.decode(data, type=_Header).format > FORMAT:
            raise CxpError(f"{path} was written by a newer cxp; upgrade this one")
        return msgspec.json.decode(data, type=_Archived).session
    except FileNotFoundError:
        return None
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise CxpError(f"{path} is damaged: {error}") from None
