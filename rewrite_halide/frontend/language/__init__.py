"""What definitions are written in: types, expressions, variables and inputs."""
