"""The Delta tables under `output`, and the state that runs hand on."""
