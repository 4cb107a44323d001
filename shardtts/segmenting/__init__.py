"""Long recordings to a listing of clips: listen, match the text, cut, and tell the voices apart."""
