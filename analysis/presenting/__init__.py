"""The report as charts, tables, sentences and one document."""
