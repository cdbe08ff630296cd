"""The scoreboard: what the defaults score on real tasks, beside their peers."""
