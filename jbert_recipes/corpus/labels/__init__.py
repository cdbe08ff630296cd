"""Reading labels: classes, and entities as character spans of a document's text."""
