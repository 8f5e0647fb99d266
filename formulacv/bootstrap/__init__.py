"""The bootstrap of any statistic, and its intervals."""
