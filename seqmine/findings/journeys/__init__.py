"""Journeys: items that customers have in one order more often than in their own shuffled histories."""
