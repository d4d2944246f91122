"""From both sides of a flow and its findings to a verdict and a diff, in text, Markdown, HTML or JSON."""
