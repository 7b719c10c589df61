"""Works out the facts that policies read. `gather.py` lists the sources."""
