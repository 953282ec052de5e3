"""Documents: files split into small memories that name their source."""

from cxp.core.documents.extract import MAX_BYTES, TooLarge
from cxp.core.documents.files import Report, add_files
from cxp.core.documents.store import Added, add_bytes

__all__ = ["MAX_BYTES", "Added", "Report", "TooLarge", "add_bytes", "add_files"]
