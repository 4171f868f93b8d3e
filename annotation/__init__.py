"""People: inviting them, giving each a seat, and the page on which they work."""
