"""gremlins pipelines, in both of their grammars."""
