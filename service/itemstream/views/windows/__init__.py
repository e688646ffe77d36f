"""The kinds of window, behind one interface."""
