"""egglog itself: its versions, its loading, and the recasting of rules for its speed."""
