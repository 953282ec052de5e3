"""Argument types that several tools share."""

from typing import Annotated

from msgspec import Meta

from cxp.model import TYPES

Id = Annotated[str, Meta(description="An id, or its first 8 characters")]
FullId = Annotated[str, Meta(description="The full id")]
Query = Annotated[str, Meta(description="Words, a question or a pasted error")]
Cursor = Annotated[str | None, Meta(description="From the previous reply, to go on")]
Time = Annotated[str | None, Meta(description="ISO 8601, or a span back such as 7d")]
Limit = Annotated[int, Meta(ge=1, le=100)]
Importance = Annotated[int, Meta(ge=1, le=10)]
Type = Annotated[str, Meta(description=f"auto, or one of {', '.join(TYPES)}")]
Scope = Annotated[
    str, Meta(description="project (shared through git), user, agent (private) or a namespace")
]
