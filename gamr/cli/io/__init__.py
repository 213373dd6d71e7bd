"""Input and output of the command line: tables, study files, JSON and standard error."""
