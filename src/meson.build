# The library and the launcher.
