"""The command line: flags, config files and exit codes. Only this code opens a session."""
