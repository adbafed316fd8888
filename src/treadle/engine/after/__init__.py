"""What is done with work outside a run: landing, auditing, checking again and freeing."""
