"""What a worker does: one utterance, a batch for a model, a part, a tar."""
