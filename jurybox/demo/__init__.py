"""The study that `jurybox demo` makes. Its texts are model-written and its raters simulated."""
