"""A module for each page of the reference. Its function `blocks` gives the page's headings, paragraphs and lists."""
