"""From the user's files to checked, split rows."""
