"""Statistics, the report that gathers them, and the dashboards that show it."""
