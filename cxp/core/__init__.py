"""What users do. Nothing here prints."""
