"""A surface is one thing that people are asked: an approval, an outcome, or a question."""
