"""Utterances as a language model's sequences of ids, and the way back to codes."""
