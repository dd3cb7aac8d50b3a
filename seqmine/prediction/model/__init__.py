"""The default predictor: fitting it, storing it and ranking with it."""
