"""IR nodes and rules as egglog terms, and terms as IR nodes again."""
