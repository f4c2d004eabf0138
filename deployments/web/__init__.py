"""The dashboard: one page, and the HTTP API under it."""
