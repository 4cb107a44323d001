"""The page on which clips are heard, corrected and removed, and the server behind it."""
