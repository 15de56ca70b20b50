"""The scheduling calls on the loops of one definition, and the checks that they keep its meaning."""
