"""Reading audio files, wherever they are and whatever holds them."""
