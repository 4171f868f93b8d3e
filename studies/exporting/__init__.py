"""Taking a study's data away. Each table streams as Arrow batches, which any container writes."""
