"""What a workspace keeps: stage outputs by content key, the history of runs, and published reports."""
