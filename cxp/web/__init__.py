"""The local page for browsing and reviewing memory."""
