"""AprioriAll: arrays in, arrays out."""
