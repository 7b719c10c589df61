"""Finds what is wrong with a deployment. It only reads, and calls no tool and no agent's run."""
