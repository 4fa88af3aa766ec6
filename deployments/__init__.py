"""The project's Prefect server, and the schedules and forms that it serves."""
