"""The declaration of each command, which serves both Python and the command line.

`jbert --help` imports all of these, so each imports the code that does its work only when called.
"""
