"""The command line: parses arguments, calls the api, prints."""
