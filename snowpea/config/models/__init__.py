"""Vendors, their models and prices, and which of them a session uses."""
