"""Python imports this in every process that a test starts. Collecting garbage would take a quarter of its time."""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)  # On its way out, Python would walk all that the libraries made, several times.
