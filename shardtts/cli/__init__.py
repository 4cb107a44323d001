"""The command line: parse arguments, call the library, print. Heavy imports wait until a command runs."""
