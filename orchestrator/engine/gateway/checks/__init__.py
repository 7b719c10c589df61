"""The checks that a call must pass. `CHECKS` in `gateway/decide.py` gives their order."""
