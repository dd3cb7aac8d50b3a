"""Each pattern's funnel, timing, value and segments."""
