"""The built-in collates. Each is a frozen dataclass of its settings, called with a `Context` and the utterances."""
