"""Scheduled runs: ZenML schedules, and an orchestrator that lets the system's cron fire them."""
