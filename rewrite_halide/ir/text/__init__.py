"""The words, the grammar and the typing of the text form, which the parser and the rule loader share."""
