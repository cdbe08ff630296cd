"""Entity label formats. Each gives documents of text and character spans."""
