"""gistline's one client of OpenAI-compatible endpoints: single requests, and jobs of many.

It needs the `openai` package, which a stored model does not, so the rest of the bundle imports it only when it is used.
"""
