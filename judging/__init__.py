"""Models as judges: connections, prompts, reading replies, and runs."""
