"""A step, as a program writes one."""


class Task:
    """`keys` are those of a step's front matter, such as `verify` and `depends_on`."""

    def __init__(self, id: str, text: str, **keys: object) -> None:
        self.id, self.text, self.keys = id, text, keys
