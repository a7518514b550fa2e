"""An LLM's logs as pairs of a text and its answer: batch files, and the exports of gateways and tracing tools."""
