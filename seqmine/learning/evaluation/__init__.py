"""How good a policy is: exactly, and in rollouts."""
