"""Files in and out. A container is how rows are stored; columns say what they mean."""
