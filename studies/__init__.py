"""What is compared, who may see it, and the one label table."""
