"""Each command parses its arguments, calls one function of an app, and prints the result."""
