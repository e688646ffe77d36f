"""The first stage, on the thread `intake`: from the input topic to the log."""
