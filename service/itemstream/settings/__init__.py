"""Settings, one group a module. Each is a flag, a variable and a key in a TOML file."""
