"""The values of a loop's counter at which a condition holds."""
