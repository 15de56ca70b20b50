"""What a schedule may do, and the choice of one. All of it works on definitions, before there are loops."""
