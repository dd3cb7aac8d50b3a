"""Q-learning, SARSA and learning from final results."""
