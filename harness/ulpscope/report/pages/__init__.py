"""HTML and Markdown pages, made from the files of a results folder alone."""
