"""Finds surfaces that are tangled or touch exactly, and the way apart. Only this part knows inside from outside."""
