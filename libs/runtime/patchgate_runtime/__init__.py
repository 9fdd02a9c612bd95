"""What every service needs, once: bus, inbox, outbox, timers and telemetry."""
