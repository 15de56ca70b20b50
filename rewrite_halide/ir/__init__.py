"""The intermediate representation. Everything else imports this package; it imports nothing else."""
