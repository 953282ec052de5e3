"""Find and read the transcripts that agents leave on disk."""
