"""The operations that every entrance calls, such as starting a run or resolving a surface."""
