"""The model, and the stages that carry a frame through it."""
