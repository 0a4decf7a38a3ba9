"""Training encoders: recipes, the bars and positives that they draw, objectives, and the one loop."""
