"""The steps that commands are made of. Each writes files, and records them in the draft."""
