"""Cards, pages, the release check and the Hub."""
